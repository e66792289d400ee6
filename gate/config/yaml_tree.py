"""YAML and JSON as a tree that knows its positions and keeps every scalar as it was typed.

Every scalar is a string. One without quotes is a `Plain`, as YAML calls it. Where a field takes free data, `typed`
turns a `Plain` into the number, boolean or null that it means in YAML 1.2.
"""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import yaml

from gate.core.errors import InputError, Problem
from gate.core.limits import MAX_DEPTH, MAX_NODES

Position = tuple[int, int]
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_BOOLEANS = {"true": True, "True": True, "TRUE": True, "false": False, "False": False, "FALSE": False}
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,99})(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")
_SURROGATE_PAIR = re.compile(r"(?<!\\)((?:\\\\)*)((?:\\u[dD][89abAB][0-9a-fA-F]{2})\\u[dD][c-fC-F][0-9a-fA-F]{2})")
_RAW_ONLY_IN_JSON = re.compile("[\x7f-\x9f\u2028\u2029]")  # YAML refuses these, or takes them for line breaks
_QUOTED = re.compile(r'"(?:[^"\\\n]|\\.)*+"')
_TOO_DEEP = (f"nesting is deeper than the limit of {MAX_DEPTH}", "flatten it")
_REMEDIES = (
    ("cannot start any token", "indent with spaces, not tabs, and quote a text that starts with @, ` or %"),
    ("tab character", "indent with spaces, not tabs"),
    ("mapping values are not allowed", 'quote a text that holds ": ", and check the indentation'),
    ("escape", "use single quotes around a text with backslashes"),
    ("end of stream", "close the quote or bracket"),
)


class Plain(str):
    """A scalar written without quotes."""

    __slots__ = ()


class Map(dict[str, Any]):
    """A mapping with its own position and that of each key."""

    __slots__ = ("position", "positions")

    def __init__(self, position: Position = (1, 1)) -> None:
        super().__init__()
        self.position = position
        self.positions: dict[str, Position] = {}


class Seq(list[Any]):
    """A list with its own position and that of each item."""

    __slots__ = ("position", "positions")

    def __init__(self, position: Position = (1, 1)) -> None:
        super().__init__()
        self.position = position
        self.positions: list[Position] = []


def is_null(value: object) -> bool:
    return value is None or (isinstance(value, Plain) and value in _NULLS)


def typed(value: Any, *, exact: bool = False) -> Any:
    """Converts a tree to JSON data. `012`, `9:30`, `no` and dates stay text. With `exact`, so does `1.10`."""
    if isinstance(value, dict):
        return {str(key): typed(item, exact=exact) for key, item in value.items()}
    if isinstance(value, list):
        return [typed(item, exact=exact) for item in value]
    if not isinstance(value, Plain):
        return value
    if value in _NULLS:
        return None
    if value in _BOOLEANS:
        return _BOOLEANS[value]
    if _NUMBER.fullmatch(value):
        number = json.loads(value)
        if not exact or json.dumps(number) == value:
            return number
    return str(value)


def locate(node: Any, path: Sequence[str | int] = ()) -> Position:
    """The line and column of the deepest part of `path` that exists."""
    position: Position = getattr(node, "position", (1, 1))
    for step in path:
        if isinstance(node, Map) and isinstance(step, str) and step in node:
            position, node = node.positions.get(step, position), node[step]
        elif isinstance(node, Seq) and isinstance(step, int) and step < len(node):
            position, node = node.positions[step], node[step]
    return position


def flattened(items: list[Any]) -> Seq:
    """The list with each list inside it replaced by that one's items, so that an alias can stand for several."""
    flat = Seq(locate(items))
    for index, item in enumerate(items):
        if isinstance(item, list):
            flat += (inner := flattened(item))
            flat.positions += inner.positions if isinstance(item, Seq) else [locate(items, [index])] * len(inner)
        else:
            flat.append(item)
            flat.positions.append(locate(items, [index]))
    return flat


def problem_at(file: str, node: Any, path: Sequence[str | int], cause: str, remedy: str = "") -> Problem:
    return Problem(cause, remedy, file, *locate(node, path))


def parse(text: str, file: str) -> Any:
    """The one document in `text`, or None if it is empty."""
    documents = parse_all(text, file)
    if len(documents) > 1:
        raise InputError(problem_at(file, documents[1], (), "holds more than one document", "remove the `---` line"))
    return documents[0] if documents else None


def parse_all(text: str, file: str) -> list[Any]:
    """The documents in `text` that are not empty."""
    if text.lstrip()[:1] in ("{", "["):  # JSON spells an emoji as two escapes, which YAML refuses
        text = _SURROGATE_PAIR.sub(lambda found: found[1] + json.loads(f'"{found[2]}"'), text)
        if _RAW_ONLY_IN_JSON.search(text):
            text = _QUOTED.sub(lambda quoted: _RAW_ONLY_IN_JSON.sub(lambda it: ascii(it[0])[1:-1], quoted[0]), text)
    try:
        return [document for document in _TreeBuilder(text, file).documents() if not is_null(document)]
    except yaml.MarkedYAMLError as error:
        unclosed = error.context_mark and ("quoted" in str(error.context) or "simple key" in str(error.context))
        mark = error.context_mark if unclosed else error.problem_mark
        cause = str(error.problem)
        remedy = next(
            (remedy for sign, remedy in _REMEDIES if sign in cause),
            "check the indentation, quotes and brackets here, and quote a text that starts with { or [",
        )
        line, column = (mark.line + 1, mark.column + 1) if mark else (1, 1)
        if "\u00a0" in "".join(text.split("\n")[max(0, line - 2) : line]):
            remedy = "a no-break space, as web pages have, stands here or a line above; retype it as an ordinary space"
        if "nesting depth" in cause:  # the parser reads ahead, so it can reach its own limit first
            raise InputError(Problem(*_TOO_DEEP, file, line, column)) from error
        raise InputError(Problem(f"is not valid YAML: {cause}", remedy, file, line, column)) from error
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise InputError(Problem("holds a control character", "remove it", file, line)) from error


class _TreeBuilder:
    """Builds the tree from the parser's events, so that it can stop as soon as the input exceeds a limit."""

    def __init__(self, text: str, file: str) -> None:
        self._next = _Loader(text).get_event
        self._file = file
        self._nodes = 0
        self._deepest = 0
        self._anchors: dict[str, tuple[Any, int, int]] = {}  # the node, its size and its height

    def documents(self) -> Iterator[Any]:
        while not isinstance(event := self._next(), yaml.StreamEndEvent):
            if isinstance(event, yaml.DocumentStartEvent):
                yield self._node(self._next(), 0)

    def _node(self, event: Any, depth: int) -> Any:
        kind = type(event)
        if kind is yaml.ScalarEvent and not (event.tag or event.anchor):  # most nodes, so they take a short way
            self._count_nodes(event, 1, depth)
            return event.value if event.style else Plain(event.value)
        if kind is yaml.AliasEvent:
            if event.anchor not in self._anchors:
                raise self._refuse(
                    event, f"*{event.anchor} names no anchor above it", "quote a text that starts with *"
                )
            node, size, height = self._anchors[event.anchor]
            self._count_nodes(event, size, depth + height)
            return node
        nodes_before, deepest_before, self._deepest = self._nodes, self._deepest, 0
        self._count_nodes(event, 1, depth + (kind is not yaml.ScalarEvent))
        if event.tag and not event.tag.startswith("tag:yaml.org,2002:"):
            raise self._refuse(event, f"the tag {event.tag} is not supported", "quote a text that starts with !")
        if kind is yaml.ScalarEvent:
            node = event.value if event.style or str(event.tag).endswith(":str") else Plain(event.value)
        elif kind is yaml.SequenceStartEvent:
            node = Seq(_position(event))
            while type(item := self._next()) is not yaml.SequenceEndEvent:
                node.positions.append(_position(item))
                node.append(self._node(item, depth + 1))
        else:
            node = self._mapping(event, depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = (node, self._nodes - nodes_before, self._deepest - depth)
        self._deepest = max(self._deepest, deepest_before)
        return node

    def _mapping(self, start: Any, depth: int) -> Map:
        mapping = Map(_position(start))
        merged: list[Any] = []
        while type(event := self._next()) is not yaml.MappingEndEvent:
            key = self._node(event, depth)
            if not isinstance(key, str):
                raise self._refuse(event, "a key must be text", "quote a text that starts with {{")
            value = self._node(self._next(), depth)
            if key == "<<" and isinstance(key, Plain):
                merged += value if isinstance(value, list) else [value]
                if not all(isinstance(source, Map) for source in merged):
                    raise self._refuse(event, "<< takes a mapping", "give it an alias of one")
            elif key in mapping:
                first = mapping.positions[key][0]
                raise self._refuse(event, f'duplicate key "{key}" (first on line {first})', "keep one, or use a list")
            else:
                key = str(key)
                mapping[key], mapping.positions[key] = value, _position(event)
        for source in merged:
            for key in source:
                if key not in mapping:
                    mapping[key], mapping.positions[key] = source[key], source.positions[key]
        return mapping

    def _count_nodes(self, event: Any, nodes: int, depth: int) -> None:
        self._nodes += nodes
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            raise self._refuse(event, *_TOO_DEEP)
        if self._nodes > MAX_NODES:
            cause = f"holds more than the limit of {MAX_NODES:,} nodes once aliases are expanded"
            raise self._refuse(event, cause, "split the file or use fewer aliases")

    def _refuse(self, event: Any, cause: str, remedy: str) -> InputError:
        return InputError(Problem(cause, remedy, self._file, *_position(event)))


def _position(event: Any) -> Position:
    mark = event.start_mark
    return mark.line + 1, mark.column + 1
