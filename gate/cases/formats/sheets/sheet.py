"""Finds the header of each sheet, and reads every row under it as a case."""

import itertools
from collections.abc import Iterator, Sequence

from gate.cases.formats.sheets import columns
from gate.cases.formats.sheets.sheet_row import read_row
from gate.cases.formats.sheets.table import HEADER_WITHIN, SheetRow, Table, UnreadableCell, column_name
from gate.cases.source import Source, collecting
from gate.core.case import Case
from gate.core.errors import InputError, Problem, raise_any, refuse
from gate.core.limits import MAX_CASES
from gate.core.text import one_line

_MAX_PROBLEMS = 1000
_TESTS = columns.EXPECTATION | columns.LOAD | {"gate"}
_CONTENT = columns.CONVERSATION | columns.EXPECTATION - {"evalMode"}
_FREE_TEXT = _CONTENT | {"name", "description"}


def read(tables: Sequence[Table], source: Source) -> list[Case]:
    """A sheet without a header, such as one of notes, is skipped."""
    sheets, cases = [], []
    problems: list[Problem] = []
    for table in tables:
        with collecting(problems):
            if sheet := _find_header(table, source.shown):
                sheets.append(sheet)
    if sum(len(sheet.rows) for sheet in sheets) > MAX_CASES:
        raise refuse(f"passes the limit of {MAX_CASES:,} cases", "list fewer", source.shown)
    for sheet in sheets:
        tags = (sheet.table.name,) if sheet.table.name and len(sheets) > 1 else ()
        for row in itertools.takewhile(lambda _: len(problems) < _MAX_PROBLEMS, sheet.rows):
            try:
                if cells := sheet.cells(row):
                    cases.append(read_row(cells, source.file, row.line, tags))
            except InputError as error:
                first = error.problems[0]
                problems.append(sheet.table.problem(source.shown, row, first.cause, first.remedy))
    raise_any(problems)
    if not sheets:
        remedy = (
            'name the columns, such as "utterance", "evalMode" and "expected", or leave the file out with an entry'
            ' "!path" under `cases` in gate.yaml'
        )
        raise refuse("has no header row that gate knows", remedy, source.shown, 1)
    if not cases:
        raise refuse("holds no case", "add a row under the header, or delete the file", source.shown, 1)
    return cases


class _CaseTable:
    def __init__(self, table: Table, header: SheetRow, rows: Sequence[SheetRow]) -> None:
        self.table = table
        self.rows = rows
        self._header = header
        self._width = max(header.cells) + 1
        self._columns = _columns(header)
        if (set(self._columns.values()) - {"answer", "evalMode"}) & columns.EXPECTATION:
            # If another column holds the expectation, "answer" is only a record of what the agent once said.
            self._columns = {index: name for index, name in self._columns.items() if name != "answer"}

    def cells(self, row: SheetRow) -> dict[str, str] | None:
        """The row's cells by column, or None for a row that is no case: a heading, a comment, the header again."""
        first = row.cells.get(0, "")
        if row.cells == self._header.cells or (len(row.cells) == 1 and first.startswith(("# ", "// "))):
            return None
        if self.table.name is None and max(row.cells) >= self._width:
            cause = f"has {max(row.cells) + 1} cells, and the header has {self._width}"
            raise refuse(cause, "put quotes around a cell that holds the separator")
        cells: dict[str, str] = {}
        for index, text in row.cells.items():
            name = self._columns.get(index)
            if name not in _FREE_TEXT and text[0] in "pP" and columns.normalise(text) == "performancescalability":
                cells["performance_scalability"] = "yes"
                if name == "performance_scalability":
                    continue
            if name is None or (isinstance(text, UnreadableCell) and name in ("id", "description")):
                continue
            if isinstance(text, UnreadableCell):
                raise refuse(f"cell {column_name(index)}{row.number} {text.cause}", text.remedy)
            if cells.setdefault("expected" if name == "answer" else name, text) != text and name in _TESTS | _CONTENT:
                both = " and ".join(f'"{self._header.cells[at]}"' for at in self._columns if self._columns[at] == name)
                cause = f'{both} each stand for "{name}", and they differ'
                raise refuse(cause, "keep one, with || between its choices")
        return cells if cells.keys() & _CONTENT else None


def _columns(row: SheetRow) -> dict[int, str]:
    return {index: name for index, text in row.cells.items() if (name := columns.known(text))}


def _find_header(table: Table, file: str) -> _CaseTable | None:
    top = table.rows[:HEADER_WITHIN]
    for position, row in enumerate(top):
        found = _columns(row)
        names = set(found.values())
        below = top[position + 1 :]
        if below and len(set(_columns(below[0]).values())) > len(names):
            continue  # this row only groups the columns of the real header below it
        turns_alone = any(
            "{" in other.cells.get(index, "") for index in found if found[index] == "turns" for other in below
        )
        marked = "utterance" in names and any(
            columns.normalise(text) == "performancescalability" for other in below for text in other.cells.values()
        )
        if (names & columns.CONVERSATION and names & _TESTS and names != {"gate"}) or turns_alone or marked:
            raise_any(_misspelt(table, row, file))
            return _CaseTable(table, row, table.rows[position + 1 :])
    if top:
        _refuse_incomplete_header(table, next((row for row in top if len(row.cells) > 1), top[0]), file)
    return None


def _refuse_incomplete_header(table: Table, row: SheetRow, file: str) -> None:
    """Refuses a table with only a user column or only an expectation. Skipping it would lose its cases silently."""
    names = set(_columns(row).values()) - {"gate"}
    if names & (_TESTS | columns.CONVERSATION):
        raise_any(_misspelt(table, row, file))
        has_user = names & columns.CONVERSATION
        lacking, name = ("what is expected", "expected") if has_user else ("what the user says", "utterance")
        cause = f"no column holds {lacking} ({one_line(', '.join(row.cells.values()), 120)})"
        raise InputError(table.problem(file, row, cause, f'name one "{name}"'))


def _misspelt(table: Table, header: SheetRow, file: str) -> Iterator[Problem]:
    for text in itertools.islice(header.cells.values(), 1000):
        if not columns.known(text) and (meant := columns.misspelt(text)):
            numbered = columns.known(text.rstrip("0123456789"))
            remedy = f'keep one column "{meant}", with || between texts' if numbered else f'did you mean "{meant}"?'
            yield table.problem(file, header, f'unknown column "{one_line(text)}"', remedy)
