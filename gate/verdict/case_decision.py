"""What became of one case: its outcome, and how that compares with main."""

from dataclasses import dataclass

from gate.core.run import Change
from gate.core.trial import Outcome
from gate.verdict.evidence import CASE, TrialSummary, majority, pass_rate
from gate.verdict.figures import draft_outcome
from gate.verdict.track import Track


@dataclass(slots=True)
class CaseDecision:
    outcome: Outcome
    change: Change | None = None
    undecided: bool = False  # errors kept it from being compared with main
    open_and_failing: bool = False  # its test was cut short; it usually passes on main, and has not on the draft
    history: tuple[TrialSummary, ...] = ()  # of main, where the tests went by it


def decide_case(track: Track, repeat: int) -> CaseDecision:
    case, evidence = track.case, track.evidence
    outcome = draft_outcome(case, evidence, repeat)
    on_main = [*case.record, *track.history, *evidence.baseline.values()]
    never_passed = outcome is not Outcome.PASSED and not pass_rate(evidence.draft.values(), CASE)
    is_open = track.cut_short and not track.regressed
    failing = is_open and never_passed and majority(on_main) is Outcome.PASSED
    return CaseDecision(outcome, _change(track, outcome, on_main), track.undecided, failing, track.history)


def _change(track: Track, outcome: Outcome, on_main: list[TrialSummary]) -> Change | None:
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
