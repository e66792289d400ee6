"""A load test as load.json stores it. A request is one user message. Times are milliseconds unless noted."""

from dataclasses import dataclass, field

from gate.core.codec import NOT_MASKED
from gate.core.run import SCHEMA, Finding, Run, Status, Verdict
from gate.core.spend import Usage


@dataclass(frozen=True, slots=True, kw_only=True)
class Workload:
    """The load to generate. The test ends after `requests` or `duration`, whichever comes first."""

    users: int  # conversations at once; with `rate`, the most that may be open
    requests: int | None = None  # conversations for each user; with `rate`, in all
    duration: float | None = None  # seconds in which conversations begin, the ramp included
    ramp_up: float = 0.0  # seconds
    rate: float | None = None  # conversations begun a second


@dataclass(frozen=True, slots=True)
class LatencyStats:
    """Percentiles by nearest rank, so each is a measured time. They are None if nothing was measured."""

    p50: float | None = None
    p95: float | None = None
    p99: float | None = None
    mean: float | None = None
    max: float | None = None
    count: int = 0


@dataclass(slots=True, kw_only=True)
class RequestStats:
    requests: int = 0
    errors: int = 0
    per_second: float = 0.0  # answered requests
    latency_ms: LatencyStats = field(default_factory=LatencyStats)  # of answers, and of timeouts with the time waited
    first_token_ms: LatencyStats | None = None  # of streamed answers
    errors_by_kind: dict[str, int] = field(default_factory=dict, metadata=NOT_MASKED)

    @property
    def answered(self) -> int:
        return self.requests - self.errors

    @property
    def error_rate(self) -> float:
        return self.errors / self.requests if self.requests else 0.0


@dataclass(slots=True, kw_only=True)
class TurnStats(RequestStats):
    turn: int  # from 1


@dataclass(frozen=True, slots=True)
class TimeSlice:
    """The requests that ended in one slice of a test."""

    second: float  # the end of the slice
    per_second: float
    errors_per_second: float
    p50: float | None
    p95: float | None


@dataclass(frozen=True, slots=True)
class Overhead:
    """How busy gate's own process was during the test."""

    cpu: float = 0.0  # share of one core
    lag_ms: float = 0.0  # p95 of how late our own timers fired
    bottleneck: bool = False


@dataclass(frozen=True, slots=True)
class StartUp:
    """The effects of starting the agent's processes, which are not caused by the load."""

    requests: int = 0  # each process's first request, which had to wait for the process to start
    p95_without: float | None = None  # over all other requests
    unsent: int = 0  # messages handed to a process that was exiting after its answer; they are not counted


@dataclass(slots=True, kw_only=True)
class Slowdown:
    """The draft against the baseline on one percentile."""

    percentile: str = field(metadata=NOT_MASKED)
    rounds: list[tuple[float, float]]  # baseline and draft: the test itself, then each round played to confirm
    change: float  # the median over the rounds; 0.25 is 25% slower
    # within_margin, confirmed, unconfirmed, or open if the rounds were cut short
    state: str = field(metadata=NOT_MASKED)


@dataclass(slots=True, kw_only=True)
class LoadTest(RequestStats):
    """One workload, played with one case or with a mix."""

    name: str
    cases: list[str] = field(default_factory=list, metadata=NOT_MASKED)
    workload: Workload
    seconds: float = 0.0
    conversations: int = 0
    most_at_once: int = 0
    checked: int = 0  # conversations whose checks were evaluated
    failed_checks: int = 0  # of those, the ones in which a check failed
    failed_check_example: str = ""
    error_examples: dict[str, str] = field(default_factory=dict)  # the first message of each kind
    turns: list[TurnStats] = field(default_factory=list)
    timeline: list[TimeSlice] = field(default_factory=list)
    percentiles: list[tuple[float, float]] = field(default_factory=list)  # percent and latency, for a curve
    strain: Overhead = field(default_factory=Overhead)  # load.json has this name for gate's own overhead
    start_up: StartUp | None = None  # of a `command` agent
    stopped: str | None = None  # why it ended early
    baseline: "LoadTest | None" = None
    slowdowns: list[Slowdown] = field(default_factory=list)


@dataclass(slots=True, kw_only=True)
class LoadResult(RequestStats):
    """The inherited figures are the draft's, over all of `tests`."""

    schema: int = SCHEMA
    status: Status = Status.RUNNING
    verdict: Verdict = Verdict.ERROR
    blocks: list[Finding] = field(default_factory=list)
    accepted: list[Finding] = field(default_factory=list)
    unknowns: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    limits: dict[str, float] = field(default_factory=dict, metadata=NOT_MASKED)  # those that are set, by their keys
    baseline_note: str = ""
    seconds: float = 0.0
    usage: Usage = field(default_factory=Usage)  # what the agent reported, on both sides
    tests: list[LoadTest] = field(default_factory=list)

    def add_to(self, run: Run) -> None:
        """Adds this load test's findings to the run, and updates the run's verdict."""
        run.blocks += self.blocks
        run.accepted += self.accepted
        run.unknowns += self.unknowns
        run.warnings += self.warnings
        run.update_verdict()
