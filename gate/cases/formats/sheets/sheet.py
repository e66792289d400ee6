"""Finds the header of each sheet, and reads every row under it as a case."""

import itertools
import math
import re
from collections.abc import Iterator, Sequence

from gate.cases.formats import no_value
from gate.cases.formats.sheets.sheet_row import is_mode, read_row
from gate.cases.formats.sheets.suggested_columns import as_setting, doubts_about, mapping_remedy
from gate.cases.formats.sheets.table import HEADER_WITHIN, SheetRow, Table, UnreadableCell, column_name
from gate.cases.source import Source, collecting, some_of
from gate.config import columns
from gate.core.case import Case
from gate.core.errors import InputError, Problem, raise_any, refuse
from gate.core.limits import MAX_CASES
from gate.core.text import one_line

_MAX_PROBLEMS = 1000
_TESTS = columns.EXPECTATION | columns.LOAD | {"gate"}
_CONTENT = columns.CONVERSATION | columns.EXPECTATION - {"evalMode"}
_FREE_TEXT = _CONTENT | {"name", "description"}
_NUMBER = re.compile(r"[-+]?\d[\d\s.,']*%?")
_TOTAL = re.compile(
    r"(?:grand|sub|zwischen|sous)?(?:overall|tota+l[est]?|totaux|sum(?:[am]|m[ae])?|somm[ae]|gesamt(?:summe|ergebnis)?"
    r"|average|count|razem|celkem|összesen|toplam|yhteensä|итого?|всего|разом|σύνολο|المجموع|סהכ|कुल|รวม|[合小総总總][計计]|합계|총계)"
    r"(?:cases|tests|rows|questions|general|général|geral)?\d*"
)


def read(tables: Sequence[Table], source: Source) -> list[Case]:
    """A sheet without a header, such as one of notes, is skipped."""
    sheets, cases = [], []
    problems: list[Problem] = []
    for table in tables:
        with collecting(problems):
            if sheet := _find_header(table, source):
                sheets.append(sheet)
    if sum(len(sheet.rows) for sheet in sheets) > MAX_CASES:
        raise refuse(f"passes the limit of {MAX_CASES:,} cases", "list fewer", source.shown)
    doubtful: list[str] = []
    for sheet in sheets:
        source.context.guesses.append(str(sheet.table.problem(source.shown, sheet.header, sheet.describe(), "")))
        for cause, remedy in doubts_about(sheet.table, sheet.header, sheet.used_columns, source.columns):
            source.context.warnings.append(str(sheet.table.problem(source.shown, sheet.header, cause, remedy)))
        tags = (sheet.table.name,) if sheet.table.name and len(sheets) > 1 else ()
        for row in itertools.takewhile(lambda _: len(problems) < _MAX_PROBLEMS, sheet.rows):
            try:
                if cells := sheet.cells(row):
                    doubts: list[str] = []
                    cases.append(read_row(cells, source.file, row.line, tags, doubts))
                    doubtful += [f'"{text}" at {source.shown}:{row.line}' for text in doubts]
                else:
                    cause = f'passed over "{one_line(", ".join(row.cells.values()), 60)}", which is no case'
                    source.context.guesses.append(str(sheet.table.problem(source.shown, row, cause, "")))
            except InputError as error:
                first = error.problems[0]
                problems.append(sheet.table.problem(source.shown, row, first.cause, first.remedy))
                if isinstance(error, _WrongColumn):
                    break
    raise_any(problems)
    if doubtful:
        source.context.warnings.append(
            f'gate took {some_of(doubtful)} for no value. Empty such a cell, or write ["None"] to expect that text'
        )
    if not sheets:
        table = next((table for table in tables if table.rows), Table([SheetRow(1, 1, {})]))
        header = _likely_header(table)
        cause = f"has no {'header row' if table.noun == 'column' else 'key'} that gate knows{_listed(header)}"
        raise refuse(cause, mapping_remedy(table, header, source), source.shown, header.line)
    if not cases:
        raise refuse("holds no case", "add a row under the header, or delete the file", source.shown, 1)
    return cases


class _WrongColumn(InputError):
    """A column is not what its name says. Every row would have this error, so only the first is reported."""


class _CaseTable:
    def __init__(self, table: Table, header: SheetRow, rows: Sequence[SheetRow], names: columns.ColumnNames) -> None:
        self.table = table
        self.rows = rows
        self.header = header
        self._without_modes: dict[int, bool] = {}
        self._width = max(header.cells) + 1
        self.used_columns = names.of_header(header.cells)
        if (set(self.used_columns.values()) - {"answer", "evalMode"}) & columns.EXPECTATION:
            # If another column holds the expectation, "answer" is only a record of what the agent once said.
            self.used_columns = {index: name for index, name in self.used_columns.items() if name != "answer"}

    def describe(self) -> str:
        """What each heading was taken for."""
        headings = self.header.cells.items()
        return ", ".join(f'"{one_line(text, 60)}" is {self.used_columns.get(at, "ignored")}' for at, text in headings)

    def cells(self, row: SheetRow) -> dict[str, str] | None:
        """The row's cells by column, or None for a row that is no case: a comment, totals, the header again."""
        is_comment = len(row.cells) == 1 and row.cells.get(0, "").startswith(("# ", "// "))
        if is_comment or row.cells == self.header.cells or self._is_totals(row):
            return None
        if self.table.name is None and max(row.cells) >= self._width:
            cause = f"has {max(row.cells) + 1} cells, and the header has {self._width}"
            raise refuse(cause, "put quotes around a cell that holds the separator")
        cells: dict[str, str] = {}
        for index, text in row.cells.items():
            name = self.used_columns.get(index)
            if name not in _FREE_TEXT and text[0] in "pP" and columns.normalise(text) == "performancescalability":
                cells["performance_scalability"] = "yes"
                if name == "performance_scalability":
                    continue
            if name is None or (isinstance(text, UnreadableCell) and name in ("id", "description")):
                continue
            if isinstance(text, UnreadableCell) and self.table.noun == "key":
                raise self._wrong_column(
                    f'"{one_line(self.header.cells[index], 60)}" {text.cause}', index, "correct it"
                )
            if name == "evalMode" and self._has_no_modes(index):
                cause = f'unknown evalMode "{one_line(text, 60)}", and no other row has a known one'
                raise self._wrong_column(cause, index, "write intent, contains, regex, semantic or exact")
            if isinstance(text, UnreadableCell):
                raise refuse(f"cell {column_name(index)}{row.number} {text.cause}", text.remedy)
            if cells.setdefault("expected" if name == "answer" else name, text) != text and name in _TESTS | _CONTENT:
                both = " and ".join(
                    f'"{self.header.cells[at]}"' for at in self.used_columns if self.used_columns[at] == name
                )
                cause = f'{both} each stand for "{name}", and they differ'
                alike = (at for at in reversed(self.used_columns) if self.used_columns[at] == name)
                vaguest = min(alike, key=lambda at: columns.plainness(self.header.cells[at]))
                raise self._wrong_column(cause, vaguest, "keep one, with || between its choices")
        return cells if cells.keys() & _CONTENT else None

    def _wrong_column(self, cause: str, at: int, remedy: str) -> _WrongColumn:
        setting = as_setting({self.header.cells[at]: columns.IGNORE})
        return _WrongColumn(Problem(cause, f"{remedy}, or add {setting} to gate.yaml or test-suite.yaml"))

    def _has_no_modes(self, at: int) -> bool:
        if at not in self._without_modes:
            cells = [text for row in self.rows if (text := row.cells.get(at, "")) and not no_value.is_mark(text)]
            words = [text for text in cells if not no_value.is_word(text)]
            self._without_modes[at] = len(words) > 2 and not any(map(is_mode, words))
        return self._without_modes[at]

    def _is_totals(self, row: SheetRow) -> bool:
        """Whether the row has a label such as "Total" and otherwise only numbers.

        A user may well say "Total" and expect a number, or "Total of my bill" in a load test. Such a row is a case,
        unless its numbers sum up their columns.
        """
        label_at = min(row.cells)
        label = row.cells[label_at]
        rest = {at: text for at, text in row.cells.items() if at != label_at and at in self.used_columns}
        if not all(_NUMBER.fullmatch(text) or isinstance(text, UnreadableCell) for text in rest.values()):
            return False
        if not is_total_label(label):
            starts_so = is_total_label(label.partition(" ")[0])
            is_load = any(self.used_columns[at] in columns.LOAD for at in rest)
            return bool(starts_so and is_load) and all(self._sums_up(row, at) for at in rest)
        names = {self.used_columns.get(at) for at in row.cells}
        expected = [at for at in rest if self.used_columns[at] in columns.EXPECTATION]
        return "utterance" not in names or all(self._sums_up(row, at) for at in expected)

    def _sums_up(self, row: SheetRow, at: int) -> bool:
        """Whether the cell is the sum or the count of two or more cells above it."""
        before = itertools.takewhile(lambda other: other is not row, self.rows)
        above = [other.cells[at] for other in before if at in other.cells]
        total = _amount(row.cells[at])
        return len(above) > 1 and (total == len(above) or math.isclose(total, sum(map(_amount, above))))


def is_total_label(text: str) -> bool:
    return bool(_TOTAL.fullmatch(columns.normalise(text)))


def _amount(text: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return 0


def _find_header(table: Table, source: Source) -> _CaseTable | None:
    top = table.rows[:HEADER_WITHIN]
    for position, row in enumerate(top if table.noun == "column" else top[:1]):
        found = source.columns.of_header(row.cells)
        names = set(found.values())
        below = top[position + 1 :]
        if (
            table.noun == "column"
            and below
            and len(set(source.columns.of_header(below[0].cells).values())) > len(names)
        ):
            continue  # this row only groups the columns of the real header below it
        turns_alone = any(
            "{" in other.cells.get(index, "") for index in found if found[index] == "turns" for other in below
        )
        marked = "utterance" in names and any(
            columns.normalise(text) == "performancescalability" for other in below for text in other.cells.values()
        )
        if (names & columns.CONVERSATION and names & _TESTS and names != {"gate"}) or turns_alone or marked:
            raise_any(_misspelt(table, row, source))
            return _CaseTable(table, row, table.rows[position + 1 :], source.columns)
    if top:
        _refuse_incomplete_header(table, _likely_header(table), source)
    return None


def _likely_header(table: Table) -> SheetRow:
    top = table.rows[:HEADER_WITHIN] if table.noun == "column" else []
    return next((row for row in top if len(row.cells) > 1), table.rows[0])


def _listed(header: SheetRow) -> str:
    return f" ({one_line(', '.join(header.cells.values()), 200)})" if header.cells else ""


def _refuse_incomplete_header(table: Table, row: SheetRow, source: Source) -> None:
    """Refuses a table with only a user column or only an expectation. Skipping it would lose its cases silently."""
    names = set(source.columns.of_header(row.cells).values()) - {"gate"}
    if names & (_TESTS | columns.CONVERSATION):
        raise_any(_misspelt(table, row, source))
        has_user = names & columns.CONVERSATION
        lacking, name = ("what is expected", "expected") if has_user else ("what the user says", "utterance")
        cause = f"no {table.noun} holds {lacking}{_listed(row)}"
        remedy = f'name one "{name}", or {mapping_remedy(table, row, source)}'
        raise InputError(table.problem(source.shown, row, cause, remedy))


def _misspelt(table: Table, header: SheetRow, source: Source) -> Iterator[Problem]:
    """Ignoring a misspelt column would lose its checks. One that only has a similar name is told by what it holds."""
    present = set(source.columns.of_header(header.cells).values())
    for at, text in itertools.islice(header.cells.items(), 1000):
        if columns.known(text) or source.columns.is_mapped(text) or not (meant := columns.misspelt(text)):
            continue
        if "." in text and columns.known(text.rpartition(".")[0]):  # a key inside a known one, as in `expected.n`
            continue
        column, numbered = columns.known(meant), columns.known(text.rstrip("0123456789"))
        cells = (row.cells[at] for row in table.rows if row.number > header.number and at in row.cells)
        if column == "evalMode":
            is_typo = any(map(is_mode, cells))
        elif column == "turns":
            is_typo = any(cell.startswith(("[", "{")) for cell in cells)
        elif column in ("threadCount", "requestsPerThread"):
            is_typo = column not in present and any(map(_NUMBER.fullmatch, cells))
        elif column == "answer":
            is_typo = "expected" not in present
        elif not (is_typo := column not in ("expected", "intent") or columns.is_one_slip_from(text, meant)):
            cause = f'the {table.noun} "{one_line(text)}" is ignored'
            source.context.warnings.append(str(table.problem(source.shown, header, cause, f'did you mean "{meant}"?')))
        if is_typo:
            remedy = f'keep one column "{meant}", with || between texts' if numbered else f'did you mean "{meant}"?'
            yield table.problem(source.shown, header, f'unknown {table.noun} "{one_line(text)}"', remedy, at)
