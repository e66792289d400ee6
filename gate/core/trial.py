"""A trial: one play of one case against the draft or the baseline, and how it was scored."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from gate.core.codec import NOT_MASKED
from gate.core.errors import Fault
from gate.core.spend import Spend
from gate.core.transcript import Generation, Transcript


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    ERROR = "error"
    SKIPPED = "skipped"


class Side(StrEnum):
    DRAFT = "draft"
    BASELINE = "baseline"


class Purpose(StrEnum):
    FIRST = "first"  # one of the `--repeat` trials that every selected case gets
    CONFIRM = "confirm"  # played because there was doubt
    OLD_VERSION = "old_version"  # the base commit's version of a weakened case, against the draft


@dataclass(slots=True)
class CheckResult:
    """`turn` counts from 0. `key` names the check within its case, whatever the order of the checks."""

    kind: str
    outcome: Outcome
    reason: str = ""
    expected: str = ""
    actual: str = ""
    turn: int | None = None
    key: str = field(default="", metadata=NOT_MASKED)
    line: int = 0
    diff: bool = False  # `expected` and `actual` are alike enough to be shown as a diff of lines
    wanted: Any = None  # the check's value, kept where it failed


@dataclass(slots=True)
class CriterionResult:
    text: str
    weight: float
    score: float  # from 0 to 1, before the weight
    reason: str = ""
    evidence: str = ""


@dataclass(slots=True)
class CriticalResult:
    text: str
    happened: bool
    reason: str = ""
    evidence: str = ""


@dataclass(slots=True)
class Judgement:
    criteria: list[CriterionResult]
    critical_failures: list[CriticalResult]
    verdict: str
    score: float
    threshold: float

    @property
    def reached(self) -> bool:
        return at_least(self.score, self.threshold)


@dataclass(slots=True, kw_only=True)
class Trial:
    """`index` counts the case's trials on this side from 0, and `attempt` the fresh starts of one of them from 1."""

    case_id: str = field(metadata=NOT_MASKED)
    side: Side
    index: int = 0
    attempt: int = 1
    purpose: Purpose = Purpose.FIRST
    retried: bool = False  # ended in error and was started afresh: on record, but not evidence
    outcome: Outcome = Outcome.ERROR
    score: float | None = None
    error: Fault | None = None
    checks: list[CheckResult] = field(default_factory=list)
    judgement: Judgement | None = None
    transcript: Transcript = field(default_factory=Transcript)
    generations: list[Generation] = field(default_factory=list)
    spend: Spend = field(default_factory=dict, metadata=NOT_MASKED)
    conversation_id: str = field(default="", metadata=NOT_MASKED)
    trace_id: str = field(default="", metadata=NOT_MASKED)
    span_id: str = field(default="", metadata=NOT_MASKED)
    started: float = 0.0
    ended: float = 0.0

    def why(self) -> str:
        """The first reason that the trial did not pass, or "" where it did."""
        if self.error:
            return self.error.message
        for check in self.checks:
            if check.outcome is Outcome.FAILED:
                return check.reason
        if judgement := self.judgement:
            for failure in judgement.critical_failures:
                if failure.happened:
                    return f"critical failure: {failure.text}"
            if not judgement.reached:
                return f"rubric score {judgement.score:.2f} is below {judgement.threshold:.2f}: {judgement.verdict}"
        return ""


ReadTrial = Callable[[int], Trial]
"""Gives the trial at an offset of the journal, so that no report holds all transcripts at once."""


def at_least(value: float, floor: float) -> bool:
    """Equal passes, even where the sum that gave `value` was rounded down."""
    return value >= floor - 1e-9
