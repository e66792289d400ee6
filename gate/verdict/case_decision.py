"""What became of one case: its outcome, and how that compares with main."""

from dataclasses import dataclass

from gate.core.run import Change
from gate.core.trial import Outcome
from gate.verdict.evidence import CASE, TrialSummary, majority, pass_rate
from gate.verdict.figures import all_on_draft, mean_score
from gate.verdict.track import Track


@dataclass(slots=True)
class CaseDecision:
    outcome: Outcome
    change: Change | None
    score: float | None
    baseline_score: float | None
    history: tuple[int, int] | None  # of main's earlier trials that the tests went by: passed, played
    undecided: bool  # errors kept it from being compared with main
    open_and_failing: bool  # its test was cut short; it usually passes on main, and has not on the draft


def decide_case(track: Track, repeat: int) -> CaseDecision:
    case, live = track.case, list(track.evidence.baseline.values())
    on_draft, on_main = all_on_draft(track, repeat), [*case.record, *track.history, *live]
    outcome, score = majority(on_draft), mean_score(on_draft)
    if case.known_failure and outcome is Outcome.ERROR and all(trial.broke for trial in on_draft):
        outcome = Outcome.FAILED  # a crash is one way of failing
    history = [trial.outcome is Outcome.PASSED for trial in track.history if trial.has_result]
    is_open = track.cut_short and not track.regressed
    return CaseDecision(
        outcome,
        _change(track, outcome, on_main),
        score,
        baseline_score=score if case.same_as_main else mean_score(live or on_main),
        history=(sum(history), len(history)) if history else None,
        undecided=track.undecided,
        open_and_failing=is_open and not pass_rate(on_draft, CASE) and majority(on_main) is Outcome.PASSED,
    )


def _change(track: Track, outcome: Outcome, on_main: list[TrialSummary]) -> Change | None:
    if track.case.known_failure and track.fixed:
        return Change.FIXED
    if track.case.new:
        return Change.NEW
    if track.regressed or track.looked_worse:
        return Change.REGRESSED if track.regressed else Change.UNCONFIRMED
    theirs = pass_rate(on_main, CASE)
    if theirs is None or outcome in (Outcome.ERROR, Outcome.SKIPPED):
        return None
    if outcome is Outcome.PASSED:
        return Change.FIXED if track.fixed else Change.UNCHANGED
    ours = pass_rate(track.evidence.draft.values(), CASE)
    fell = ours is not None and ours < theirs and majority(on_main) is Outcome.PASSED
    return Change.UNCONFIRMED if fell else Change.STILL_FAILING
