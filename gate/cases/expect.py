"""Reads an `expect` block into checks, each with its value in one normal form."""

import math
import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from gate.cases import event_checks, goals, judged_checks
from gate.cases.source import Source
from gate.config.validation import DataMap, Many, Model, Path, Positive, Text, validate_as
from gate.config.yaml_tree import is_null, locate
from gate.core.case import Check
from gate.core.errors import InputError, Problem, raise_any
from gate.core.text import did_you_mean, fill

_MOST_REPEATS = 100_000


def regex_problem(pattern: str) -> str | None:
    import regex

    # The library unrolls counted repeats as it compiles, so nested ones multiply.
    counts = [(bool(group), int(times[:9])) for group, times in re.findall(r"(\)?)\{(\d+)", pattern)]
    of_groups = math.prod(times or 1 for is_group, times in counts if is_group)
    if of_groups * max((times or 1 for is_group, times in counts if not is_group), default=1) > _MOST_REPEATS:
        return f'"{pattern}" repeats more than the limit of {_MOST_REPEATS:,} times'
    try:
        regex.compile(pattern)
    except (regex.error, RecursionError, OverflowError, MemoryError, ValueError) as error:
        return f'"{pattern}" is not a regular expression ({error})'
    return None


class ToolMatch(Model):
    name: Text
    arguments: DataMap | None = None


def _tools(tools: list[ToolMatch]) -> list[dict[str, Any]]:
    return [{"name": tool.name} | ({"arguments": tool.arguments} if tool.arguments else {}) for tool in tools]


Texts = Annotated[Many[Text], Field(min_length=1)]
Tools = Annotated[
    Many[Annotated[ToolMatch, BeforeValidator(lambda value: {"name": value} if isinstance(value, str) else value)]],
    Field(min_length=1),
    AfterValidator(_tools),
]

KINDS: dict[str, Any] = {
    "contains": Texts,
    "contains_any": Texts,
    "not_contains": Texts,
    "equals": Annotated[Many[str], Field(min_length=1)],
    "regex": Texts,
    "intent": Texts,
    "tool_called": Tools,
    "tool_not_called": Tools,
    "tool_order": Tools,
    "max_latency_ms": Positive,
    **event_checks.KINDS,
    **goals.KINDS,
    **judged_checks.KINDS,
}
"""For each kind, the pydantic type that takes what people write and gives the normal form as JSON-like data."""


def read_checks(
    document: Any, path: Path, block: Any, source: Source, variables: Mapping[str, Any]
) -> tuple[Check, ...]:
    """`block` stands at `path`: a mapping of checks, or a list of such mappings where a kind is used twice."""
    parts = [((*path, index), part) for index, part in enumerate(block)] if isinstance(block, list) else [(path, block)]
    if is_null(block) or not block:
        raise source.refuse(document, path, '"expect" is empty', "indent the checks under it, or remove it")
    checks = []
    problems: list[Problem] = []
    for at, part in parts:
        if not isinstance(part, dict):
            raise source.refuse(document, at, '"expect" must hold checks', "write, for instance, `contains: [text]`")
        for kind in part:
            try:
                checks.append(_read_check(document, (*at, kind), kind, part[kind], source, variables))
            except InputError as error:
                problems += error.problems
    raise_any(problems)
    return tuple(checks)


def _read_check(document: Any, path: Path, kind: str, raw: Any, source: Source, variables: Mapping[str, Any]) -> Check:
    if kind not in KINDS:
        misplaced = kind in ("user", "turns", "rubric", "criteria", "script", "expect", "mocks", "tags")
        remedy = "it is no check, so indent it less" if misplaced else did_you_mean(kind, KINDS)
        raise source.refuse(document, path, f'unknown key "{kind}"', remedy)
    if raw == "" and is_null(raw) and kind not in judged_checks.KINDS:
        raise source.refuse(document, path, f'"{kind}" is empty', "give it a value, and quote one that starts with #")
    value = fill(validate_as(KINDS[kind], document, source.shown, path), variables)
    for pattern in value if kind == "regex" else ():
        if cause := regex_problem(pattern):
            raise source.refuse(document, path, cause, "put a backslash before a bracket or sign meant as text")
    return Check(kind, value, locate(document, path)[0])
