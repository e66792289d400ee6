"""Fills a case with the variables that a `before_trial` hook returned for one trial."""

from dataclasses import replace
from typing import Any

from gate.core.case import Case, Criterion, Rubric
from gate.core.errors import Problem
from gate.core.text import fill


def with_variables(case: Case, variables: dict[str, Any]) -> Case:
    if not variables:
        return case
    case = case.map_checks(lambda check: check.filled(variables))
    rubric = case.rubric and Rubric(
        tuple(Criterion(fill(criterion.text, variables), criterion.weight) for criterion in case.rubric.criteria),
        tuple(fill(text, variables) for text in case.rubric.critical_failures),
    )
    turns = (
        replace(turn, user=fill(turn.user, variables), metadata=fill(turn.metadata, variables, as_data=True))
        for turn in case.turns
    )
    return replace(
        case,
        variables=case.variables | variables,
        metadata=fill(case.metadata, variables, as_data=True),
        mocks=tuple(mock.filled(variables, as_data=True) for mock in case.mocks),
        turns=tuple(turns),
        script=fill(case.script, variables),
        rubric=rubric,
    )


def unfilled_problem(case: Case) -> Problem | None:
    """The first check that cannot be run with the variables that the case has."""
    for _, check in case.all_checks():
        if check.unfilled:
            cause = f"{check.unfilled[0]} must be a number, and no variable has that name"
            return Problem(cause, "set it under `variables`, or return it from `hooks.before_trial`", line=check.line)
        if problem := check.problem():
            return replace(problem, line=check.line)
    return None
