"""Adds up, trial by trial, what the agent of one side spent and how long it took."""

from array import array
from dataclasses import dataclass, field

from gate.core.percentile import percentile
from gate.core.run import SideTotals
from gate.core.spend import Usage
from gate.core.trial import Purpose, Trial


@dataclass(slots=True)
class SideTally:
    trials: int = 0
    usage: Usage = field(default_factory=Usage)
    latencies: "array[float]" = field(default_factory=lambda: array("d"))

    def add(self, trial: Trial) -> None:
        """Only the first trials are timed. Further ones would give the doubtful cases more weight."""
        self.trials += 1
        if trial.purpose is Purpose.FIRST:
            self.latencies.extend(turn.latency_ms for turn in trial.transcript.exchanges if turn.reply)

    def totals(self) -> SideTotals:
        usage, times = self.usage, sorted(self.latencies)
        return SideTotals(
            trials=self.trials,
            model_calls_paid=usage.calls or None,
            tokens=usage.tokens or None,
            cost_per_trial=usage.cost / self.trials if self.trials and usage.cost is not None else None,
            median_latency_ms=percentile(times, 50) if times else None,
            p95_latency_ms=percentile(times, 95) if times else None,
        )
