"""Writes rows to a CSV or XLSX file, so that no cell is taken for a formula."""

import csv
import io
import itertools
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from gate.cases.formats.sheets.table import escape_formula
from gate.core.files import write_atomically, writing
from gate.core.text import visible

LONGEST_CELL = 32_767  # Excel's limit
UTF8_MARK = "\ufeff"  # without it, Excel does not read a CSV file as UTF-8
Value = str | int | float | None
Rows = Iterable[Sequence[Value]]
_LIKE_ESCAPE = re.compile(r"_(?=x[0-9A-Fa-f]{4}_)")


def write_csv(path: Path, header: Sequence[str], rows: Rows) -> None:
    shown = ([visible(value) if isinstance(value, str) else value for value in row] for row in rows)
    lines = (csv_line(row, quoting=csv.QUOTE_NONNUMERIC) for row in itertools.chain([header], shown))
    write_atomically(path, itertools.chain([UTF8_MARK], lines))


def csv_line(row: Sequence[Value], **dialect: Any) -> str:
    line = io.StringIO()
    csv.writer(line, **dialect).writerow(escape_formula(value) if isinstance(value, str) else value for value in row)
    return line.getvalue()


def stored_length(text: str) -> int:
    """The length of a text as Excel counts it against the limit on a cell."""
    return len(_escaped(text).encode("utf-16-le")) // 2


def write_xlsx(path: Path, header: Sequence[str], rows: Rows) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import Cell, WriteOnlyCell
    from openpyxl.styles import Font
    from openpyxl.utils import get_column_letter

    book = Workbook(write_only=True)
    sheet = book.create_sheet("gate")
    sheet.freeze_panes = "A2"
    for index in range(len(header)):
        sheet.column_dimensions[get_column_letter(index + 1)].width = 28

    def text_cell(text: str) -> Cell:
        cell = WriteOnlyCell(sheet, _escaped(text))
        cell.data_type = "s"  # openpyxl takes "=..." for a formula and "#N/A" for an error
        cell.number_format = "@"  # it also stays text when someone edits it
        return cell

    headings = [text_cell(name) for name in header]
    for heading in headings:
        heading.font = Font(bold=True)
    data = io.BytesIO()
    with writing(path):
        sheet.append(headings)
        for row in rows:
            sheet.append([(text_cell(value) if value else None) if isinstance(value, str) else value for value in row])
        book.save(data)
    write_atomically(path, data.getvalue())


def _escaped(text: str) -> str:
    return _LIKE_ESCAPE.sub("_x005F_", visible(text))
