"""Reads an XLSX workbook into rows, straight from its XML.

calamine hides the number formats. openpyxl's read-only mode hides merged cells, finds no sheet in a strict workbook,
and can need gigabytes of memory for a hostile file of 120 kB.
"""

import bisect
import io
import posixpath
import re
import zipfile
import zlib
from collections.abc import Callable
from functools import cache
from xml.parsers import expat

from gate.cases.formats.sheets import cell_formats
from gate.cases.formats.sheets.table import MAX_TEXT, SheetRow, SizeLimits, Table, UnreadableCell
from gate.core.errors import refuse
from gate.core.limits import MAX_DEPTH

MAX_AREA = 100_000_000  # cells between A1 and a sheet's farthest value
_CELL_REFERENCE = re.compile(r"([A-Z]{1,3})([0-9]{1,7})")
_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")
_SYNTAX_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, expat.ExpatError)
_DAMAGED_FILE_ERRORS = (*_SYNTAX_ERRORS, LookupError, ValueError, RuntimeError, OverflowError)

Attributes = dict[str, str]
OnElement = Callable[[str, str, Attributes, str], None]
"""Called as an element ends, with its parent's name, its own, its attributes and its text."""


def read(data: bytes, file: str) -> list[Table]:
    """Every sheet, hidden ones too."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            return _Workbook(archive, file).tables()
    except _DAMAGED_FILE_ERRORS as error:
        raise refuse("is not an XLSX workbook, or is damaged", "open it and save it as .xlsx or CSV", file) from error


class _Workbook:
    def __init__(self, archive: zipfile.ZipFile, file: str) -> None:
        self._archive = archive
        self._members = {info.filename.replace("\\", "/").lower(): info for info in archive.infolist()}
        self._unpacked = 0
        self.file = file
        self.size = SizeLimits(file)
        self.texts: list[str] = []
        self.formats: list[str] = []
        self.from_1904 = False

    def tables(self) -> list[Table]:
        main = dict(self._relationships("").values())["officeDocument"]
        links = self._relationships(main)
        parts = dict(links.values())
        found = self._elements(main, "sheet", "workbookPr")
        self.from_1904 = any(item.get("date1904") in ("1", "true") for _, item in found)
        if "styles" in parts:
            self._read_formats(parts["styles"])
        if "sharedStrings" in parts:
            self._read_texts(parts["sharedStrings"])
        tables = []
        for item in (item for parent, item in found if parent == "sheets"):
            kind, path = links[next((item[key] for key in item if key.endswith(":id")), "")]
            if kind == "worksheet":
                sheet = _SheetParser(self, _unescape(item["name"]))
                self._parse_xml(path, sheet.on_element)
                tables.append(sheet.table())
        return tables

    def _relationships(self, part: str) -> dict[str, tuple[str, str]]:
        """The kind and the path of each part that `part` refers to, by id."""
        folder, name = posixpath.split(part)
        links = {}
        for _, item in self._elements(posixpath.join(folder, "_rels", f"{name}.rels"), "Relationship"):
            path = posixpath.normpath(posixpath.join(folder, item["Target"])).lstrip("/")
            links[item["Id"]] = item["Type"].rpartition("/")[2], path
        return links

    def _read_formats(self, path: str) -> None:
        found = self._elements(path, "numFmt", "xf")
        own = {int(item["numFmtId"]): item["formatCode"] for parent, item in found if parent == "numFmts"}
        codes = cell_formats.BUILT_IN | own
        numbers = (int(item.get("numFmtId", 0)) for parent, item in found if parent == "cellXfs")
        self.formats = [codes.get(number, cell_formats.SYSTEM_FORMAT) for number in numbers]

    def _read_texts(self, path: str) -> None:
        pieces: list[str] = []

        def on_element(parent: str, name: str, _: Attributes, text: str) -> None:
            if name == "t" and parent != "rPh":  # rPh holds the pronunciation of Japanese text
                pieces.append(text)
            elif name == "si":
                self.texts.append(_unescape("".join(pieces)))
                pieces.clear()

        self._parse_xml(path, on_element)

    def _elements(self, path: str, *names: str) -> list[tuple[str, Attributes]]:
        found = []

        def on_element(parent: str, name: str, attributes: Attributes, _: str) -> None:
            if name in names:
                self.size.add_cells(1, 0)
                found.append((parent, attributes))

        self._parse_xml(path, on_element)
        return found

    def _unpack(self, path: str) -> bytes:
        info = self._members[path.lower()]
        self._unpacked += max(info.file_size, 10_000)  # so that a great many tiny parts count too
        if self._unpacked > MAX_TEXT:
            raise self.size.exceeded(f"{MAX_TEXT // 1_000_000} MB once unpacked")
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError("no other compression can be unpacked within a bound")
        with self._archive.open(info) as member:
            data = member.read(info.file_size)  # the declared size may be false, so never read past it
        self.size.add_delimiters(data.count(b"<") + data.count(b"=") + data.count(b"/>"))
        return data

    def _parse_xml(self, path: str, on_element: OnElement) -> None:
        stack: list[tuple[str, Attributes]] = [("", {})]
        pieces: list[str] = []

        def start(name: str, attributes: Attributes) -> None:
            stack.append((name.rpartition(":")[2], attributes))
            pieces.clear()
            if len(stack) > MAX_DEPTH:
                raise self.size.exceeded(f"{MAX_DEPTH} levels of nesting")

        def end(_: str) -> None:
            name, attributes = stack.pop()
            on_element(stack[-1][0], name, attributes, "".join(pieces))
            pieces.clear()

        def doctype(*_: object) -> None:
            raise ValueError("entities could expand without bound")

        parser = expat.ParserCreate(intern=None)
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = start, end
        parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = pieces.append, doctype
        parser.Parse(self._unpack(path), True)


class _SheetParser:
    def __init__(self, book: _Workbook, name: str) -> None:
        self._book = book
        self._name = name
        self._rows: dict[int, dict[int, str]] = {}
        self._merged: list[str] = []
        self._number = self._column = self._width = 0
        self._cells: dict[int, str] = {}
        self._pieces: list[str] = []
        self._formula = False

    def on_element(self, parent: str, name: str, attributes: Attributes, text: str) -> None:
        if name == "v" or (name == "t" and parent != "rPh"):
            self._pieces.append(text)
        elif name == "c":
            if "r" in attributes:
                self._column = _row_and_column(attributes["r"])[1]
            if (self._pieces or self._formula) and (cell := self._text("".join(self._pieces), attributes)):
                self._book.size.add_cells(1, len(cell))
                self._cells[self._column] = cell
            self._pieces, self._formula, self._column = [], False, self._column + 1
        elif name == "f" and parent == "c":
            self._formula = True
        elif name == "row" and parent == "sheetData":
            self._end_row(int(attributes.get("r", self._number + 1)))
        elif name == "mergeCell":
            self._book.size.add_cells(1, 0)
            self._merged.append(attributes["ref"])

    def table(self) -> Table:
        """A cell that is merged down over several rows counts in each."""
        numbers = sorted(self._rows)
        for area in self._merged:
            top, column = _row_and_column(area.partition(":")[0])
            bottom, _ = _row_and_column(area.rpartition(":")[2])
            if cell := self._rows.get(top, {}).get(column):
                for number in numbers[bisect.bisect_right(numbers, top) : bisect.bisect_right(numbers, bottom)]:
                    self._book.size.add_cells(1, len(cell))
                    self._rows[number][column] = cell
        return Table([SheetRow(number, number, self._rows[number]) for number in numbers], self._name)

    def _end_row(self, number: int) -> None:
        if self._cells:
            self._book.size.add_row()
            self._rows.setdefault(number, {}).update(self._cells)
            self._width = max(self._width, max(self._cells) + 1)
            if number * self._width > MAX_AREA:
                cause = f'sheet "{self._name}", row {number}: the sheet spans more than the limit of {MAX_AREA:,} cells'
                raise refuse(cause, "delete the stray cells far from the table", self._book.file, number)
        self._number, self._column, self._cells = number, 0, {}

    def _text(self, stored: str, attributes: Attributes) -> str:
        book, kind = self._book, attributes.get("t", "n")
        if kind in ("inlineStr", "str") and self._pieces:
            return _unescape(stored)
        if not stored:
            remedy = "open the workbook and save it, or put a ' before text that starts with ="
            return UnreadableCell.of("is a formula that has no stored result", remedy) if self._formula else ""
        if kind == "s":
            return book.texts[abs(int(stored))]
        if kind == "b":
            return "TRUE" if stored in ("1", "true") else "FALSE"
        if kind == "e":
            return UnreadableCell.of(f"shows the error {stored[:20]}", "mend the formula, or put a ' before text")
        style = int(attributes.get("s", 0))
        code = book.formats[style] if 0 <= style < len(book.formats) else "General"
        number = cell_formats.date_serial(stored, book.from_1904) if kind == "d" else stored
        return cell_formats.format_number(number, code, book.from_1904)


def _row_and_column(reference: str) -> tuple[int, int]:
    if not (found := _CELL_REFERENCE.fullmatch(reference)):
        raise ValueError(reference)
    return int(found[2]), _column(found[1])


@cache
def _column(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(reversed(letters))) - 1


def _unescape(text: str) -> str:
    if "_x" in text:
        text = _ESCAPE.sub(lambda found: chr(int(found[1], 16)), text)
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n").strip()
