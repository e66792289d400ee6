"""A trial: one play of one case against the draft or the baseline, and how it was scored."""

from collections.abc import Callable, Container
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal

from gate.core import rounding
from gate.core.codec import NOT_MASKED
from gate.core.errors import Fault
from gate.core.recording import Fingerprint, RecordedCall
from gate.core.spend import Spend
from gate.core.transcript import Generation, Transcript

# Keys for the judge's findings, in the manner of a check's key. A critical failure's index follows its prefix.
RUBRIC = "rubric"
CRITICAL_FAILURE = "critical:"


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
    CONFIRM = "confirm"  # an extra trial, to confirm a result or rule it out
    OLD_VERSION = "old_version"  # the base commit's version of a weakened case on the draft, or an edited one on main
    REPLAY = "replay"  # played with the model replies of one of main's recordings; it is never evidence


@dataclass(slots=True)
class CheckDetails:
    """What a check found, as data for diagnosis. A check that passed fills in only `demanded_tools`."""

    demanded_tools: list[str] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)  # demanded and missing, or forbidden and said
    calls: list[dict[str, Any]] = field(default_factory=list)  # demanded, or forbidden and made: name and arguments
    early_call: str | None = None  # a tool that was called before one that had to come first
    wrong_arguments: str | None = None  # a tool that was called with the wrong arguments


@dataclass(slots=True)
class CheckResult:
    """`turn` counts from 0. `key` identifies the check within its case, even if the checks are reordered."""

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
    details: CheckDetails | None = None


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

    @property
    def shortfall(self) -> str:
        """The reason for a trial whose score did not reach the threshold."""
        score = rounding.score(self.score, self.threshold)
        return f"rubric score {score} is below {rounding.in_full(self.threshold)}: {self.verdict}"


@dataclass(slots=True, kw_only=True)
class Trial:
    """`index` numbers the case's trials on this side, from 0. `attempt` numbers the tries of one trial, from 1."""

    case_id: str = field(metadata=NOT_MASKED)
    side: Side
    index: int = 0
    attempt: int = 1
    purpose: Purpose = Purpose.FIRST
    retried: bool = False  # it ended in error and was tried again, so it is stored but the verdict ignores it
    outcome: Outcome = Outcome.ERROR
    score: float | None = None
    error: Fault | None = None
    real_tools: list[str] = field(default_factory=list)  # tools that have a mock, and that the agent ran for real
    checks: list[CheckResult] = field(default_factory=list)
    judgement: Judgement | None = None
    transcript: Transcript = field(default_factory=Transcript)
    generations: list[Generation] = field(default_factory=list)
    recording: list[RecordedCall] = field(default_factory=list)  # the calls through the proxy; on main, gate's own too
    fingerprint: Fingerprint | None = None  # of the transcript; only a trial that can be replayed has one
    not_replayable: str = ""  # why this trial of main cannot be replayed, although the agent called a model
    replayed_calls: int = 0  # the agent's model calls that a recording answered
    spend: Spend = field(default_factory=dict, metadata=NOT_MASKED)
    conversation_id: str = field(default="", metadata=NOT_MASKED)
    trace_id: str = field(default="", metadata=NOT_MASKED)
    span_id: str = field(default="", metadata=NOT_MASKED)
    checkout: str = ""  # the folder from which this side's agent ran
    # For a traced agent behind the model proxy: who sends the spans of its model calls and tool calls.
    traced_by: Literal["gate", "agent"] | None = field(default=None, metadata=NOT_MASKED)
    started: float = 0.0
    ended: float = 0.0

    def failures(self) -> list[tuple[str, str]]:
        """The key and the reason of each check, critical failure and rubric that failed."""
        found = [(check.key, check.reason) for check in self.checks if check.outcome is Outcome.FAILED]
        if judgement := self.judgement:
            for index, failure in enumerate(judgement.critical_failures):
                if failure.happened:
                    found.append((f"{CRITICAL_FAILURE}{index}", f"critical failure: {failure.text}"))
            if not judgement.reached:
                found.append((RUBRIC, judgement.shortfall))
        return found

    def why(self, old_failures: Container[str] = ()) -> str:
        """The first reason that the trial did not pass, or "" where it did. Those that main shares come last."""
        if self.error:
            return self.error.message
        return min(self.failures(), key=lambda failure: failure[0] in old_failures, default=("", ""))[1]


ReadTrial = Callable[[int], Trial]
"""Reads the trial at an offset in the journal, so that a report need not hold all transcripts in memory."""


def at_least(value: float, floor: float) -> bool:
    """`value >= floor`, with a tolerance for floating-point rounding."""
    return value >= floor - 1e-9
