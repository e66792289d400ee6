"""Phrases that more than one report uses."""

import math
import shlex
from collections.abc import Iterable
from statistics import fmean

from gate.core import rounding
from gate.core.run import CaseResult, Change, Difference, Run, Totals, Verdict, Weakening
from gate.core.spend import describe_cost, dollars
from gate.core.trial import Outcome, Side

VERDICTS = {Verdict.PASS: "Passed", Verdict.BLOCK: "Blocked", Verdict.ERROR: "Could not tell"}
SAME_AS_MAIN = "same as main"
KNOWN_FAILURE = "known failure"
ALSO_ON_MAIN = "fails on main too"


def label(case: CaseResult) -> str:
    """The few words that say what became of a case."""
    if case.known_failure and case.outcome in (Outcome.PASSED, Outcome.FAILED):
        return "fixed" if case.change is Change.FIXED else KNOWN_FAILURE
    if case.same_as_main:
        return SAME_AS_MAIN if case.outcome is Outcome.PASSED else f"{case.outcome}, {SAME_AS_MAIN}"
    if case.change in (Change.REGRESSED, Change.FIXED):
        return str(case.change)
    if case.outcome in (Outcome.ERROR, Outcome.SKIPPED):
        return str(case.outcome)
    if case.change is Change.UNCONFIRMED:
        return "unconfirmed"
    if case.change is Change.NEW:
        return "new" if case.outcome is Outcome.PASSED else "new, failed"
    if case.change is Change.STILL_FAILING:
        return "still failing"
    return "flaky" if case.flaky and case.outcome is Outcome.PASSED else str(case.outcome)


def tally(case: CaseResult, side: Side) -> str:
    """Trials passed of trials played on one side. It says so where those are not live trials of this run."""
    if side is Side.DRAFT and case.same_as_main:
        return "replayed"
    from_history = side is Side.BASELINE and case.history and not case.baseline
    return case.tally(side) + (" in history" if from_history else "")


def tallies(case: CaseResult, order: Iterable[Side] = Side) -> str:
    """Such as "draft 0/6, main 6/6". A side that has no trials is left out."""
    names = {Side.DRAFT: "draft", Side.BASELINE: "main"}
    return ", ".join(f"{names[side]} {text}" for side in order if (text := tally(case, side)))


def counts(*pairs: tuple[int, str]) -> str:
    """Such as "2 failed, 1 in error". A count of zero is left out."""
    return ", ".join(f"{number:,} {word}" for number, word in pairs if number)


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s"


def cost(run: Run) -> str | None:
    """The run's cost as text, or None if no model usage was reported."""
    if run.cost is not None:
        return dollars(run.cost)
    return describe_cost(run.usage) if run.usage.calls else None


def scores(totals: Totals) -> tuple[str, str]:
    """The draft's score and main's, with the same digits. One that is unknown is empty."""
    both, places = (totals.score, totals.baseline_score), _score_places(totals)
    draft, main = ("" if score is None else rounding.number(score, places=places) for score in both)
    return draft, main


def _score_places(totals: Totals) -> int:
    return rounding.score_places([totals.score, totals.baseline_score], totals.min_score)


def score_basis(run: Run) -> str:
    """Words to follow the run's score, where the cases' own scores do not average to it since some played again."""
    of_cases = [case.score for case in run.cases if case.score is not None]
    if run.totals.score is None or not of_cases or math.isclose(fmean(of_cases), run.totals.score, abs_tol=1e-9):
        return ""
    return " on the first try" if run.repeat == 1 else f" on the first {run.repeat:,} tries"


def unsteady_passes(run: Run) -> str:
    """Words to follow the number of cases that passed, where some of them also had trials that failed."""
    number = sum(case.outcome is Outcome.PASSED and _sometimes_fails(case) for case in run.cases)
    return f" ({number:,} not every time)" if number else ""


def _sometimes_fails(case: CaseResult) -> bool:
    """A case that is the same as main has main's score, and so main's failures."""
    in_history = case.history is not None and case.history[0] < case.history[1]
    on_main = in_history or any(trial.outcome is Outcome.FAILED for trial in case.baseline)
    return case.flaky or (case.same_as_main and on_main)


def score_change(run: Run) -> str | None:
    totals = run.totals
    if totals.score_change is None:
        return None
    places, interval = _score_places(totals), totals.score_change_interval
    text = rounding.change(totals.score_change, places=places)
    if not math.isclose((totals.score or 0) - (totals.baseline_score or 0), totals.score_change, abs_tol=1e-9):
        text += " in the cases that both sides played"
    if interval and any(interval):
        text += f" (95% interval {' to '.join(rounding.change(end, places=places) for end in interval)})"
    return text


def pass_k(run: Run) -> str | None:
    chances = run.totals.pass_k
    shown = [k for k in chances if k <= 4 or k == max(chances)]
    return ", ".join(f"pass^{k} {rounding.score(chances[k])}" for k in shown) or None


def difference_title(difference: Difference) -> str:
    return "First difference" + ("" if difference.turn is None else f", in turn {difference.turn + 1}")


def shared_differences(cases: Iterable[CaseResult]) -> list[tuple[Difference, list[CaseResult]]]:
    """Each first difference once, with its cases. Causes come before their effects, and common ones before rare."""
    groups: dict[str, tuple[Difference, list[CaseResult]]] = {}
    for case in cases:
        if difference := case.first_difference:
            groups.setdefault(difference.detail, (difference, []))[1].append(case)
    return sorted(groups.values(), key=lambda group: (not group[0].kind.is_cause, -len(group[1])))


def replay(run: Run, case: CaseResult) -> str:
    return shlex.join([*run.replay, *(["--"] if case.id.startswith("-") else []), case.id])


def old_version(weakening: Weakening) -> str | None:
    """What the base commit's version of a weakened case did against the draft."""
    if weakening.old_outcome in (Outcome.PASSED, Outcome.FAILED):
        return f"its old version would have {weakening.old_outcome}"
    return "its old version could not be told" if weakening.old_outcome else None
