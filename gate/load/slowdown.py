"""Tells a slowdown from noise.

Requests under load queue behind each other, so a thousand of them are not a thousand pieces of evidence. A round on
both sides is one piece. The order of the sides is drawn at random, so a draft that is no slower loses a round at most
half of the time, however the machine drifts; losing `n` in a row has a chance of at most 2^-n (the sign test).
"""

import math
import statistics
from dataclasses import dataclass

from gate.core.load import LoadTest, Slowdown

PERCENTILES = ("p50", "p95")


@dataclass(frozen=True, slots=True)
class Margin:
    share: float
    floor_ms: float
    rounds: int  # how many rounds confirm a slowdown, after the test that first showed it


def rounds_needed(false_block_rate: float, tests: int) -> int:
    return math.ceil(math.log2(len(PERCENTILES) * tests / false_block_rate))


def slowdowns(pairs: list[tuple[LoadTest, LoadTest]], margin: Margin) -> list[Slowdown]:
    """Each pair is the baseline and the draft, both with answers."""
    return [
        weigh(name, [(getattr(old.latency_ms, name), getattr(new.latency_ms, name)) for old, new in pairs], margin)
        for name in PERCENTILES
    ]


def weigh(percentile: str, rounds: list[tuple[float, float]], margin: Margin) -> Slowdown:
    def change(played: list[tuple[float, float]]) -> float:
        return statistics.median(new / max(old, 0.01) - 1 for old, new in played)

    def beyond(played: list[tuple[float, float]]) -> bool:
        return change(played) > margin.share and statistics.median(new - old for old, new in played) > margin.floor_ms

    if not beyond(rounds[:1]):
        rounds, state = rounds[:1], "within_margin"
    elif any(new <= old for old, new in rounds):
        state = "unconfirmed"
    elif len(rounds) <= margin.rounds:
        state = "open"
    else:
        state = "confirmed" if beyond(rounds) else "unconfirmed"
    return Slowdown(percentile=percentile, rounds=rounds, change=round(change(rounds), 4), state=state)
