"""Whether a new or edited case fails. This is a demand of the user's, and lies outside the bound on false blocks."""

from gate.core.trial import Outcome, Purpose, Side
from gate.verdict.evidence import COMPLETES, TrialSummary, majority
from gate.verdict.track import PlannedTrial, Steps, Track

FAILURES_LEAD_BY = 3
MAX_TRIALS = 15
OLD_VERSION_TRIALS = 3


def settle_new_case(track: Track) -> Steps:
    """After a failure it is played until passes lead, or until failures lead by three. Sets `fails_as_new`."""
    while True:
        passes, failures = track.counts()[2:]
        if not failures or passes > failures:
            track.fails_as_new = False
            return
        if failures - passes >= FAILURES_LEAD_BY:
            break
        if len(track.draft) >= MAX_TRIALS:
            track.fails_as_new = False
            return
        track.fails_as_new = None if failures > passes else False
        if track.is_stuck():
            return
        needed = min(FAILURES_LEAD_BY - (failures - passes), failures - passes + 1, MAX_TRIALS - len(track.draft))
        yield from track.play(Side.DRAFT, needed)
    track.fails_as_new = None
    if track.case.has_old_version:
        yield from _play_old_version(track)
    track.failed_before_edit = _old_version_fails(track)
    track.fails_as_new = not track.failed_before_edit


def _old_version_fails(track: Track) -> bool:
    """Whether main fails the case as it was before the edit, so that the edit is not to blame."""
    trials = [*track.case.old_record, *track.evidence.old_version.values()]
    crashed = TrialSummary(Outcome.FAILED)
    return majority(crashed if trial.holds(COMPLETES) is False else trial for trial in trials) is Outcome.FAILED


def _play_old_version(track: Track) -> Steps:
    """Best of three, on main."""
    played = track.evidence.old_version
    for index in range(OLD_VERSION_TRIALS):
        if index == 2 and played[0].outcome is played[1].outcome:
            return
        if index not in played:
            yield [[PlannedTrial(track.case.id, Side.BASELINE, index, Purpose.OLD_VERSION)]]
