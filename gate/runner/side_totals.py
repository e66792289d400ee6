"""Adds up what the agent of each side spent and how long it took, so that the two can be compared."""

from array import array
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from gate.core.percentile import percentile
from gate.core.run import SideTotals
from gate.core.spend import Usage, total
from gate.core.trial import Purpose, Side, Trial
from gate.verdict.evidence import Evidence, SelectedCase, TrialSummary
from gate.verdict.figures import mean


@dataclass(slots=True)
class SideTally:
    trials: int = 0
    replayed_calls: int = 0
    usage: defaultdict[str, Usage] = field(default_factory=lambda: defaultdict(Usage))  # by case
    latencies: "array[float]" = field(default_factory=lambda: array("d"))

    def add(self, trial: Trial) -> None:
        """Only the first trials are timed. Further ones would give the doubtful cases more weight."""
        self.trials += 1
        if trial.purpose is Purpose.FIRST:
            self.latencies.extend(turn.latency_ms for turn in trial.transcript.exchanges if turn.reply)


def side_totals(
    cases: Sequence[SelectedCase], evidence_of: Mapping[str, Evidence], tallies: Mapping[Side, SideTally], repeat: int
) -> dict[Side, SideTotals]:
    """Each case weighs the same in the cost of a trial, however often it was played.

    History and replays keep the mean latency of a trial, and not that of each reply. So where they stand in for live
    trials, the latencies of both sides are such means, one for each case.
    """
    stood_in = any(case.same_as_main or case.history_stands_in(repeat) for case in cases)
    sides = {}
    for side, tally in tallies.items():
        usage = total(tally.usage.values())
        costs, tokens = (
            [_per_trial(measure, case, side, evidence_of[case.id], tallies) for case in cases]
            for measure in ("cost", "tokens")
        )
        latencies = [_latency(case, side, evidence_of[case.id]) for case in cases] if stood_in else tally.latencies
        times = sorted(time for time in latencies if time is not None)
        sides[side] = SideTotals(
            trials=tally.trials,
            model_calls_paid=usage.calls or None,
            model_calls_replayed=tally.replayed_calls,
            tokens=usage.tokens or None,
            tokens_per_trial=mean(tokens) or None,
            cost_per_trial=None if usage.unpriced_calls else mean(costs),
            median_latency_ms=percentile(times, 50) if times else None,
            p95_latency_ms=percentile(times, 95) if times else None,
        )
    unplayed = (case for case in cases if case.history and not evidence_of[case.id].baseline)
    sides[Side.BASELINE].cases_from_history = sum(1 for _ in unplayed)
    return sides


def _per_trial(
    measure: str, case: SelectedCase, side: Side, evidence: Evidence, tallies: Mapping[Side, SideTally]
) -> float | None:
    """Dollars or tokens, fresh starts included. A case that is the same as main would spend what it spends there."""
    side = Side.BASELINE if case.same_as_main else side
    if trials := len(evidence.side(side)):
        spent: float | None = getattr(tallies[side].usage.get(case.id, Usage()), measure)
        return None if spent is None else spent / trials
    return mean(getattr(trial, measure) for trial in case.history) if side is Side.BASELINE else None


def _latency(case: SelectedCase, side: Side, evidence: Evidence) -> float | None:
    trials: list[TrialSummary] = [*evidence.side(side).values()]
    if side is Side.BASELINE or case.same_as_main:
        trials = [*evidence.baseline.values(), *reversed(case.history)]
    return next((trial.latency_ms for trial in trials if trial.latency_ms is not None), None)
