"""The parts of a case that a sheet's usual columns cannot hold, as JSON in the column `gate` and inside `turns`."""

import math
from dataclasses import asdict, replace
from typing import Annotated, Any

from pydantic import Field, model_validator

from gate.cases.formats.case_limits import NativeLimits
from gate.checks.table import CHECKS, check_class
from gate.config.settings import Globs, MockRule
from gate.config.validation import DataMap, Model, Share, Text, validate, validate_as
from gate.core.case import Case, CaseLimits, Criterion, Mock, Rubric, Turn
from gate.core.check import Check
from gate.core.errors import prefixing, refuse
from gate.core.text import did_you_mean, one_line


class _Criterion(Model):
    text: Text
    weight: Annotated[float, Field(ge=0)]


class _Rubric(Model):
    criteria: list[_Criterion] = Field(default_factory=list)
    critical_failures: list[Text] = Field(default_factory=list)

    @model_validator(mode="after")
    def _adds_up(self) -> "_Rubric":
        if not self.criteria and not self.critical_failures:
            raise ValueError("the rubric is empty; remove it")
        if self.criteria and not math.isclose(sum(item.weight for item in self.criteria), 1, abs_tol=1e-6):
            raise ValueError("the weights of the rubric do not add up to 1; correct them")
        return self


class _TurnExtras(Model):
    checks: list[DataMap] = Field(default_factory=list)
    metadata: DataMap = Field(default_factory=dict)
    ordered: bool = False


class _Extras(Model):
    name: Text | None = None
    description: str = ""
    tags: list[Text] | None = None
    known_failure: str = ""
    watch: Globs | None = None
    variables: DataMap = Field(default_factory=dict)
    metadata: DataMap = Field(default_factory=dict)
    mocks: list[MockRule] = Field(default_factory=list)
    mock_all: bool = False
    limits: NativeLimits | None = None
    threshold: Share | None = None
    script: Text | None = None
    checks: list[DataMap] = Field(default_factory=list)
    rubric: _Rubric | None = None
    setup: DataMap = Field(default_factory=dict)


PARTS = tuple(_Extras.model_fields)


def dump(owner: Case | Turn, part: str) -> Any:
    """One part of a case or a turn, as JSON-like data."""
    value = getattr(owner, part)
    if part == "checks":
        return [{check.kind: check.value} for check in value]
    if part == "mocks":
        return [{"tool": mock.tool, "when": mock.when} | _answers(mock) for mock in value]
    return asdict(value) if part in ("limits", "rubric") else value


def _answers(mock: Mock) -> dict[str, Any]:
    answers = [{"returns": it.returns} if it.error is None else {"error": it.error} for it in (mock, *mock.later)]
    return {"sequence": answers} if mock.later else answers[0]


def apply_to_case(case: Case, data: Any) -> Case:
    with prefixing('in "gate": '):
        given = validate(_Extras, data, "")
    parts: dict[str, Any] = {name: getattr(given, name) for name in given.model_fields_set}
    parts |= {name: tuple(parts[name]) for name in ("tags", "watch") if name in parts}
    parts["mocks"] = tuple(rule.to_mock() for rule in given.mocks)
    parts["checks"] = _checks(given.checks, case.line)
    if given.limits:
        parts["limits"] = CaseLimits(**given.limits.model_dump())
    if rubric := given.rubric:
        criteria = tuple(Criterion(item.text, item.weight) for item in rubric.criteria)
        parts["rubric"] = Rubric(criteria, tuple(rubric.critical_failures))
    return replace(case, **parts)


def apply_to_turn(turn: Turn, data: Any, line: int) -> Turn:
    with prefixing('in "turns": '):
        given = validate(_TurnExtras, data, "")
    checks = turn.checks + _checks(given.checks, line)
    return replace(turn, checks=checks, metadata=given.metadata, ordered=given.ordered)


def _checks(blocks: list[dict[str, Any]], line: int) -> tuple[Check, ...]:
    checks = []
    for block in blocks:
        for kind in block:
            if kind not in CHECKS:
                raise refuse(f'unknown check "{one_line(kind, 60)}"', did_you_mean(kind[:60], CHECKS))
            cls = check_class(kind)
            check = cls(validate_as(cls.shape, block, "", [kind]), line)
            if problem := check.problem():
                raise refuse(problem.cause, problem.remedy)
            checks.append(check)
    return tuple(checks)
