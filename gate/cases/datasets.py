"""Reads the items of a Langfuse dataset as cases, in the same way as the records of a golden set."""

import json
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from gate.cases.named_files import with_named_files
from gate.cases.source import ReadContext, Source
from gate.config.yaml_tree import parse
from gate.core.case import Case
from gate.core.errors import InputError, Problem
from gate.core.managed import DATASET_PREFIX, Dataset, DatasetItem

_CONVERSATION_KEYS = ("messages", "turns")


def datasets_among(entries: Iterable[str], folder: Path) -> list[str]:
    """The names of the datasets that entries of `cases`, or words of the command line, stand for."""
    places = (entry.partition("::")[0] for entry in entries if entry.startswith(DATASET_PREFIX))
    return list(dict.fromkeys(it.removeprefix(DATASET_PREFIX) for it in places if not (folder / it).exists()))


def read_dataset(dataset: Dataset, context: ReadContext) -> list[Case]:
    """Each item becomes one line of a golden set. Messages name the item in place of that line."""
    file, items = dataset.version.file, dataset.items
    source = Source(context.folder / file, file, file, context, context.columns)
    lines = ",\n".join(json.dumps(_record(item)) for item in items)
    try:
        from gate.cases.formats import golden

        cases = with_named_files(golden.read({"": parse(f"[{lines}]", file)}, source), source)
    except InputError as error:
        raise InputError(*(_at_item(problem, dataset) for problem in error.problems)) from error
    finally:
        for messages in (context.warnings, context.guesses):
            messages[:] = [_naming_items(text, dataset) for text in messages]
    return [_of_item(case, items[case.line - 1], dataset, context) for case in cases]


def _record(item: DatasetItem) -> dict[str, Any]:
    """An item that was made from a trace holds chat messages, where one that was typed holds plain text."""
    given, expected = item.input, item.expected_output
    record = {"input": given}
    if isinstance(given, list) and all(isinstance(it, dict) and "role" in it for it in given):
        record = {"turns": given}
    elif isinstance(given, dict) and (key := next(filter(given.get, _CONVERSATION_KEYS), None)):
        record = {"turns": given[key], "input": {name: part for name, part in given.items() if name != key}}
    if isinstance(expected, dict) and expected.get("role") == "assistant":
        expected = expected.get("content")
    return record | {"expected_output": expected, "metadata": item.metadata}


def _of_item(case: Case, item: DatasetItem, dataset: Dataset, context: ReadContext) -> Case:
    given = item.input if isinstance(item.input, dict) else {}
    variables = {name: value for name, value in given.items() if name not in _CONVERSATION_KEYS}
    return replace(
        case,
        id=f"{case.file}::{item.id}",
        suite=dataset.version.name,
        hooks=context.hooks,
        variables=variables | case.variables,
    )


def _at_item(problem: Problem, dataset: Dataset) -> Problem:
    if not problem.line:
        return problem
    return Problem(problem.cause, problem.remedy, f"{problem.file}::{dataset.items[problem.line - 1].id}")


def _naming_items(text: str, dataset: Dataset) -> str:
    file = dataset.version.file
    return re.sub(rf"{re.escape(file)}:(\d+)(?::\d+)?", lambda at: f"{file}::{dataset.items[int(at[1]) - 1].id}", text)
