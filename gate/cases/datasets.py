"""Reads the items of a Langfuse dataset as cases, in the same way as the records of a golden set."""

import contextlib
import json
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from gate.cases.named_files import with_named_files
from gate.cases.source import ReadContext, Source
from gate.config.columns import ColumnNames
from gate.config.yaml_tree import parse
from gate.core.case import Case
from gate.core.errors import InputError, Problem, TrialError
from gate.core.json_data import dig, items
from gate.core.managed import DATASET_PREFIX, Dataset, DatasetItem
from gate.core.reply import text_of
from gate.transcripts.tool_calls import read_tool_call

_CONVERSATION_KEYS = ("messages", "turns")
_ANSWER_KEYS = ("answer", "content", "output", "reply", "response", "text")


def datasets_among(entries: Iterable[str]) -> list[str]:
    """The names of the datasets that entries of `cases`, or words of the command line, stand for."""
    places = (entry.partition("::")[0] for entry in entries if entry.startswith(DATASET_PREFIX))
    return list(dict.fromkeys(place.removeprefix(DATASET_PREFIX) for place in places))


def read_dataset(dataset: Dataset, context: ReadContext) -> list[Case]:
    """Each item becomes one line of a golden set. Messages name the item in place of that line."""
    file = dataset.version.file
    source = Source(context.folder / file, file, file, context, context.columns)
    lines = ",\n".join(json.dumps(_record(item, context.columns)) for item in dataset.items)
    try:
        from gate.cases.formats import golden

        cases = with_named_files(golden.read({"": parse(f"[{lines}]", file)}, source), source)
    except InputError as error:
        raise InputError(*(_at_item(problem, dataset) for problem in error.problems)) from error
    finally:
        for messages in (context.warnings, context.guesses):
            messages[:] = [_naming_items(text, dataset) for text in messages]
    return [_of_item(case, dataset.items[case.line - 1], dataset, context) for case in cases]


def _record(item: DatasetItem, names: ColumnNames) -> dict[str, Any]:
    return _asked(_input(item)) | _expected(item.expected_output, names) | {"metadata": item.metadata}


def _input(item: DatasetItem) -> Any:
    """An item that was made from the trace of an `@observe` function holds that function's arguments."""
    if not (isinstance(item.input, dict) and item.input.keys() == {"args", "kwargs"}):
        return item.input
    first, named = next(iter(items(item.input["args"])), None), item.input["kwargs"]
    return named if first is None else first


def _asked(given: Any) -> dict[str, Any]:
    if isinstance(given, list) and all(isinstance(it, dict) and "role" in it for it in given):
        return {"turns": list(map(_as_plain_message, given))}
    if isinstance(given, dict) and (key := next(filter(given.get, _CONVERSATION_KEYS), None)):
        rest = {name: part for name, part in given.items() if name != key}
        return {"turns": list(map(_as_plain_message, items(given[key]))), "input": rest}
    return {"input": given}


def _as_plain_message(message: Any) -> Any:
    """A message whose content is a list of parts gets their text. One with an image, say, is left to be refused."""
    parts = dig(message, "content")
    is_text = isinstance(parts, list) and all(isinstance(dig(part, "text"), str) for part in parts)
    return message | {"content": text_of(parts)} if is_text else message


def _expected(expected: Any, names: ColumnNames) -> dict[str, Any]:
    """An answer that is wrapped in a message or in one key is unwrapped, so that items of several shapes can mix."""
    if not isinstance(expected, dict) or any(names.is_mapped(f"expected_output.{key}") for key in expected):
        return {"expected_output": expected}
    if expected.get("role") == "assistant":
        calls = [_called(call) for call in items(expected.get("tool_calls"))]
        checks = {"gate": {"checks": [{"tool_called": calls}]}} if calls else {}
        return {"expected_output": _as_plain_message(expected).get("content"), **checks}
    is_wrapped = len(expected) == 1 and next(iter(expected)) in _ANSWER_KEYS
    return {"expected_output": next(iter(expected.values())) if is_wrapped else expected}


def _called(call: Any) -> Any:
    with contextlib.suppress(TrialError):  # the check's own validation says what is wrong with it
        read = read_tool_call(call)
        return {"name": read.name, "arguments": read.arguments or {}}
    return call


def _of_item(case: Case, item: DatasetItem, dataset: Dataset, context: ReadContext) -> Case:
    given = it if isinstance(it := _input(item), dict) else {}
    variables = {name: value for name, value in given.items() if name not in _CONVERSATION_KEYS}
    return replace(
        case,
        id=dataset.version.case_id(item),
        suite=dataset.version.name,
        hooks=context.hooks,
        variables=variables | case.variables,
    )


def _at_item(problem: Problem, dataset: Dataset) -> Problem:
    place = f"{problem.file}::{dataset.items[problem.line - 1].id}" if problem.line else problem.file
    return Problem(problem.cause, problem.remedy, place)


def _naming_items(text: str, dataset: Dataset) -> str:
    file = dataset.version.file
    return re.sub(rf"{re.escape(file)}:(\d+)(?::\d+)?", lambda at: f"{file}::{dataset.items[int(at[1]) - 1].id}", text)
