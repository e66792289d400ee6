"""Reads gate's own case format, which also accepts Kapso's files unchanged."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, Field

from gate.cases.expect import read_checks
from gate.cases.source import Source
from gate.checks.table import CHECKS
from gate.config.settings import Globs, MockRule
from gate.config.validation import Count, DataMap, Many, Model, Path, Positive, Share, Text, validate
from gate.config.yaml_tree import locate, typed
from gate.core.case import Case, CaseLimits, LoadShape, Rubric, Turn
from gate.core.check import Check
from gate.core.errors import InputError, Problem, raise_any
from gate.core.limits import MAX_CASES
from gate.core.text import did_you_mean, fill

T = TypeVar("T")

_HINTS = dict.fromkeys(CHECKS, 'it is a check, so indent it under "expect"')


def _as_lines(value: Any) -> Any:
    """If a rubric's `|` is left out, YAML reads its bullets as a list. This turns them back into text."""
    is_texts = isinstance(value, list) and all(isinstance(item, str) for item in value)
    return "\n".join(f"- {item}" for item in value) if is_texts else value


class NativeTurn(Model):
    user: Text
    expect: Any = None
    metadata: DataMap = Field(default_factory=dict)
    human_delay_ms: Annotated[float, Field(ge=0)] = 0
    ordered: bool = Field(False, description="Event checks must match in the order written.")

    verbatim = frozenset({"user", "expect"})


class NativeLimits(Model):
    max_messages: Annotated[int, Field(ge=2)] | None = None
    max_cost: Positive | None = None
    max_turns: Count | None = Field(None, description="Turns that a simulated user may take.")


class NativeLoad(Model):
    users: Count = 1
    requests: Count = 1


class NativeCase(Model):
    name: Text | None = None
    description: str = ""
    id: str | None = Field(None, description="Written by Kapso; not used.")
    tags: Many[Text] = Field(default_factory=list)
    enabled: bool = True
    critical: bool | None = None
    watch: Globs | None = None
    variables: Annotated[dict[str, Any], BeforeValidator(lambda value: typed(value, exact=True))] = Field(
        default_factory=dict
    )
    metadata: DataMap = Field(default_factory=dict)
    mocks: Many[MockRule] = Field(default_factory=list)
    mock_all: bool = False
    limits: NativeLimits | None = None
    threshold: Share | None = Field(None, description="The rubric score that a trial needs.")
    turns: Many[
        Annotated[NativeTurn, BeforeValidator(lambda value: {"user": value} if isinstance(value, str) else value)]
    ] = Field(default_factory=list)
    script: Text | None = None
    expect: Any = None
    rubric: Annotated[Text | None, BeforeValidator(_as_lines)] = None
    criteria: Many[Text] | None = Field(None, min_length=1)
    load: NativeLoad | None = None

    verbatim = frozenset({"expect", "rubric", "criteria"})


def read(document: Any, source: Source) -> list[Case]:
    paths: list[Path] = [()]
    listed = document
    if isinstance(document, dict) and "cases" in document:
        listed = document["cases"]
        for key in document:
            if key not in ("cases", "$schema") and not key.startswith("x-"):
                remedy = 'it belongs in a case under "cases", or in test-suite.yaml; keep anchors under a key "x-..."'
                raise source.refuse(document, [key], f'unknown key "{key}"', remedy)
        if not isinstance(listed, list) or not listed:
            raise source.refuse(document, ["cases"], '"cases" must be a list of cases', 'start each with "- name:"')
        paths = [("cases", index) for index in range(len(listed))]
    elif isinstance(document, list) and document:
        paths = [(index,) for index in range(len(document))]
    elif not isinstance(document, dict) or not document.keys() & NativeCase.model_fields.keys():
        key = next(iter(document), "") if isinstance(document, dict) else ""
        otherwise = 'give it "name" and "turns", or leave it out with an entry "!path" under `cases` in gate.yaml'
        remedy = did_you_mean(key, ["cases", "test_cases", "turns"], otherwise)
        raise source.refuse(document, [key], "this is not a case file in a format that gate knows", remedy)
    if len(paths) > MAX_CASES:
        raise source.refuse(document, (), f"passes the limit of {MAX_CASES:,} cases", "list fewer")
    cases = []
    problems: list[Problem] = []
    for path in paths:
        if case := _collect_problems(problems, _read_case, document, path, source):
            cases.append(case)
    raise_any(problems)
    return cases


def _collect_problems(problems: list[Problem], read_part: Callable[..., T], *arguments: Any) -> T | None:
    try:
        return read_part(*arguments)
    except InputError as error:
        problems += error.problems
        return None


def _read_case(document: Any, path: Path, source: Source) -> Case:
    raw = validate(NativeCase, document, source.shown, path, _HINTS)
    if not raw.turns and raw.script is None:
        raise source.refuse(document, path, "the case has no conversation", 'give it "turns" or a "script"')
    if raw.name is None and path:
        raise source.refuse(document, path, '"name" is missing', "name each case of a file that holds several")
    variables = raw.variables
    problems: list[Problem] = []

    def checks(owner: NativeCase | NativeTurn, *at: str | int) -> tuple[Check, ...]:
        if "expect" not in owner.model_fields_set:
            return ()
        return (
            _collect_problems(problems, read_checks, document, (*path, *at, "expect"), owner.expect, source, variables)
            or ()
        )

    node = document
    for step in path:
        node = node[step]
    listed = isinstance(node.get("turns"), list)
    turns = tuple(
        Turn(
            fill(turn.user, variables),
            checks(turn, "turns", index) if listed else checks(turn, "turns"),
            fill(turn.metadata, variables),
            turn.human_delay_ms,
            turn.ordered,
        )
        for index, turn in enumerate(raw.turns)
    )
    mocks = [rule.to_mock() for rule in raw.mocks]
    case = Case(
        name=(raw.name or source.path.stem).strip(),
        file=source.file,
        line=locate(document, path)[0],
        format="native",
        description=raw.description,
        tags=tuple(raw.tags),
        enabled=raw.enabled,
        critical=raw.critical,
        watch=None if raw.watch is None else tuple(raw.watch),
        variables=variables,
        metadata=fill(raw.metadata, variables),
        mocks=tuple(
            replace(mock, **{part: fill(getattr(mock, part), variables) for part in ("when", "returns", "error")})
            for mock in mocks
        ),
        mock_all=raw.mock_all,
        limits=CaseLimits(**raw.limits.model_dump()) if raw.limits else CaseLimits(),
        threshold=raw.threshold,
        turns=turns,
        script=fill(raw.script, variables),
        checks=checks(raw),
        rubric=_collect_problems(problems, _rubric, raw, document, path, source),
        load=LoadShape(raw.load.users, raw.load.requests) if raw.load else None,
    )
    raise_any(problems)
    return case


def _rubric(raw: NativeCase, document: Any, path: Path, source: Source) -> Rubric | None:
    if raw.rubric is None and raw.criteria is None:
        return None
    from gate.cases.rubric import read_rubric

    return read_rubric(fill(raw.rubric, raw.variables), fill(raw.criteria, raw.variables), document, path, source)
