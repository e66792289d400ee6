"""Sums up main's history, case by case, for `gate history show`."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean

from gate.core.case import Case
from gate.runner.history_main import Main
from gate.store.history_entry import CaseHistory


@dataclass(frozen=True, slots=True)
class CaseFigures:
    id: str
    name: str
    passed: int
    trials: int
    pass_rate: float
    score: float | None  # this and the next two are means
    cost: float | None
    latency_ms: float | None
    recordings: int
    commit: str | None  # of the latest trial; None for a deployment
    played: str  # when the latest trial began
    current: bool  # it reaches the checked-out commit


def worst_first(main: Main) -> list[CaseFigures]:
    """The cases that have a history."""
    found = [
        _figures(case, stored, is_current=main.history.is_current(case.id))
        for case in main.cases
        if (known := main.history.cases.get(case.id)) and (stored := known.stored) and stored.outcomes
    ]
    return sorted(found, key=lambda case: (case.pass_rate, case.score or 0, case.id))


def _figures(case: Case, stored: CaseHistory, *, is_current: bool) -> CaseFigures:
    trials, latest = [outcome.trial for outcome in stored.outcomes], stored.outcomes[-1]
    passed = sum(outcome.passed for outcome in stored.outcomes)
    return CaseFigures(
        id=case.id,
        name=case.name,
        passed=passed,
        trials=len(trials),
        pass_rate=passed / len(trials),
        score=_mean(trial.score for trial in trials),
        cost=_mean(trial.cost for trial in trials),
        latency_ms=_mean(trial.latency_ms for trial in trials),
        recordings=len(stored.recordings),
        commit=latest.main.commit,
        played=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(latest.played)),
        current=is_current,
    )


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return round(fmean(known), 9) if known else None
