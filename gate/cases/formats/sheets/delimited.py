"""Reads CSV and TSV into rows.

The csv module is not used: it either drops a stray quote silently or refuses `"Hello" she said`. Real files have both.
"""

import contextlib
import itertools
import re
from collections.abc import Callable, Iterator

from gate.cases.formats.sheets.table import HEADER_WITHIN, SheetRow, SizeLimits, Table, unescape_formula
from gate.core.errors import InputError, refuse

Known = Callable[[str], str | None]
"""Gives the column that a heading stands for, if any."""

_SEPARATORS = ",;\t|"
_SAMPLE = 200_000  # characters in which the header is looked for
_SEP_LINE = re.compile(r'\s*"?sep=(.)"?[,;\t ]*\n', re.I)
_QUOTED = re.compile(r' *+"((?:[^"]++|"")*+)" *+')


def read(text: str, file: str, known: Known) -> Table:
    """The separator is the one that gives a row with the most known columns."""
    start, separators = _start_and_separators(text)
    scores = {it: _known_columns(text[: start + _SAMPLE], start, it, known) for it in separators}
    separator = max(scores, key=scores.__getitem__)
    if scores[separator][0]:
        return Table(list(_rows(text, start, separator, file)))
    return Table(read_from_first_row(text, file))


def read_from_first_row(text: str, file: str) -> list[SheetRow]:
    """For a table whose columns may have any names. The separator is the one that its first line has most of."""
    start, separators = _start_and_separators(text)
    header = text[start:].lstrip().partition("\n")[0]
    separator = max(separators, key=header.count)
    return list(_rows(text, start, separator if separator in header else "\t", file))


def _start_and_separators(text: str) -> tuple[int, str]:
    named = _SEP_LINE.match(text)
    return named.end() if named else 0, named[1] if named and named[1] != '"' else _SEPARATORS


def _known_columns(text: str, start: int, separator: str, known: Known) -> tuple[int, int]:
    """Scores a separator: the largest number of known columns in one row, and that row's width."""
    best = (0, 0)
    with contextlib.suppress(InputError):  # the wrong separator, or the end of the sample, breaks the quoting
        for row in itertools.islice(_rows(text, start, separator, ""), HEADER_WITHIN):
            best = max(best, (len(set(filter(None, map(known, row.cells.values())))), len(row.cells)))
    return best


def _rows(text: str, at: int, separator: str, file: str) -> Iterator[SheetRow]:
    size = SizeLimits(file)
    size.add_delimiters(text.count("\n") + text.count(separator))
    bare = re.compile(f"[^{re.escape(separator)}\n]*")
    blank = re.compile(rf"(?:[{re.escape(separator)} ]*+\n)++")
    number, line = 1, text.count("\n", 0, at) + 1
    while at < len(text):
        if empty := blank.match(text, at):
            skipped = text.count("\n", at, empty.end())
            at, number, line = empty.end(), number + skipped, line + skipped
            continue
        end = text.find("\n", at)
        end = len(text) if end < 0 else end
        if text.find('"', at, end) < 0:
            fields = text[at:end].split(separator)
        elif quoted := _quoted_row(text, at, separator, bare):
            fields, end = quoted
        else:
            remedy = 'close it, and double a quote inside a quoted cell ("")'
            cause = f"row {number}: a cell opens a quote that does not close where the cell ends"
            raise refuse(cause, remedy, file, line)
        size.add_cells(len(fields) - fields.count(""), 0)
        if cells := {index: unescape_formula(cell) for index, field in enumerate(fields) if (cell := field.strip())}:
            size.add_row()
            yield SheetRow(number, line, cells)
        at, number, line = end + 1, number + 1, line + text.count("\n", at, end) + 1


def _quoted_row(text: str, at: int, separator: str, bare: re.Pattern[str]) -> tuple[list[str], int] | None:
    """The fields of the row that starts at `at`, and where it ends."""
    fields = []
    while True:
        found = _QUOTED.match(text, at)
        if found and text[found.end() : found.end() + 1] in (separator, "\n", ""):
            fields.append(found[1].replace('""', '"'))
        else:
            found = bare.match(text, at)
            assert found
            if found[0].lstrip(" ").startswith('"') and found[0].count('"') % 2:
                return None
            fields.append(found[0])
        at = found.end()
        if not text.startswith(separator, at):
            return fields, at
        at += 1
