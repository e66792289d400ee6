"""Adds a case to a CSV or TSV as one more row. No byte that was there is changed."""

import contextlib
import csv
import os
from pathlib import Path

from gate.authoring.export.files import UTF8_MARK, csv_line
from gate.authoring.export.sheet import case_row
from gate.authoring.writing import create_new
from gate.cases.discovery import Suites, read_context
from gate.cases.formats.detect import read_file
from gate.cases.formats.sheets.table import HEADER_WITHIN
from gate.cases.source import Source
from gate.changes.git import checkout_root
from gate.config import columns
from gate.config.loader import Config
from gate.config.text_file import decode, read_bytes
from gate.core.case import Case
from gate.core.errors import InputError, refuse
from gate.core.files import writing

_HEADER = ("name", "utterance", "evalMode", "expected", "turns", "mustInclude", "mustNotInclude", "enabled", "gate")
_ENCODINGS = ("utf-8", "cp1252", "utf-16-le", "utf-16-be")


def add_row(path: Path, case: Case, config: Config | None = None) -> Case:
    """Gives the case as the sheet has it: without a column of names, it is named after what the user says."""
    shown = os.path.relpath(path)
    if path.suffix.lower() not in (".csv", ".tsv"):
        raise refuse("is not a .csv or .tsv file", "name one; edit a workbook in your spreadsheet program", shown)
    cells, lost = case_row(case)
    if cells is None or lost:
        raise refuse("a row cannot hold this case as it is", "leave out --sheet")
    home = config.folder if config else path.parent
    context = read_context([], config, checkout_root(home), home)
    source = Source(path, shown, shown, context, Suites(context).of(path.parent.resolve()).columns)
    if not path.exists():
        separator = "\t" if path.suffix.lower() == ".tsv" else ","
        rows = (list(_HEADER), [cells.get(column, "") for column in _HEADER])
        create_new(path, UTF8_MARK + "".join(csv_line(row, delimiter=separator) for row in rows))
        return read_file(source)[-1]

    data = read_bytes(path, shown)
    text = decode(data, shown)
    separator, header = _header(text, shown, source.columns)
    if missing := [column for column in cells if column not in header and column != "name"]:
        remedy = "give --user and --expect, or add it" if missing == ["enabled"] else "add it, or use a new sheet"
        raise refuse(f'has no column "{missing[0]}", which this case needs', remedy, shown)
    row = [cells.get(column, "") if header.index(column) == at else "" for at, column in enumerate(header)]
    line = csv_line(row, delimiter=separator).removesuffix("\r\n")
    more = _encoded(data, text, f"{line}\n" if text.endswith("\n") else f"\n{line}\n", shown)
    with writing(path), path.open("ab", buffering=0) as file:
        try:
            file.write(more)
            *before, added = read_file(source)
            if added.name in {other.name for other in before}:
                raise refuse(f'has a case "{added.name}" already', "choose another name", shown)
        except BaseException:
            file.truncate(len(data))
            raise
    return added


def _header(text: str, shown: str, names: columns.ColumnNames) -> tuple[str, list[str]]:
    """The separator, and the column that each heading stands for."""
    for line in [line for line in text[:200_000].split("\n") if line.strip(",;\t| ")][:HEADER_WITHIN]:
        for separator in ",;\t|":
            with contextlib.suppress(csv.Error):
                known = [names.known(cell) or "" for cell in next(csv.reader([line], delimiter=separator))]
                if set(known) & columns.CONVERSATION and set(known) & columns.EXPECTATION:
                    return separator, known
    remedy = 'name the columns "utterance", "evalMode" and "expected"'
    raise refuse("has no header row that gate knows", remedy, shown, 1)


def _encoded(data: bytes, text: str, more: str, shown: str) -> bytes:
    """The text as bytes, in the file's own encoding and with its line ends."""
    for encoding in _ENCODINGS:
        with contextlib.suppress(UnicodeError, InputError):
            ends = "\r\n" if "\r\n".encode(encoding) in data else "\n"
            encoded = more.replace("\n", ends).encode(encoding)
            if decode(data + encoded, shown) == text + more:
                return encoded
    raise refuse("is in an encoding that cannot hold this row", "save it as UTF-8", shown)
