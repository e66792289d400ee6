"""A sheet as rows of text, whichever kind of file it came from."""

import re
from dataclasses import dataclass

from gate.config.yaml_tree import Position
from gate.core.errors import InputError, Problem, refuse
from gate.core.limits import MAX_CASES, MAX_NODES

MAX_DELIMITERS = 12 * MAX_NODES  # separators or XML tags, those of empty cells too; counted before any parsing
MAX_TEXT = 100_000_000  # bytes of a workbook once unpacked, and characters once its shared texts are expanded
HEADER_WITHIN = 100  # rows that are not empty
_LIKE_FORMULA = re.compile(r"'*\s*[=+\-@＝＋－＠]")


class UnreadableCell(str):
    """A cell whose text cannot be determined. It is an error only if a case needs the cell."""

    cause: str
    remedy: str

    @classmethod
    def of(cls, cause: str, remedy: str) -> "UnreadableCell":
        cell = cls("?")
        cell.cause, cell.remedy = cause, remedy
        return cell


class LocalDate(str):
    """A date or time that is shown in the format of the reader's system. As a string, it is the American form."""

    spellings: list[str]

    @classmethod
    def of(cls, spellings: list[str]) -> "LocalDate":
        cell = cls(spellings[0])
        cell.spellings = list(dict.fromkeys(spellings))
        return cell


@dataclass(frozen=True, slots=True)
class SheetRow:
    number: int  # as a spreadsheet program counts
    line: int  # in the file; differs from `number` after a cell with line breaks
    cells: dict[int, str]  # by column from 0, trimmed; empty cells are left out


@dataclass(frozen=True, slots=True)
class Table:
    rows: list[SheetRow]  # empty rows are left out
    name: str | None = None  # None for a CSV file
    key_positions: list[Position] | None = None  # for records, whose keys make the first row: where each first stands

    @property
    def noun(self) -> str:
        return "column" if self.key_positions is None else "key"

    def problem(self, file: str, row: SheetRow, cause: str, remedy: str, column: int | None = None) -> Problem:
        if self.key_positions is not None:
            return Problem(cause, remedy, file, *((row.line,) if column is None else self.key_positions[column]))
        place = f"row {row.number}" if self.name is None else f'sheet "{self.name}", row {row.number}'
        return Problem(f"{place}: {cause}", remedy, file, row.line)


class SizeLimits:
    """Counts what a file holds, and refuses it as soon as it passes a limit."""

    def __init__(self, file: str) -> None:
        self._file = file
        self._delimiters = self._rows = self._cells = self._text = 0

    def add_delimiters(self, delimiters: int) -> None:
        self._delimiters += delimiters
        if self._delimiters > MAX_DELIMITERS:
            raise self.exceeded(f"{MAX_DELIMITERS:,} separators or tags")

    def add_row(self) -> None:
        self._rows += 1
        if self._rows > MAX_CASES + HEADER_WITHIN:
            raise self.exceeded(f"{MAX_CASES:,} cases")

    def add_cells(self, cells: int, characters: int) -> None:
        self._cells += cells
        self._text += characters
        if self._cells > MAX_NODES:
            raise self.exceeded(f"{MAX_NODES:,} cells")
        if self._text > MAX_TEXT:
            raise self.exceeded(f"{MAX_TEXT // 1_000_000} MB of text")

    def exceeded(self, limit: str) -> InputError:
        return refuse(f"passes the limit of {limit}", "delete unused rows and columns, or split it up", self._file)


def column_name(index: int) -> str:
    return (column_name(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)


def escape_formula(text: str) -> str:
    """The text as a CSV cell that no spreadsheet program takes for a formula."""
    return f"'{text}" if _LIKE_FORMULA.match(text) else text


def unescape_formula(text: str) -> str:
    return text[1:] if text[0] == "'" and _LIKE_FORMULA.match(text) else text
