"""The result of a run, as run.json stores it. Reports only present it."""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from gate.core.codec import NOT_MASKED
from gate.core.errors import ExitCode
from gate.core.managed import DatasetVersion, PromptVersion
from gate.core.rounding import BANDS
from gate.core.spend import Spend, Usage, total
from gate.core.trial import Outcome, Side

SCHEMA = 1
LOAD_FILE = "load.json"
LOG_FILES = {side: f"agent-{side}.log" for side in Side}
RUN_FILES = frozenset(
    {"run.json", "plan.json", "trials.jsonl", "junit.xml", "comment.md", "report.html", LOAD_FILE, "langfuse.jsonl"}
).union(LOG_FILES.values())


def band(score: float) -> str:
    return next((name for floor, name in BANDS if score >= floor - 1e-9), "failing")


class Verdict(StrEnum):
    PASS = "pass"
    BLOCK = "block"
    ERROR = "error"


class Status(StrEnum):
    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"  # could not finish: an agent was down, the budget ran out
    INTERRUPTED = "interrupted"


class Change(StrEnum):
    REGRESSED = "regressed"
    FIXED = "fixed"
    UNCHANGED = "unchanged"
    STILL_FAILING = "still_failing"
    UNCONFIRMED = "unconfirmed"
    NEW = "new"


class Rule(StrEnum):
    """What can block a run."""

    REGRESSION = "regression"
    DROP = "drop"
    CRASHES = "crashes"
    NEW_CASE = "new_case"
    CRITICAL = "critical"
    MIN_SCORE = "min_score"
    MIN_PASS_RATE = "min_pass_rate"
    FAILED_CASE = "failed_case"
    WEAKENED = "weakened_tests"
    LOAD = "load"
    MAX_COST_INCREASE = "max_cost_increase"
    MAX_LATENCY_INCREASE = "max_latency_increase"

    @property
    def shows_worse(self) -> bool:
        """Whether it proves that the change made the agent worse. The other rules are the user's own demands."""
        return self in (Rule.REGRESSION, Rule.DROP, Rule.CRASHES)


@dataclass(slots=True)
class Finding:
    """A rule that fired. `cases` is empty where it belongs to the run as a whole."""

    rule: Rule
    text: str
    cases: list[str] = field(default_factory=list, metadata=NOT_MASKED)


class DifferenceKind(StrEnum):
    PROMPT = "prompt"
    TOOLS = "tools"
    MODEL_SETTINGS = "model_settings"
    TOOL_RESULT = "tool_result"
    TOOL_CALL = "tool_call"
    REPLY = "reply"

    @property
    def is_cause(self) -> bool:
        """Whether it is something that the model was given. The other kinds are what the agent then did."""
        return self not in (DifferenceKind.TOOL_CALL, DifferenceKind.REPLY)


@dataclass(frozen=True, slots=True)
class Difference:
    """The first thing that differed between main and the draft. `turn` counts from 0.

    `detail` quotes the agent, so it is untrusted. It is one sentence, then any lines of a diff: "- " starts main's,
    and "+ " the draft's.
    """

    kind: DifferenceKind
    turn: int | None
    detail: str

    @property
    def summary(self) -> str:
        return self.detail.partition("\n")[0]

    @property
    def diff(self) -> str:
        return self.detail.partition("\n")[2]


@dataclass(slots=True)
class TrialRef:
    """A summary of a trial. `offset` is its position in trials.jsonl, or None if it is from a recorded baseline."""

    outcome: Outcome
    score: float | None = None
    offset: int | None = None
    trace_id: str = field(default="", metadata=NOT_MASKED)
    seconds: float = 0.0


@dataclass(slots=True, kw_only=True)
class CaseResult:
    id: str = field(metadata=NOT_MASKED)
    name: str
    description: str = ""
    outcome: Outcome = Outcome.SKIPPED
    score: float | None = None
    change: Change | None = None
    flaky: bool = False
    same_as_main: bool = False  # in replays the draft did exactly what main did, so `draft` lists those replays
    history: tuple[int, int] | None = None  # of main's earlier trials that the verdict went by: passed, played
    baseline_score: float | None = None
    why: str = ""
    first_difference: Difference | None = None
    # Where another check got worse: the keys of the failed checks that main fails too, and which of the draft's
    # trials shows the new failure.
    old_failures: list[str] = field(default_factory=list, metadata=NOT_MASKED)
    draft_example: int | None = None
    blocked_by: list[Rule] = field(default_factory=list)
    undecided: bool = False  # it failed or looked worse, and errors kept us from comparing it with the baseline
    file: str = ""  # relative to gate.yaml
    line: int = 0
    suite: str = ""
    tags: list[str] = field(default_factory=list)
    critical: bool = False
    known_failure: str = ""  # the reason, if the case is marked as one
    edited: bool = False
    draft: list[TrialRef] = field(default_factory=list)
    baseline: list[TrialRef] = field(default_factory=list)

    def trials(self, side: Side) -> list[TrialRef]:
        return self.draft if side is Side.DRAFT else self.baseline

    def tally(self, side: Side) -> str:
        """Trials passed of trials played, as "0/6". Where main did not play, its history stands in."""
        trials = self.trials(side)
        if side is Side.BASELINE and self.history and not trials:
            return f"{self.history[0]}/{self.history[1]}"
        return f"{sum(trial.outcome is Outcome.PASSED for trial in trials)}/{len(trials)}" if trials else ""

    def example(self, side: Side) -> TrialRef | None:
        """The stored trial that best shows what happened on this side."""
        if side is Side.DRAFT and self.draft_example is not None:
            return self.draft[self.draft_example]
        stored = [trial for trial in self.trials(side) if trial.offset is not None]
        if side is Side.BASELINE:
            wanted = Outcome.FAILED if self.change is Change.FIXED else Outcome.PASSED
        elif self.blocked_by or self.change in (Change.UNCONFIRMED, Change.REGRESSED):
            stored.sort(key=lambda trial: trial.outcome is Outcome.PASSED)
            wanted = Outcome.FAILED
        else:
            wanted = self.outcome
        return next((trial for trial in stored if trial.outcome is wanted), stored[0] if stored else None)

    @property
    def severity(self) -> int:
        """A key that sorts the worst cases first."""
        worst_to_best = (
            self.change is Change.REGRESSED,
            bool(self.blocked_by),
            self.outcome is Outcome.ERROR or self.undecided,
            self.change is Change.UNCONFIRMED,
            self.outcome is Outcome.FAILED,
            self.change is Change.FIXED,
            self.flaky,
            self.outcome is Outcome.SKIPPED,
            True,
        )
        return worst_to_best.index(True)


@dataclass(slots=True)
class Weakening:
    """A test that the change made easier. `id` is a case of the base commit, or the config file."""

    id: str = field(metadata=NOT_MASKED)
    how: str  # deleted, switched off, dropped or loosened
    detail: str = ""
    old_outcome: Outcome | None = None  # of the base commit's version of the case, played against the draft
    old_why: str = ""


@dataclass(slots=True)
class Totals:
    """Scores and pass rates are means over the first trials, without errors. The policy's floors apply to them."""

    cases: int = 0
    passed: int = 0
    failed: int = 0
    errors: int = 0
    skipped: int = 0
    trials: int = 0
    score: float | None = None
    pass_rate: float | None = None
    baseline_score: float | None = None
    baseline_pass_rate: float | None = None
    score_change: float | None = None  # draft minus baseline, over the cases that both played
    score_change_interval: tuple[float, float] | None = None  # 95%
    min_score: float | None = None  # the floor that applied to `score`
    pass_k: dict[int, float] = field(default_factory=dict)  # the chance that k trials of a case all pass
    checks: dict[str, tuple[int, int]] = field(default_factory=dict)  # for each kind: held, evaluated


@dataclass(slots=True)
class SideTotals:
    """What one side's agent spent, fresh starts included, and how long its replies took. None means unknown."""

    trials: int = 0
    model_calls_paid: int | None = None
    model_calls_replayed: int = 0
    tokens: int | None = None
    tokens_per_trial: float | None = None
    cost_per_trial: float | None = None  # dollars
    median_latency_ms: float | None = None
    p95_latency_ms: float | None = None
    cases_from_history: int = 0  # for that many cases, main's cost and latency are those of its history


@dataclass(slots=True)
class Assurance:
    """Which falls a run has ruled out, and which it could have missed. Each is a phrase for a report."""

    ruled_out: list[str] = field(default_factory=list)  # such as "a case falling from 95% to 5%"
    could_have_missed: list[str] = field(default_factory=list)
    history: str | None = None  # the history that this rests on, such as "main's last 10 trials of each case"


@dataclass(slots=True)
class Context:
    """Where the run took place."""

    repo: str | None = None
    pull_request: int | None = None
    head_sha: str | None = None
    base_sha: str | None = None
    branch: str | None = None
    event: str | None = None
    url: str | None = None  # of the CI job
    job: str | None = None
    folder: str = "."  # of gate.yaml, from the repository's root


@dataclass(slots=True)
class Comparison:
    """The changes since the previous local run. They do not affect the verdict."""

    run_id: str
    regressed: list[str] = field(default_factory=list)
    fixed: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Tracing:
    """Links to the run in Langfuse, and how many traces and scores Langfuse accepted."""

    trace_url: str = ""  # a trace's id is appended to this
    comparison_url: str | None = None
    traces_accepted: int = 0
    traces_failed: int = 0
    scores_accepted: int = 0
    scores_failed: int = 0


@dataclass(slots=True, kw_only=True)
class Run:
    schema: int = SCHEMA
    id: str = field(metadata=NOT_MASKED)
    name: str
    status: Status = Status.RUNNING
    verdict: Verdict = Verdict.ERROR
    reasons: list[str] = field(default_factory=list)
    blocks: list[Finding] = field(default_factory=list)
    accepted: list[Finding] = field(default_factory=list)
    unknowns: list[str] = field(default_factory=list)  # why we could not tell
    warnings: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)  # worth knowing, and no cause for worry, such as missing history
    report_only: bool = False
    selection: str = ""  # which cases ran and why, as a sentence
    selected_nothing: list[str] = field(default_factory=list)  # such changed files, where cases were left out
    baseline: str = field(default="none", metadata=NOT_MASKED)  # live, base_commit, recorded or none
    baseline_note: str = ""
    prompts: dict[Side, PromptVersion] = field(default_factory=dict, metadata=NOT_MASKED)  # those from Langfuse
    datasets: list[DatasetVersion] = field(default_factory=list, metadata=NOT_MASKED)  # that cases were selected from
    promoted: str | None = None  # the label that --promote put on the draft's prompt
    load: str = ""  # the load test in a sentence, where one was played
    repeat: int = 1
    shard: tuple[int, int] | None = None
    target: str | None = None
    replay: list[str] = field(default_factory=list)  # add a case's id, and this command replays it
    context: Context = field(default_factory=Context)
    started: float = 0.0
    seconds: float = 0.0
    version: str = ""
    totals: Totals = field(default_factory=Totals)
    spend: Spend = field(default_factory=dict, metadata=NOT_MASKED)
    sides: dict[Side, SideTotals] = field(default_factory=dict, metadata=NOT_MASKED)
    assurance: Assurance | None = None  # None where nothing was compared with main, or the draft was proven worse
    models: dict[str, str] = field(default_factory=dict)  # by role
    tools: list[dict[str, Any]] = field(default_factory=list)  # the draft's tool definitions, where we know them
    previous: Comparison | None = None
    tracing: Tracing | None = None
    weakened: list[Weakening] = field(default_factory=list)
    cases: list[CaseResult] = field(default_factory=list)

    @property
    def usage(self) -> Usage:
        return total(self.spend.values())

    @property
    def cases_same_as_main(self) -> int:
        return sum(case.same_as_main for case in self.cases)

    @property
    def cost(self) -> float | None:
        """Dollars, or None where that is unknown. A run that only replayed is known to have cost nothing."""
        only_replayed = not (self.usage.calls or self.totals.trials) and self.cases_same_as_main > 0
        return 0.0 if only_replayed else self.usage.cost

    @property
    def exit_code(self) -> ExitCode:
        if self.report_only or self.verdict is Verdict.PASS:
            return ExitCode.PASS
        if self.shard:  # the verdict is left to `gate merge`
            return ExitCode.PASS if self.status is Status.COMPLETED else ExitCode.CANNOT_TELL
        return ExitCode.BLOCK if self.verdict is Verdict.BLOCK else ExitCode.CANNOT_TELL

    def changes(self) -> Counter[Change | None]:
        return Counter(case.change for case in self.cases)

    def worst_first(self) -> list[CaseResult]:
        return sorted(self.cases, key=lambda case: (case.severity, case.score or 0.0))

    def dataset_of(self, case_id: str) -> DatasetVersion | None:
        """The Langfuse dataset that the case is an item of."""
        return next((it for it in self.datasets if case_id.startswith(f"{it.file}::")), None)

    def trace_url(self, case: CaseResult) -> str | None:
        trial = case.example(Side.DRAFT)
        if not (self.tracing and self.tracing.trace_url and trial and trial.trace_id):
            return None
        return self.tracing.trace_url + trial.trace_id

    def update_verdict(self) -> None:
        """Derive the verdict and its reasons. Call it again after adding to `blocks` or `unknowns`."""
        self.verdict = Verdict.BLOCK if self.blocks else Verdict.ERROR if self.unknowns else Verdict.PASS
        self.reasons = [finding.text for finding in self.blocks] + self.unknowns
        if not self.reasons and not self.cases:
            self.reasons = [self.selection]
