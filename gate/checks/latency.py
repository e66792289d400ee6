"""The check on how long the agent took to reply."""

from typing import Self

from gate.config.validation import Positive
from gate.core import rounding
from gate.core.check import Check, Scope
from gate.core.trial import CheckResult


class MaxLatency(Check):
    kind = "max_latency_ms"
    only_forbids = True
    shape = Positive
    value: float

    def run(self, scope: Scope) -> CheckResult:
        exchanges = scope.transcript.exchanges
        slowest = max(turn.latency_ms for turn in (exchanges if scope.turn is None else [exchanges[scope.turn]]))
        took, limit = (rounding.number(time, self.value, places=0) for time in (slowest, self.value))
        failure = f"took {took} ms, over {limit}" if slowest > self.value else None
        return self.result(failure, f"a reply within {limit} ms", f"{took} ms")

    def is_implied_by(self, other: Self) -> bool:
        return other.value <= self.value
