"""Makes one case for each row of `for_each`, by filling the row's values into the case as it was written."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gate.cases import pasted
from gate.cases.formats.sheets import delimited
from gate.cases.formats.sheets.sheet import is_total_label
from gate.cases.formats.sheets.table import HEADER_WITHIN
from gate.cases.named_files import NamedFiles
from gate.cases.source import Source
from gate.config.text_file import Warn, read_text
from gate.config.yaml_tree import Map, Plain, Seq, flattened, is_null, locate, typed
from gate.core.codec import digest
from gate.core.errors import InputError, refuse
from gate.core.limits import MAX_CASES
from gate.core.text import as_text, did_you_mean, fill, one_line, placeholders, sole_placeholder

_EXAMPLE = "write each row like {order: A-1, total: 40}"
_LONGEST_LABEL = 60


@dataclass(frozen=True, slots=True)
class Row:
    values: dict[str, Any]  # as typed, so that each gets the type of the place that it is filled into
    file: str  # as messages show it
    line: int

    @property
    def variables(self) -> dict[str, Any]:
        found: dict[str, Any] = typed(self.values, exact=True)
        return found

    @property
    def label(self) -> str:
        """Tells the row from the others by its own values, and never by its position."""
        whole = ", ".join(as_text(value) for value in self.variables.values() if value not in ("", None))
        short = one_line(whole, _LONGEST_LABEL)
        return short if len(whole) <= _LONGEST_LABEL else f"{short} {digest(whole)[:6]}"


def read_rows(case: Map, source: Source) -> tuple[list[Row], tuple[str, ...]]:
    """The rows, and the file that they came from, if it is not the case file."""
    given, files = case["for_each"], NamedFiles(source.context, source.path.parent)
    used = _used(case)
    named: tuple[str, ...] = ()
    try:
        if isinstance(given, str) and not is_null(given):
            path = files.locate(given)
            named, shown = (source.context.relative(path),), os.path.relpath(path)
            if path.suffix.lower() in (".csv", ".tsv"):
                rows = list(_rows_of_table(path, shown, used, source.context.warnings.append))
            else:
                rows = _rows_of_list(files.data_file(given).content, shown)
        else:
            rows = _rows_of_list(given, source.shown) if isinstance(given, list) else []
        if not rows:
            raise refuse('"for_each" has no rows', "give it a list of them, or the path of a CSV, JSON or YAML file")
        if len(rows) > MAX_CASES:
            raise refuse(f"passes the limit of {MAX_CASES:,} cases", "list fewer")
    except InputError as error:
        raise error.at(source.shown, locate(case, ["for_each"])[0]) from error
    _check_placeholders(case, used, rows, source)
    return rows, named


def _rows_of_list(items: Any, file: str) -> list[Row]:
    if isinstance(items, Map):  # JSON Lines with one line, or a list under a key of its own
        items = next(iter(items.values())) if [type(it) for it in items.values()] == [Seq] else [items]
    rows, items = [], flattened(items if isinstance(items, list) else [])
    for index, item in enumerate(items):
        if not (item and isinstance(item, Map)):
            raise refuse("this is not a row", _EXAMPLE, file, locate(items, [index])[0])
        rows.append(Row(dict(item), file, item.position[0]))
    return rows


def _rows_of_table(path: Path, file: str, used: set[str], warn: Warn) -> Iterator[Row]:
    """The header is the row that names the most placeholders, in any letter case, so a title may stand above it."""
    spellings = {name.casefold(): name for name in used}

    def known(heading: str) -> str | None:
        return heading if heading in used else spellings.get(heading.casefold())

    if not (table := delimited.read(pasted.unfenced(read_text(path, file, warn)), file, known).rows):
        return
    header = max(table[:HEADER_WITHIN], key=lambda row: len(set(filter(None, map(known, row.cells.values())))))
    rows = table[table.index(header) + 1 :]
    if rows[2:] and is_total_label(next(iter(rows[-1].cells.values()))):
        warn(f"{file}:{rows.pop().line}: the last row is taken for totals, and makes no case; move it up if it is one")
    headings = {index: known(text) or text for index, text in header.cells.items()}
    names = list(headings.values())
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise refuse(f'two columns are named "{one_line(twice, 60)}"', "rename one", file, header.line)
    for row in rows:
        if max(row.cells) > max(header.cells):
            cause = f"has {max(row.cells) + 1} cells, and the header has {max(header.cells) + 1}"
            raise refuse(cause, "put quotes around a cell that holds the separator", file, row.line)
        cells = {name: row.cells.get(index, "") for index, name in headings.items()}
        yield Row({name: it if is_null(Plain(it)) else Plain(it) for name, it in cells.items()}, file, row.line)


def _check_placeholders(case: Map, used: set[str], rows: list[Row], source: Source) -> None:
    """A placeholder that nothing fills would stay as it is, and a check that forbids it would always pass."""
    columns = {name for row in rows for name in row.values}
    variables = case.get("variables")
    used = used - variables.keys() if isinstance(variables, dict) else used
    if (unknown := used - columns) and not source.context.hooks.before_trial:
        remedy = did_you_mean(min(unknown), columns, "add it to the rows, or set it under `variables`")
        raise source.refuse(case, ["for_each"], f'no row has "{min(unknown)}"', remedy)
    for row in rows:
        if lacking := used & columns - row.values.keys():
            remedy = "add it, or give a default under `variables`"
            raise refuse(f'this row has no "{min(lacking)}"', remedy, row.file, row.line)


def unfilled(case: Map, variables: dict[str, Any]) -> tuple[str, ...]:
    return tuple(sorted(_used(case) - variables.keys()))


def _used(case: Map) -> set[str]:
    return placeholders({key: part for key, part in case.items() if key != "for_each"})


def filled(node: Any, row: Row, variables: dict[str, Any]) -> Any:
    """A copy of the tree with the row's values. A text that is nothing but {{name}} becomes the value itself."""
    if isinstance(node, Map):
        mapping = Map(node.position)
        mapping.update({key: filled(part, row, variables) for key, part in node.items() if key != "for_each"})
        mapping.positions = node.positions
        return mapping
    if isinstance(node, Seq):
        items = Seq(node.position)
        items.extend(filled(item, row, variables) for item in node)
        items.positions = node.positions
        return items
    if "{{" not in node:
        return node
    if (name := sole_placeholder(node)) in row.values:
        return _without_positions(row.values[name])
    return fill(node, variables)


def _without_positions(node: Any) -> Any:
    """Positions in the rows' file would be taken for positions in the case file."""
    if isinstance(node, dict):
        return {key: _without_positions(part) for key, part in node.items()}
    return list(map(_without_positions, node)) if isinstance(node, list) else node


def names_for(template: str, rows: list[Row]) -> list[str]:
    """Where rows would share a name, the last one keeps it, so that adding a row above changes no other's."""
    names = [fill(template, row.variables).strip() for row in rows]
    last = {name: index for index, name in enumerate(names)}
    return [
        name if name != template.strip() and last[name] == index else f"{name} [{row.label}]"
        for index, (name, row) in enumerate(zip(names, rows, strict=True))
    ]
