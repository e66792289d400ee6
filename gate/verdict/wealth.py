"""Bets that the draft is worse, settled on live pairs of trials. They alone can prove it.

A bet starts with a stake of 1, and each pair multiplies it by 1 plus an odd function of the pair's difference. If a
pair is no likelier to be worse than better, the wealth is a supermartingale. By Ville's inequality it then reaches
1 / alpha with a chance of at most alpha, whichever pairs we choose to play and whenever we stop.
"""

import math
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

# Each bet is: the share of the stake at risk, and its weight.
_BETS = ((0.3, 0.2), (0.55, 0.4), (0.9, 0.4))
# Each bet is: the share of the stake at risk, the difference at which all of that share is risked, and its weight.
_GRADED_BETS = ((0.3, 0.05, 0.2), (0.55, 0.05, 0.4), (0.9, 0.05, 0.2), (0.6, 1.0, 0.2))
_LARGEST_LOG = 700  # a float holds no more


@lru_cache(4096)
def wealth(worse: int, better: int) -> float:
    """After that many pairs in which the draft did worse than main, and better."""
    return sum(
        weight * math.exp(min(_LARGEST_LOG, worse * math.log1p(share) + better * math.log1p(-share)))
        for share, weight in _BETS
    )


def graded_wealth(differences: Iterable[float]) -> float:
    """After pairs that differ by these amounts, from -1 to 1. Above 0 means that the draft did worse."""
    moves = Counter(differences).items()
    total = 0.0
    for share, scale, weight in _GRADED_BETS:
        log = sum(pairs * math.log1p(share * max(-1.0, min(1.0, value / scale))) for value, pairs in moves)
        total += weight * math.exp(min(_LARGEST_LOG, log))
    return total
