"""The inputs of the verdict: the cases, the rules, and a summary of each finished trial."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from gate.core.spend import Usage
from gate.core.trial import CRITICAL_FAILURE, Outcome, Side, Trial

CASE = "case"
COMPLETES = "completes"


@dataclass(frozen=True, slots=True)
class TrialSummary:
    """One trial. `failed` holds the keys of the checks that did not hold."""

    outcome: Outcome
    score: float | None = None
    failed: tuple[str, ...] = ()
    broke: bool = False  # it ended in an error that is the agent's own fault, such as a crash
    restarted: bool = False  # an earlier attempt broke in that way, and the trial was started afresh
    cost: float | None = None  # the agent's, in dollars
    tokens: int | None = None  # the agent's
    latency_ms: float | None = None  # the mean of its replies

    @classmethod
    def of(cls, trial: Trial, *, restarted: bool = False) -> "TrialSummary":
        if trial.error:
            return cls(Outcome.ERROR, broke=trial.error.is_agent_failure, restarted=restarted)
        failed = [key for key, _ in trial.failures()]
        usage = trial.spend.get("agent", Usage())
        times = [exchange.latency_ms for exchange in trial.transcript.exchanges]
        latency = round(sum(times) / len(times), 3) if times else None
        return cls(
            trial.outcome, trial.score, tuple(failed), False, restarted, usage.cost, usage.tokens or None, latency
        )

    @property
    def has_result(self) -> bool:
        return self.outcome is not Outcome.ERROR

    @property
    def effective_score(self) -> float:
        """The score, or 0 if the trial had a critical failure."""
        if self.failed and any(key.startswith(CRITICAL_FAILURE) for key in self.failed):
            return 0.0
        return self.score or 0.0

    def holds(self, aspect: str) -> bool | None:
        """Whether an aspect held in this trial, or None if an error hides that.

        An aspect is the whole case (CASE), the key of one check, or that the trial completes (COMPLETES).
        """
        if self.outcome is Outcome.ERROR:
            return False if aspect == COMPLETES and self.broke else None
        return self.outcome is Outcome.PASSED if aspect == CASE else aspect not in self.failed


@dataclass(frozen=True, slots=True)
class SelectedCase:
    """A selected case. Its baseline is either played `live`, or comes from `record`, or is absent."""

    id: str
    live: bool = False
    record: tuple[TrialSummary, ...] = ()
    critical: bool = False
    known_failure: bool = False
    new: bool = False
    edited: bool = False
    shard: int = 0
    asks: bool = False  # it asks the agent for something, and does not only forbid
    history: tuple[TrialSummary, ...] = ()  # main's earlier trials, oldest first; never evidence
    history_is_current: bool = False  # it reaches the base commit
    played_to_record: int = 0  # baseline trials, from index 0, that were played before the first look
    same_as_main: bool = False  # replays showed that, so it is not played live
    has_old_version: bool = False  # it is edited, and the base commit's version can be played on main
    old_record: tuple[TrialSummary, ...] = ()  # it is edited, and a recorded baseline has the base commit's version

    def history_stands_in(self, repeat: int) -> bool:
        """Whether main need not play the case at the first look."""
        return self.history_is_current and bool(self.history) and repeat == 1


@dataclass(frozen=True, slots=True)
class Rules:
    selected: int  # cases in the whole selection, over all shards
    false_block_rate: float = 0.01
    max_score_drop: float = 0.02
    min_score: float | None = None  # both floors are None where they do not apply
    min_pass_rate: float | None = None
    max_errors: int = 0
    repeat: int = 1
    shards: int = 1
    partial: bool = False  # this is one shard: what concerns the whole selection is left to the merge
    main_may_pass_nothing: bool = False  # this change is accepted as the one that repairs main
    # None for the tests of the first release: against a recorded baseline, and for a run which that release began.
    look: Literal["quick", "close"] | None = None
    max_trials: int | None = None
    max_cost_increase: float | None = None
    max_latency_increase: float | None = None

    @property
    def accepts_regressions(self) -> bool:
        """`--accept` does both, and stored plans have only the one field for it."""
        return self.main_may_pass_nothing

    @property
    def limits_a_rise(self) -> bool:
        return self.max_cost_increase is not None or self.max_latency_increase is not None

    @property
    def case_budget(self) -> float:
        """The part of the false-block rate that the tests of single cases share. The suite's part is the same."""
        return self.false_block_rate * (0.45 if self.look else 0.5)

    @property
    def crash_budget(self) -> float:
        return self.false_block_rate - 2 * self.case_budget


@dataclass(slots=True)
class Evidence:
    """A case's stored trials, by index."""

    draft: dict[int, TrialSummary] = field(default_factory=dict)
    baseline: dict[int, TrialSummary] = field(default_factory=dict)
    old_version: dict[int, TrialSummary] = field(default_factory=dict)  # on main, of the case before it was edited
    replays: dict[int, TrialSummary] = field(default_factory=dict)  # of the draft; they prove nothing

    def side(self, side: Side) -> dict[int, TrialSummary]:
        return self.draft if side is Side.DRAFT else self.baseline


def majority(trials: Iterable[TrialSummary]) -> Outcome:
    """The most common outcome, ignoring errors. A tie counts as `failed`."""
    outcomes = [trial.outcome for trial in trials]
    if len(outcomes) == 1:
        return outcomes[0]
    passed, failed = outcomes.count(Outcome.PASSED), outcomes.count(Outcome.FAILED)
    if passed or failed:
        return Outcome.PASSED if passed > failed else Outcome.FAILED
    return Outcome.ERROR if outcomes else Outcome.SKIPPED


def first_trials(trials: dict[int, TrialSummary], number: int) -> list[TrialSummary]:
    return [trials[index] for index in range(number) if index in trials]


def pass_rate(trials: Iterable[TrialSummary], aspect: str) -> float | None:
    known = [held for trial in trials if (held := trial.holds(aspect)) is not None]
    return sum(known) / len(known) if known else None
