"""Reads a golden set: records in JSON, JSON Lines or YAML. They become the rows of a sheet, and are read as one."""

from collections.abc import Iterator
from typing import Any

from gate.cases.formats.sheets import sheet
from gate.cases.formats.sheets.table import SheetRow, SizeLimits, Table, UnreadableCell
from gate.cases.source import Source
from gate.config.columns import ColumnNames
from gate.config.yaml_tree import Map, Position, is_null, locate, typed
from gate.core.case import Case
from gate.core.text import as_json

_STRUCTURED = ("turns", "gate")  # columns whose cells hold JSON


def read(groups: dict[str, list[Any]], source: Source) -> list[Case]:
    """`groups` are the lists of records in one file. Where there are several, their names become tags."""
    return sheet.read([_table(name, records, source) for name, records in groups.items()], source)


def _table(name: str, records: list[Any], source: Source) -> Table:
    size = SizeLimits(source.shown)
    columns: dict[str, int] = {}
    positions: list[Position] = []  # of each key, where it first stands
    rows = []
    for index, record in enumerate(records):
        if not isinstance(record, Map):
            raise source.refuse(records, [index], "this is not a question", 'give it "question" and "expected"')
        cells = {}
        for key, value, position in _fields(record, source.columns):
            if key not in columns:
                columns[key] = len(columns)
                positions.append(position)
            if cell := _cell(value, source.columns.known(key)):
                cells[columns[key]] = cell
        size.add_row()
        rows += [SheetRow(index + 1, record.position[0], cells)] if cells else []
    header = SheetRow(0, locate(records, [0])[0], {index: key for key, index in columns.items()})
    return Table([header, *rows], name, positions)


def _fields(record: Map, names: ColumnNames, above: str = "") -> Iterator[tuple[str, Any, Position]]:
    """A key inside another is named with a dot, as in `inputs.question`."""
    for key, value in record.items():
        if isinstance(value, Map) and names.known(above + key) not in _STRUCTURED:
            yield from _fields(value, names, f"{above}{key}.")
        else:
            yield above + key, value, record.positions[key]


def _cell(value: Any, column: str | None) -> str:
    if isinstance(value, str):
        return "" if is_null(value) else value.strip()
    if column in _STRUCTURED or column is None:
        return as_json(typed(value, exact=True)) if value else ""
    if column == "utterance" and len(value) == 1:  # a conversation of one message
        return _cell(value[0].get("content", [[]]) if isinstance(value[0], dict) else value[0], column)
    if column == "utterance" or not all(isinstance(item, str) for item in value):
        return UnreadableCell.of("holds a list, where gate needs a text", "") if value else ""
    texts = [item for item in value if not is_null(item) and item.strip()]
    return as_json(texts) if texts else ""
