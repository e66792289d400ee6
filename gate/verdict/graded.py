"""What the tests of scores, cost and latency share: whether to play more pairs, and of which cases."""

import math
from collections.abc import Sequence

from gate.verdict.track import Steps, Track, prefer_uncritical

MAX_ROUNDS = 8
FEWEST_PAIRS = 4  # in a round


def leans_worse(differences: Sequence[float], cases: int, extra_rounds: int) -> bool:
    """Whether another round is worth its cost. This affects only the spending, not the bound on false blocks."""
    signs = [math.copysign(1, value) for value in differences if value]
    lead = sum(signs)
    needed = min(0.5 + 0.5 * extra_rounds, 2.0 if cases >= 10 else 1.5)
    return lead >= min(3, math.ceil(cases / 2)) and lead >= needed * math.sqrt(len(signs))


def unpaired(tracks: Sequence[Track]) -> list[Track]:
    """The cases that would need a pair for the size of a change to rest on live pairs alone."""
    return [track for track in prefer_uncritical(list(tracks)) if not track.pairs and track.on_draft.results]


def next_round(tracks: Sequence[Track], worse: Sequence[Track]) -> dict[str, Steps]:
    """A pair of each case that has had none, or else pairs of those that look `worse`. Empty if errors stop them."""
    if first := unpaired(tracks):
        return {track.case.id: track.play_pairs() for track in first}
    chosen = prefer_uncritical([track for track in worse if not track.is_stuck()])
    return {track.case.id: track.play_pairs(math.ceil(FEWEST_PAIRS / len(chosen))) for track in chosen}
