"""Reads an `expect` block into checks."""

from collections.abc import Mapping
from typing import Any

from gate.cases.source import Source
from gate.checks.table import CHECKS, check_class
from gate.config.validation import Path, validate_as
from gate.config.yaml_tree import is_null, locate
from gate.core.check import Check
from gate.core.errors import InputError, Problem, raise_any
from gate.core.text import did_you_mean, fill


def read_checks(
    document: Any, path: Path, block: Any, source: Source, variables: Mapping[str, Any]
) -> tuple[Check, ...]:
    """`block` is the node at `path`: a mapping of checks, or a list of such mappings, which lets a kind repeat."""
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
    if kind not in CHECKS:
        misplaced = kind in ("user", "turns", "rubric", "criteria", "script", "expect", "mocks", "tags")
        remedy = "it is no check, so indent it less" if misplaced else did_you_mean(kind, CHECKS)
        raise source.refuse(document, path, f'unknown key "{kind}"', remedy)
    cls = check_class(kind)
    if raw == "" and is_null(raw) and not cls.value_optional:
        raise source.refuse(document, path, f'"{kind}" is empty', "give it a value, and quote one that starts with #")
    check = cls(fill(validate_as(cls.shape, document, source.shown, path), variables), locate(document, path)[0])
    if problem := check.problem():
        raise source.refuse(document, path, problem.cause, problem.remedy)
    return check
