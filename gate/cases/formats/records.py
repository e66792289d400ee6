"""Tells a golden set from the other formats that are lists of mappings, and finds its records."""

import difflib
from collections.abc import Iterator
from typing import Any

from gate.checks.table import CHECKS
from gate.config.columns import EXPECTATION, ColumnNames
from gate.config.yaml_tree import Map

_SAMPLE = 20  # records
_USUAL_KEYS = ("test_cases", "cases", "questions", "tests")  # beside one of these, other lists are no records
_DEEPEST = 3  # mappings around a list of records


def golden_groups(document: Any, names: ColumnNames) -> dict[str, list[Any]]:
    """The lists of records in the document, by the key above each. Empty if it is no golden set."""
    groups = _groups(document, names)
    is_other = any(_is_other_format(it, names) for records in groups.values() for it in _sample(records))
    return {} if is_other else groups


def _groups(document: Any, names: ColumnNames) -> dict[str, list[Any]]:
    """The lists whose records have a question. If none has, the longest, for the error that asks which key does."""
    if not isinstance(document, Map):
        return {"": document} if isinstance(document, list) and _sample(document) else {}
    if document.keys() & {"turns", "script"} or _has(document, names, "utterance", *EXPECTATION, at_least=2):
        return {"": [document]}
    for key in _USUAL_KEYS:
        if isinstance(part := document.get(key), list):
            return {key: part} if _sample(part) else {}
        if isinstance(part, Map) and "question" in part:
            return {key: [part]}
    lists = {name: records for name, records in _lists(document, "", _DEEPEST) if _sample(records)}
    asking = {name: it for name, it in lists.items() if any(_has(each, names, "utterance") for each in _sample(it))}
    if _is_other_format(document, names) or document.keys() & set(_USUAL_KEYS[:2]):
        return {}
    if asking or _has(document, names, "utterance"):
        return asking or {"": [document]}
    by_id = [_with_id(key, it) for key, it in document.items() if isinstance(it, Map) and not key.startswith("x-")]
    if any(_has(record, names, "utterance") for record in _sample(by_id)):
        return {"": by_id}
    return dict(sorted(lists.items(), key=lambda pair: len(pair[1]))[-1:])


def _lists(node: Any, name: str, depth: int) -> Iterator[tuple[str, list[Any]]]:
    if isinstance(node, list):
        yield name, node
    elif isinstance(node, dict) and depth:
        for key, part in node.items():
            if not key.startswith("x-"):
                yield from _lists(part, f"{name}.{key}".lstrip("."), depth - 1)


def _with_id(key: str, record: Map) -> Map:
    named = Map(record.position)
    named.update({"id": key, **record})
    named.positions = {"id": record.position, **record.positions}
    return named


def _sample(records: list[Any]) -> list[dict[str, Any]]:
    return [record for record in records[:_SAMPLE] if isinstance(record, dict)]


def _has(record: dict[str, Any], names: ColumnNames, *columns: str, at_least: int = 1) -> bool:
    keys = [key for key, part in record.items() if not isinstance(part, dict)]
    keys += (f"{key}.{inner}" for key, part in record.items() if isinstance(part, dict) for inner in part)
    return len({names.known(key) for key in keys} & set(columns)) >= at_least


def _is_other_format(record: dict[str, Any], names: ColumnNames) -> bool:
    """Whether it is a case of gate's own or of Rasa's, even a broken one, whose reader would give the better error."""
    turns = record.get("turns")
    in_turns = [turn for turn in turns if isinstance(turn, dict)] if isinstance(turns, list) else []
    expect = record.get("expect")
    has_checks = isinstance(expect, dict) and bool(expect.keys() & CHECKS.keys())
    if any(_has(it, names, "utterance") and _has(it, names, *EXPECTATION) for it in (record, *in_turns)):
        return "script" in record or any("expect" in turn for turn in in_turns)
    if record.keys() & {"turns", "script"}:
        return not _has(record, names, "utterance")
    if "question" in record or (_has(record, names, "utterance") and not has_checks):
        return False
    is_misspelt = any(difflib.get_close_matches(key, ("turns", "script", "steps"), 1, 0.75) for key in record)
    return has_checks or is_misspelt or "test_case" in record or record.keys() <= {"name", "tags", "rubric", "criteria"}
