"""Cases that are marked as known to fail. They are in no test and no floor, and are played to see if they are fixed."""

from gate.core.trial import Outcome, Side
from gate.verdict.case_test import PASSES_TO_BE_FIXED
from gate.verdict.evidence import Rules
from gate.verdict.figures import all_on_draft
from gate.verdict.first_look import first_look
from gate.verdict.track import Steps, Track


def try_known_failure(track: Track, rules: Rules) -> Steps:
    """It is fixed if it passes four times running. Where it is the same as main, main's trials say whether it does."""
    yield from first_look(track, rules)
    while not track.case.same_as_main and len(track.draft) < PASSES_TO_BE_FIXED and _only_passes(track, rules):
        yield from track.play(Side.DRAFT)
    track.fixed = _only_passes(track, rules)


def _only_passes(track: Track, rules: Rules) -> bool:
    trials = all_on_draft(track, rules.repeat) if track.case.same_as_main else track.draft
    return {trial.outcome for trial in trials} == {Outcome.PASSED}
