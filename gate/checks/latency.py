"""The check on how long the agent took to reply."""

from typing import Self

from gate.config.validation import Positive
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
        failure = f"took {slowest:,.0f} ms, over {self.value:,.0f}" if slowest > self.value else None
        return self.result(failure, f"a reply within {self.value:,.0f} ms", f"{slowest:,.0f} ms")

    def is_implied_by(self, other: Self) -> bool:
        return other.value <= self.value
