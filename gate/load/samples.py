"""Keeps a few numbers for each request, and turns them into figures."""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from gate.core.errors import Fault, FaultKind
from gate.core.load import LatencyStats, LoadTest, RequestStats, TimeSlice, TurnStats
from gate.core.percentile import percentile

_MOST_SLICES = 60
_CURVE = (*range(0, 100, 2), 95, 97, 99, 99.5, 100)


def spread(times: Iterable[float]) -> LatencyStats:
    ordered = sorted(times)
    if not ordered:
        return LatencyStats()
    p50, p95, p99, most = (round(percentile(ordered, percent), 2) for percent in (50, 95, 99, 100))
    return LatencyStats(p50, p95, p99, round(math.fsum(ordered) / len(ordered), 2), most, len(ordered))


@dataclass(slots=True)
class TurnSamples:
    latencies: "array[float]" = field(default_factory=lambda: array("d"))
    ends: "array[float]" = field(default_factory=lambda: array("d"))  # seconds into the test, one for each latency
    first_tokens: "array[float]" = field(default_factory=lambda: array("d"))
    errors: Counter[str] = field(default_factory=Counter)
    requests: int = 0


class Samples:
    def __init__(self) -> None:
        self.turns: defaultdict[int, TurnSamples] = defaultdict(TurnSamples)
        self.answer_ends = array("d")
        self.error_ends = array("d")
        self.examples: dict[str, str] = {}

    def answered(self, turn: int, end: float, latency_ms: float, first_token_ms: float | None) -> None:
        samples = self._timed(turn, end, latency_ms)
        samples.requests += 1
        self.answer_ends.append(end)
        if first_token_ms is not None:
            samples.first_tokens.append(first_token_ms)

    def failed(self, turn: int, end: float, waited_ms: float, fault: Fault) -> None:
        # A timeout counts with the time waited. A quick refusal has no latency, as it would make the agent look fast.
        samples = self._timed(turn, end, waited_ms) if fault.kind is FaultKind.TIMEOUT else self.turns[turn]
        samples.requests += 1
        samples.errors[str(fault.kind)] += 1
        self.error_ends.append(end)
        self.examples.setdefault(str(fault.kind), fault.message)

    def _timed(self, turn: int, end: float, latency_ms: float) -> TurnSamples:
        samples = self.turns[turn]
        samples.latencies.append(latency_ms)
        samples.ends.append(end)
        return samples

    def describe(self, test: LoadTest) -> None:
        """Fill in all of `test` that follows from the samples and its `seconds`."""
        total(test, self.turns.values(), test.seconds)
        test.error_examples = self.examples
        test.turns = [TurnStats(turn=index + 1) for index in sorted(self.turns)]
        for figures in test.turns:
            total(figures, [self.turns[figures.turn - 1]], test.seconds)
        if ordered := sorted(time for samples in self.turns.values() for time in samples.latencies):
            test.percentiles = [(percent, round(percentile(ordered, percent), 2)) for percent in sorted(_CURVE)]
        if test.requests:
            test.timeline = self._timeline(test)

    def _timeline(self, test: LoadTest) -> list[TimeSlice]:
        slices = max(1, min(_MOST_SLICES, test.requests // 10))
        if not test.workload.rate:  # answers come in waves, so a slice is at least one latency wide
            slices = max(1, min(slices, int(test.seconds * 1000 / (test.latency_ms.p50 or 1))))
        width = test.seconds / slices

        def place(end: float) -> int:
            return min(slices - 1, int(end / width))

        answers, errors = Counter(map(place, self.answer_ends)), Counter(map(place, self.error_ends))
        times: list[list[float]] = [[] for _ in range(slices)]
        for samples in self.turns.values():
            for end, latency in zip(samples.ends, samples.latencies, strict=True):
                times[place(end)].append(latency)
        return [
            TimeSlice(
                round((at + 1) * width, 3), round(answers[at] / width, 2), round(errors[at] / width, 2), s.p50, s.p95
            )
            for at, s in enumerate(map(spread, times))
        ]


def total(figures: RequestStats, turns: Iterable[TurnSamples], seconds: float) -> None:
    """Fill in `figures` from all of `turns`."""
    turns = list(turns)
    errors = sum((samples.errors for samples in turns), Counter[str]())
    figures.requests, figures.errors = sum(samples.requests for samples in turns), errors.total()
    figures.errors_by_kind = dict(errors.most_common())
    figures.per_second = round(figures.answered / seconds, 3) if seconds else 0.0
    figures.latency_ms = spread(time for samples in turns for time in samples.latencies)
    first_tokens = spread(time for samples in turns for time in samples.first_tokens)
    figures.first_token_ms = first_tokens if first_tokens.count else None
