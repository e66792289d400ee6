"""The trials that every case gets, whatever the limits."""

from gate.core.trial import Outcome, Purpose, Side
from gate.verdict.evidence import CASE, Rules, pass_rate
from gate.verdict.track import Steps, Track


def first_look(track: Track, rules: Rules) -> Steps:
    """The draft plays. So does main, unless its history or its trials for a recording stand in."""
    case = track.case
    yield from track.play(Side.BASELINE, case.played_to_record, Purpose.FIRST)
    if not case.same_as_main:
        if case.live and not case.played_to_record and not case.history_stands_in(rules.repeat):
            yield from track.play_pairs(rules.repeat, Purpose.FIRST)
        else:
            yield from track.play(Side.DRAFT, rules.repeat, Purpose.FIRST)
    if not case.history_is_current:
        forget_history_if_main_was_fixed(track)


def forget_history_if_main_was_fixed(track: Track) -> None:
    """A history of failures would hide a change that undoes the fix."""
    if not (track.history and any(trial.outcome is Outcome.PASSED for trial in track.main)):
        return
    if (pass_rate(track.history, CASE) or 0) < 0.5:
        track.forget_history()
