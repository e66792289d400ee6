"""How likely a fall looks, given all that is known, history included. Odds choose what to play, and never block."""

import math
from functools import lru_cache
from typing import NamedTuple

PRIOR_TRIALS = 1.5  # before its own trials, a case's pass rate is taken to be the suite's, with this weight


class Counts(NamedTuple):
    main_passes: int
    main_failures: int
    draft_passes: int
    draft_failures: int


class Fall(NamedTuple):
    """Of one case's pass rate."""

    high: float
    low: float

    def __str__(self) -> str:
        return f"a case falling from {self.high:.0%} to {self.low:.0%}"


def _log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)


def _log_chance(rate: float, passes: int, failures: int) -> float:
    return passes * math.log(rate) + failures * math.log1p(-rate)


@lru_cache(65536)
def odds_of_fall(counts: Counts, fall: Fall) -> float:
    """The odds of that fall, against both sides having one and the same unknown pass rate."""
    fell = _log_chance(fall.high, *counts[:2]) + _log_chance(fall.low, *counts[2:])
    passes, failures = counts.main_passes + counts.draft_passes, counts.main_failures + counts.draft_failures
    alike = _log_beta(0.5 + passes, 0.5 + failures) - _log_beta(0.5, 0.5)
    return math.exp(min(700, fell - alike))


@lru_cache(65536)
def log_odds_of_loss(counts: Counts, suite_rate: float, kept: float) -> float:
    """The log of the odds that the draft keeps only that share of a case's passes, against keeping them all.

    A failure of the draft is either one that main would have had too, or a lost pass. The sum is over how many were
    lost, with main's unknown rate integrated out under a Beta prior.
    """
    failures = counts.draft_failures
    a = PRIOR_TRIALS * suite_rate + counts.main_passes + counts.draft_passes
    b = PRIOR_TRIALS * (1 - suite_rate) + counts.main_failures + failures
    terms = [
        math.log(math.comb(failures, lost)) + lost * math.log1p(-kept) + _log_beta(a + lost, b - lost)
        for lost in range(failures + 1)
    ]
    largest = max(terms)
    summed = largest + math.log(sum(math.exp(term - largest) for term in terms))
    return counts.draft_passes * math.log(kept) + summed - _log_beta(a, b)
