"""Tells a golden set from the other formats that are lists of mappings, and finds its records."""

import difflib
from typing import Any

from gate.checks.table import CHECKS
from gate.config.columns import EXPECTATION, ColumnNames
from gate.config.yaml_tree import Map
from gate.core.json_data import items

_SAMPLE = 20  # records
_USUAL_KEYS = ("test_cases", "cases", "questions", "tests")
_ONLY_OURS = frozenset({"script", "rubric", "criteria", "mocks", "mock_all", "for_each", "variables", "known_failure"})
_DEEPEST = 3  # mappings around a list of records


def golden_groups(document: Any, names: ColumnNames) -> dict[str, list[Any]]:
    """The lists of records in the document, by the key above each. Empty if it is no golden set."""
    groups = _groups(document, names)
    is_other = any(_is_other_format(it, names) for records in groups.values() for it in _sample(records))
    return {} if is_other else groups


def _groups(document: Any, names: ColumnNames) -> dict[str, list[Any]]:
    """The lists whose records have a question. If none has, the longest, for the error that asks which key does."""
    if not isinstance(document, Map):
        return lists_of_records(document)
    if document.keys() & {"turns", "script"} or _has(document, names, "utterance", *EXPECTATION, at_least=2):
        return {"": [document]}
    lists = lists_of_records(document)
    complete = {name: it for name, it in lists.items() if any(_is_complete(each, names) for each in _sample(it))}
    for key in _USUAL_KEYS:
        if isinstance(part := document.get(key), Map) and "question" in part:
            return {key: [part]}
        if isinstance(part, list) and not any(name.startswith(f"{key}.") for name in lists):
            return {key: part} | complete if _sample(part) else {}
    if _is_other_format(document, names) or (document.keys() & set(_USUAL_KEYS[:2]) and not complete):
        return {}
    asking = {name: it for name, it in lists.items() if any(_has(each, names, "utterance") for each in _sample(it))}
    if complete or asking or _has(document, names, "utterance"):
        return complete or asking or {"": [document]}
    by_id = [_with_id(key, it) for key, it in document.items() if isinstance(it, Map) and not key.startswith("x-")]
    if any(_has(record, names, "utterance") for record in _sample(by_id)):
        return {"": by_id}
    return dict(sorted(lists.items(), key=lambda pair: len(pair[1]))[-1:])


def lists_of_records(node: Any, name: str = "", depth: int = _DEEPEST) -> dict[str, list[Any]]:
    """Each list of mappings, by the keys above it. A list of groups that have their own questions gives those."""
    if isinstance(node, list) and _sample(node):
        inner = [next((it[key] for key in _USUAL_KEYS if key in it), None) for it in _sample(node)]
        if not (depth and all(isinstance(it, list) and _sample(it) for it in inner)):
            return {name: node}
        groups = (it for it in node if isinstance(it, dict))
        parts = (part for it in groups for key in _USUAL_KEYS if isinstance(part := it.get(key), list))
        return {f"{name}.questions".lstrip("."): [record for part in parts for record in part]}
    found: dict[str, list[Any]] = {}
    for key, part in node.items() if isinstance(node, dict) and depth else ():
        found |= {} if key.startswith("x-") else lists_of_records(part, f"{name}.{key}".lstrip("."), depth - 1)
    return found


def _is_complete(record: dict[str, Any], names: ColumnNames) -> bool:
    return _has(record, names, "utterance", "turns") and _has(record, names, *EXPECTATION)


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
    blocks = [expect] if isinstance(expect := record.get("expect"), dict) else items(expect)
    has_checks = any(isinstance(block, dict) and block.keys() & CHECKS.keys() for block in blocks)
    if record.keys() >= {"test_case", "steps"}:
        return True
    if record.keys() & {"turns", "script"}:
        if has_checks or record.keys() & _ONLY_OURS or any("expect" in turn for turn in in_turns):
            return True
        return not (_has(record, names, "utterance") or any(_is_complete(it, names) for it in (record, *in_turns)))
    if "question" in record or (_has(record, names, "utterance") and not has_checks):
        return False
    is_misspelt = any(difflib.get_close_matches(key, ("turns", "script", "steps"), 1, 0.75) for key in record)
    return has_checks or is_misspelt or "test_case" in record or record.keys() <= {"name", "tags", "rubric", "criteria"}
