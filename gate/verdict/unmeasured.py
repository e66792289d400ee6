"""Tells when main passes nothing, as with an expired key. No regression could show then, so the run has no verdict."""

from collections.abc import Sequence
from dataclasses import dataclass

from gate.core.trial import Outcome, Side
from gate.verdict.evidence import Rules, majority
from gate.verdict.figures import all_on_draft
from gate.verdict.first_look import forget_history_if_main_was_fixed
from gate.verdict.track import Stages, Steps, Track

FEWEST_CASES = 5
TRIES = 3


@dataclass(frozen=True, slots=True)
class MainPassesNothing:
    tracks: Sequence[Track]
    draft_passes_some: bool


def main_passes_nothing(tracks: Sequence[Track], rules: Rules) -> MainPassesNothing | None:
    """Only cases that ask for something count, since an apology passes one that merely forbids a word.

    New and edited cases do not count, because main was not written for them.
    """
    asking = [
        track
        for track in tracks
        if (case := track.case).asks and (case.live or case.record) and not (case.new or case.edited)
    ]
    if len(asking) < FEWEST_CASES or rules.main_may_pass_nothing:
        return None
    on_draft, on_main = set(), set()
    for track in asking:
        on_draft.add(outcome := majority(all_on_draft(track, rules.repeat)))
        on_main |= {trial.outcome for trial in track.case.record or track.evidence.baseline.values()}
        # A pass in the history says nothing of today's keys, unless the draft bears it out.
        on_main |= {trial.outcome for trial in track.history} & {Outcome.FAILED, outcome}
    if Outcome.PASSED in on_main or Outcome.FAILED not in on_main & on_draft:
        return None
    return MainPassesNothing(asking, Outcome.PASSED in on_draft)


def let_main_try_again(tracks: Sequence[Track], rules: Rules) -> Stages:
    """While main has passed nothing, it plays one more round, up to TRIES."""
    for tries in range(1, TRIES + 1):
        if not (found := main_passes_nothing(tracks, rules)):
            return
        playing = [track for track in found.tracks if track.case.live and not track.case.same_as_main]
        if not (yield {track.case.id: _try_up_to(track, tries) for track in playing}):
            return


def _try_up_to(track: Track, tries: int) -> Steps:
    yield from track.play(Side.BASELINE, tries - len(track.main))
    forget_history_if_main_was_fixed(track)
