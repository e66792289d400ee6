"""Compares two stored runs, case by case. The result is only shown: a single trial of each is no proof."""

from dataclasses import dataclass, field
from statistics import fmean

from gate.core.run import CaseResult, Comparison, Run
from gate.core.trial import Outcome

KINDS = ("regressed", "fixed", "not_comparable", "score_changed", "still_failing", "added", "removed")
_NOTICEABLE = 0.05


@dataclass(frozen=True, slots=True)
class CaseState:
    outcome: Outcome
    score: float | None


@dataclass(frozen=True, slots=True)
class CaseChange:
    id: str
    before: CaseState | None
    after: CaseState | None
    why: str


@dataclass(slots=True)
class Difference:
    """The scores are means over the cases that both runs scored."""

    moves: dict[str, list[CaseChange]] = field(default_factory=lambda: {kind: [] for kind in KINDS})
    unchanged: int = 0
    common: int = 0
    score_before: float | None = None
    score_after: float | None = None


def difference(before: Run, after: Run) -> Difference:
    old, new = ({case.id: case for case in run.cases} for run in (before, after))
    found = Difference()
    for case_id in new | old:
        was, now = old.get(case_id), new.get(case_id)
        if kind := _kind(was, now):
            found.moves[kind].append(CaseChange(case_id, _state(was), _state(now), now.why if now else ""))
        else:
            found.unchanged += 1
    if pairs := common_scores(before, after):
        found.common = len(pairs)
        found.score_before, found.score_after = (fmean(scores) for scores in zip(*pairs, strict=True))
    return found


def since(previous: Run, run: Run) -> Comparison:
    """The short form that run.json keeps: the ids of the cases that regressed and of those that were fixed."""
    moves = difference(previous, run).moves
    return Comparison(previous.id, [move.id for move in moves["regressed"]], [move.id for move in moves["fixed"]])


def common_scores(before: Run, after: Run) -> list[tuple[float, float]]:
    old = {case.id: case.score for case in before.cases if case.score is not None}
    return [(old[case.id], case.score) for case in after.cases if case.score is not None and case.id in old]


def _state(case: CaseResult | None) -> CaseState | None:
    return CaseState(case.outcome, case.score) if case else None


def _kind(was: CaseResult | None, now: CaseResult | None) -> str | None:
    if was is None or now is None:
        return "added" if now else "removed"
    if not {was.outcome, now.outcome} <= {Outcome.PASSED, Outcome.FAILED}:
        return "not_comparable"
    if was.outcome is not now.outcome:
        return "regressed" if now.outcome is Outcome.FAILED else "fixed"
    if now.outcome is Outcome.FAILED:
        return "still_failing"
    return "score_changed" if abs((now.score or 0) - (was.score or 0)) >= _NOTICEABLE - 1e-9 else None
