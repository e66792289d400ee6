"""The scores of a trial and of a run."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from gate.core.codec import digest
from gate.core.run import Change, Run
from gate.core.text import clip, count, one_line
from gate.core.trial import Outcome, Side, Trial
from gate.integrations.langfuse.labels import ENVIRONMENT, Labels, conversation_span, scoring_span
from gate.reports import wording

Value = bool | float | str
_Named = tuple[str, Value | None, str]  # name, value and comment

_LONGEST_COMMENT = 2_000
_COMPARED = ("score", "passed", "error", "change")  # every score on an item's root takes a line in the comparison
_DAY = 86_400


@dataclass(frozen=True, slots=True)
class Score:
    """A score. It replaces one with the same id and name whose time is earlier on the same day."""

    id: str
    name: str
    value: Value
    comment: str
    time: float
    trace_id: str = ""
    side: Side | None = None  # whose experiment it belongs to, where it has no trace

    @property
    def receipt(self) -> str:
        """The key in the receipts. It includes the value, so that a score is sent again if a resumed run changes it."""
        return f"{self.id}={self.value}"

    def body(self, labels: Labels) -> dict[str, Any]:
        kind = {bool: "BOOLEAN", str: "CATEGORICAL"}.get(type(self.value), "NUMERIC")
        body = {
            "id": self.id,
            "name": labels.short(self.name),
            "value": self.value if isinstance(self.value, str) else float(self.value),
            "dataType": kind,
            "environment": ENVIRONMENT,
            "timestamp": datetime.fromtimestamp(self.time, UTC).isoformat(timespec="milliseconds")[:-6] + "Z",
            "comment": clip(labels.mask.reason(self.comment), _LONGEST_COMMENT),  # left out, an old one would stay
        }
        if self.side:
            return body | {"datasetRunId": labels.experiment_id(self.side)}
        span = conversation_span if self.name in _COMPARED else scoring_span
        return body | {"traceId": self.trace_id, "observationId": span(self.trace_id)}


def replacing_time(began: float, now: float) -> float:
    """The time for a run's own scores, so that they replace those of an earlier delivery.

    It starts at `began` and grows with `now`, but ever more slowly, so that it stays within that day in UTC.
    """
    elapsed, rest_of_day = max(0.0, now - began), _DAY - began % _DAY
    return began + rest_of_day * elapsed / (elapsed + rest_of_day)


def trial_scores(trial: Trial) -> list[Score]:
    scores = []
    taken: Counter[str] = Counter()
    for number, (name, value, comment) in enumerate(_of_trial(trial)):
        taken[name] += 1
        if value is not None:
            shown = name if taken[name] == 1 else f"{name} #{taken[name]}"
            scores.append(Score(f"{trial.trace_id}-{number}", shown, value, comment, trial.ended, trial.trace_id))
    return scores


def change_scores(run: Run, time: float) -> Iterator[Score]:
    """A `change` score for each case. It goes on the draft's first trace, which is the one in the experiment."""
    for case in run.cases:
        if case.change and case.draft and (trace_id := case.draft[0].trace_id):
            sides = ", ".join(f"{side} {tally}" for side in Side if (tally := wording.tally(case, side)))
            same = wording.label(case) if case.same_as_main else ""
            comment = "; ".join(filter(None, (same, f"trials passed: {sides}", case.why)))
            yield Score(f"{trace_id}-change", "change", str(case.change), comment, time, trace_id)


def run_scores(run: Run, sides: Iterable[Side], labels: Labels, time: float) -> Iterator[Score]:
    for side in sorted(sides):
        for name, value, comment in _of_run(run, side):
            if value is not None:
                yield Score(digest([labels.local_id(side), name]), name, value, comment, time, side=side)


def _of_trial(trial: Trial) -> Iterator[_Named]:
    """A trial in error gets no `score` or `passed`, so that Langfuse's averages count it neither way."""
    if trial.outcome is Outcome.ERROR:
        yield "error", str(trial.error.kind) if trial.error else "check", trial.why()
    else:
        yield "score", trial.score, ""
        yield "passed", trial.outcome is Outcome.PASSED, trial.why()
    for check in trial.checks:
        name = f"check: {check.kind}" + ("" if check.turn is None else f" (turn {check.turn + 1})")
        held = None if check.outcome is Outcome.ERROR else check.outcome is Outcome.PASSED
        yield name, held, check.reason or check.expected
    if judgement := trial.judgement:
        yield "rubric", judgement.score, judgement.verdict
        for criterion in judgement.criteria:
            comment = _with_evidence(criterion.reason, criterion.evidence)
            yield f"criterion: {one_line(criterion.text, 100)}", criterion.score, comment
        for failure in judgement.critical_failures:
            comment = _with_evidence(failure.reason, failure.evidence)
            yield f"avoided: {one_line(failure.text, 100)}", not failure.happened, comment
    for role, usage in trial.spend.items():
        yield f"cost: {role}", usage.cost, f"dollars, for {usage.tokens:,} tokens"


def _of_run(run: Run, side: Side) -> Iterator[_Named]:
    totals = run.totals
    if side is Side.BASELINE:
        unplayed = sum(bool(case.history and not case.baseline) for case in run.cases)
        comment = f"includes main's history of {count(unplayed, 'case')} that this experiment lacks" if unplayed else ""
        yield "run score", totals.baseline_score, comment
        yield "run pass rate", totals.baseline_pass_rate, comment
        return
    yield "run score", totals.score, ""
    yield "run pass rate", totals.pass_rate, ""
    yield "run verdict", str(run.verdict), "; ".join(run.reasons)
    yield "run errors", totals.errors, "cases that ended in error"
    if run.baseline != "none":
        changes = run.changes()
        yield "run regressed", changes[Change.REGRESSED], "cases"
        yield "run fixed", changes[Change.FIXED], "cases"
    for role, usage in run.spend.items():
        yield f"run cost: {role}", usage.cost, f"dollars, for {usage.tokens:,} tokens on both sides"


def _with_evidence(reason: str, evidence: str) -> str:
    return f"{reason}\nEvidence: {evidence}" if evidence else reason
