"""Reads gate's own case format, which also accepts Kapso's files unchanged."""

from dataclasses import replace
from functools import reduce
from operator import getitem
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from gate.cases.formats.case_limits import NativeLimits
from gate.cases.source import Source, collecting, read_each
from gate.checks.table import CHECKS, check_class
from gate.config.settings import Globs, MockRule
from gate.config.validation import Count, DataMap, Many, Model, Path, Share, Text, validate, validate_as
from gate.config.yaml_tree import Map, Plain, flattened, is_null, locate, typed
from gate.core.case import Case, CaseLimits, LoadShape, Turn
from gate.core.check import Check
from gate.core.errors import InputError, Problem, raise_any
from gate.core.limits import MAX_CASES
from gate.core.text import did_you_mean, fill

NESTABLE = ("turns", "mocks")
"""The lists of a case in which an item may itself be a list."""

_HINTS = dict.fromkeys(CHECKS, 'it is a check, so indent it under "expect"')
_BARE_TURN = BeforeValidator(lambda value: {"user": value} if isinstance(value, str) else value)
_Variables = Annotated[dict[str, Any], BeforeValidator(lambda value: typed(value, exact=True))]


def _as_lines(value: Any) -> Any:
    """If a rubric's `|` is left out, YAML reads its bullets as a list. This turns them back into text."""
    is_texts = isinstance(value, list) and all(isinstance(item, str) for item in value)
    return "\n".join(f"- {item}" for item in value) if is_texts else value


def _as_reason(value: Any) -> Any:
    word = value.casefold() if isinstance(value, Plain) else ""
    return None if word in ("false", "no", "off") else "no reason is given" if word in ("true", "yes", "on") else value


KnownFailure = Annotated[Text | None, BeforeValidator(_as_reason)]


class NativeTurn(Model):
    user: Text
    expect: Any = None
    metadata: DataMap = Field(default_factory=dict)
    human_delay_ms: Annotated[float, Field(ge=0)] = 0
    ordered: bool = Field(False, description="Event checks must match in the order written.")

    verbatim = frozenset({"user", "expect"})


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
    known_failure: KnownFailure = Field(None, description="Why the case fails for now. Its failing never blocks.")
    for_each: Many[dict[str, Any] | Text] | None = Field(None, description="Rows, or their file. Each makes a case.")
    watch: Globs | None = None
    variables: _Variables = Field(default_factory=dict)
    metadata: DataMap = Field(default_factory=dict)
    mocks: Many[MockRule] = Field(default_factory=list)
    mock_all: bool = False
    limits: NativeLimits | None = None
    threshold: Share | None = Field(None, description="The rubric score that a trial needs.")
    turns: Many[Annotated[NativeTurn, _BARE_TURN]] = Field(default_factory=list)
    script: Text | None = None
    expect: Any = None
    rubric: Annotated[Text | None, BeforeValidator(_as_lines)] = None
    criteria: Many[Text] | None = Field(None, min_length=1)
    load: NativeLoad | None = None

    verbatim = frozenset({"expect", "rubric", "criteria"})


def read(document: Any, source: Source) -> list[Case]:
    paths: list[Path] = [()]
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
    return [case for cases in read_each(paths, lambda path: _read_cases(document, path, source)) for case in cases]


def _read_cases(document: Any, path: Path, source: Source) -> list[Case]:
    """The case at `path`, or one for each row of its `for_each`."""
    node, line = reduce(getitem, path, document), locate(document, path)[0]
    if not isinstance(node, Map):
        raise source.refuse(document, path, "this must be a mapping", "write `key: value` lines indented under it")
    if path and is_null(node.get("name")):
        validate(NativeCase, _tidied(node), source.shown, hints=_HINTS)
        raise source.refuse(document, path, '"name" is missing', "name each case of a file that holds several")
    if "for_each" not in node:
        return [_read_case(_tidied(node), line, source)]
    from gate.cases.formats import for_each

    rows, depends_on = for_each.read_rows(node, source)
    template = node["name"] if isinstance(node.get("name"), str) and node["name"] else source.path.stem
    cases = []
    for row, name in zip(rows, for_each.names_for(template, rows), strict=True):
        variables = row.variables
        try:
            case = _read_case(_tidied(for_each.filled(node, row, variables)), line if depends_on else row.line, source)
        except InputError as error:
            where = f" (for the row at {row.file}:{row.line})"
            raise InputError(*(replace(it, cause=it.cause + where) for it in error.problems)) from error
        variables = case.variables | variables
        from_hook = for_each.unfilled(node, variables)
        cases.append(replace(case, name=name, variables=variables, depends_on=depends_on, from_hook=from_hook))
    return cases


def _tidied(case: Map) -> Map:
    """The case without its keys for anchors, and with its lists flattened."""
    tidy = Map(case.position)
    tidy.positions = case.positions
    for key, part in case.items():
        if not key.startswith("x-"):
            tidy[key] = flattened(part) if key in NESTABLE and isinstance(part, list) else part
    return tidy


def _read_case(document: Map, line: int, source: Source) -> Case:
    raw = validate(NativeCase, document, source.shown, hints=_HINTS)
    if not raw.turns and raw.script is None:
        raise source.refuse(document, (), "the case has no conversation", 'give it "turns" or a "script"')
    variables = raw.variables
    problems: list[Problem] = []

    def checks(owner: NativeCase | NativeTurn, *at: str | int) -> tuple[Check, ...]:
        if "expect" in owner.model_fields_set:
            with collecting(problems):
                return _read_checks(document, (*at, "expect"), owner.expect, source, variables)
        return ()

    listed = isinstance(document.get("turns"), list)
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
    whole_conversation_checks = checks(raw)
    rubric = None
    if raw.rubric is not None or raw.criteria is not None:
        from gate.cases.rubric import read_rubric

        with collecting(problems):
            rubric = read_rubric(fill(raw.rubric, variables), fill(raw.criteria, variables), document, (), source)
    raise_any(problems)
    return Case(
        name=(raw.name or source.path.stem).strip(),
        file=source.file,
        line=line,
        format="native",
        description=raw.description,
        tags=tuple(raw.tags),
        enabled=raw.enabled,
        critical=raw.critical,
        known_failure=(raw.known_failure or "").strip(),
        watch=None if raw.watch is None else tuple(raw.watch),
        variables=variables,
        metadata=fill(raw.metadata, variables),
        mocks=tuple(rule.to_mock().filled(variables) for rule in raw.mocks),
        mock_all=raw.mock_all,
        limits=CaseLimits(**raw.limits.model_dump()) if raw.limits else CaseLimits(),
        threshold=raw.threshold,
        turns=turns,
        script=fill(raw.script, variables),
        checks=whole_conversation_checks,
        rubric=rubric,
        load=LoadShape(raw.load.users, raw.load.requests) if raw.load else None,
    )


def _read_checks(document: Any, path: Path, block: Any, source: Source, variables: dict[str, Any]) -> tuple[Check, ...]:
    """`block` is the `expect` at `path`: a mapping of checks, or a list of mappings, which lets a kind repeat."""
    parts = [((*path, index), part) for index, part in enumerate(block)] if isinstance(block, list) else [(path, block)]
    if is_null(block) or not block:
        raise source.refuse(document, path, '"expect" is empty', "indent the checks under it, or remove it")
    places: list[tuple[Path, str, Any]] = []
    for at, part in parts:
        if not isinstance(part, dict):
            raise source.refuse(document, at, '"expect" must hold checks', "write, for instance, `contains: [text]`")
        places += [((*at, kind), kind, raw) for kind, raw in part.items()]
    return tuple(read_each(places, lambda place: _read_check(document, source, variables, *place)))


def _read_check(document: Any, source: Source, variables: dict[str, Any], path: Path, kind: str, raw: Any) -> Check:
    if kind not in CHECKS:
        misplaced = kind in ("user", "turns", "rubric", "criteria", "script", "expect", "mocks", "tags")
        remedy = "it is no check, so indent it less" if misplaced else did_you_mean(kind, CHECKS)
        raise source.refuse(document, path, f'unknown key "{kind}"', remedy)
    cls = check_class(kind)
    if raw == "" and is_null(raw) and not cls.value_optional:
        raise source.refuse(document, path, f'"{kind}" is empty', "give it a value, and quote one that starts with #")
    value = fill(validate_as(cls.shape, document, source.shown, path), variables, as_data=cls.fills_data)
    check = cls(value, locate(document, path)[0])
    if problem := check.problem():
        raise source.refuse(document, path, problem.cause, problem.remedy)
    return check
