"""A sheet as rows of text, whichever kind of file it came from."""

import re
from dataclasses import dataclass

from gate.core.errors import InputError, Problem, refuse
from gate.core.limits import MAX_CASES, MAX_NODES

MAX_MARKS = 12 * MAX_NODES  # separators or XML tags, those of empty cells too; counted before any parsing
MAX_TEXT = 100_000_000  # bytes of a workbook once unpacked, and characters once its shared texts are expanded
HEADER_WITHIN = 100  # rows that are not empty
_LIKE_FORMULA = re.compile(r"'*\s*[=+\-@＝＋－＠]")


class Unclear(str):
    """A cell whose text cannot be told. It is an error only where a case needs the cell."""

    cause: str
    remedy: str

    @classmethod
    def of(cls, cause: str, remedy: str) -> "Unclear":
        cell = cls("?")
        cell.cause, cell.remedy = cause, remedy
        return cell


class Moment(str):
    """A date or time whose spelling the file leaves to the reader's computer. Its text is the American one."""

    spellings: list[str]

    @classmethod
    def of(cls, spellings: list[str]) -> "Moment":
        cell = cls(spellings[0])
        cell.spellings = list(dict.fromkeys(spellings))
        return cell


class BadCell(ValueError):
    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause)
        self.cause, self.remedy = cause, remedy


@dataclass(frozen=True, slots=True)
class Row:
    number: int  # as a spreadsheet program counts
    line: int  # in the file; a cell of several lines puts the two apart
    cells: dict[int, str]  # by column from 0, trimmed; empty cells are left out


@dataclass(frozen=True, slots=True)
class Table:
    rows: list[Row]  # empty rows are left out
    name: str | None = None  # None for a text file

    def problem(self, file: str, row: Row, cause: str, remedy: str) -> Problem:
        place = f"row {row.number}" if self.name is None else f'sheet "{self.name}", row {row.number}'
        return Problem(f"{place}: {cause}", remedy, file, row.line)


class Size:
    """Counts what a file holds, and refuses it as soon as it passes a limit."""

    def __init__(self, file: str) -> None:
        self._file = file
        self._marks = self._rows = self._cells = self._text = 0

    def add_marks(self, marks: int) -> None:
        self._marks += marks
        if self._marks > MAX_MARKS:
            raise self.past(f"{MAX_MARKS:,} separators or tags")

    def add_row(self) -> None:
        self._rows += 1
        if self._rows > MAX_CASES + HEADER_WITHIN:
            raise self.past(f"{MAX_CASES:,} cases")

    def add_cells(self, cells: int, characters: int) -> None:
        self._cells += cells
        self._text += characters
        if self._cells > MAX_NODES:
            raise self.past(f"{MAX_NODES:,} cells")
        if self._text > MAX_TEXT:
            raise self.past(f"{MAX_TEXT // 1_000_000} MB of text")

    def past(self, limit: str) -> InputError:
        return refuse(f"passes the limit of {limit}", "delete unused rows and columns, or split it up", self._file)


def column_name(index: int) -> str:
    return (column_name(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)


def defuse(text: str) -> str:
    """The text as a CSV cell that no spreadsheet program takes for a formula."""
    return f"'{text}" if _LIKE_FORMULA.match(text) else text


def undo_defuse(text: str) -> str:
    return text[1:] if text[0] == "'" and _LIKE_FORMULA.match(text) else text
