"""What a run without a proof has ruled out, and what it could have missed."""

from collections.abc import Sequence

from gate.core.run import Assurance
from gate.core.text import count
from gate.core.trial import Outcome
from gate.verdict.looks import BREAK, DEEP_FALL, SHALLOW_FALL
from gate.verdict.odds import Fall, odds_of_fall
from gate.verdict.track import Track

FALLS = (BREAK, DEEP_FALL, SHALLOW_FALL)
RULED_OUT_BELOW = 0.1
SUITE_LOSS = "the suite losing a fifth of its passes"


def assurance(played: Sequence[Track], same_as_main: Sequence[Track], suite_odds: float) -> Assurance:
    """Of the falls of one case, it names the shallowest that is ruled out, and the deepest that is not."""
    found = Assurance(history=_history([*played, *same_as_main]))
    for fall in FALLS:
        odds = [odds_of_fall(track.counts(), fall) for track in played]
        if max(odds + [_odds_after_replays(track, fall) for track in same_as_main]) >= RULED_OUT_BELOW:
            found.could_have_missed.append(str(fall))
            break
        found.ruled_out = [str(fall)]
    (found.ruled_out if suite_odds < RULED_OUT_BELOW else found.could_have_missed).append(SUITE_LOSS)
    return found


def _odds_after_replays(track: Track, fall: Fall) -> float:
    """A draft that has fallen so far can follow a passing conversation of main's only `low / high` of the time."""
    followed = sum(trial.outcome is Outcome.PASSED for trial in track.evidence.replays.values())
    return min(1.0, odds_of_fall(track.counts(), fall)) * (fall.low / fall.high) ** followed


def _history(tracks: Sequence[Track]) -> str | None:
    if not (sizes := [len(track.history) for track in tracks if track.history]):
        return None
    fewest = f"{min(sizes)} to " if min(sizes) < max(sizes) else ""
    return f"main's last {fewest}{count(max(sizes), 'trial')} of each case"
