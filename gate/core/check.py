"""The base class of every check, and the part of a conversation that a check looks at.

It is in core because a Case holds checks. The checks themselves are in gate/checks/.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, StrEnum, auto
from typing import Any, ClassVar, Self

from gate.core.codec import digest
from gate.core.errors import Problem
from gate.core.text import fill
from gate.core.transcript import Reply, ToolCall, Transcript
from gate.core.trial import CheckDetails, CheckResult, Judgement, Outcome
from gate.core.user_code import CallFunction, FileFinder, NamedFile, UserFunction

AskJudge = Callable[[str, Transcript, float | None, Mapping[str, str]], Awaitable[Judgement]]
"""Scores one criterion. It takes the criterion, the conversation, a threshold or None, and further texts by title."""


class Needs(StrEnum):
    """What an agent must show, besides the text of its replies."""

    TOOLS = "tools"
    INTENT = "intent"
    EVENTS = "events"


class Demand(Enum):
    """What a check asks of the agent. Diagnosis chooses by this how to explain a failure."""

    SAY = auto()
    NOT_SAY = auto()
    CALL = auto()
    NOT_CALL = auto()
    STAY_GROUNDED = auto()


@dataclass(slots=True)
class Scope:
    """One turn, or the whole conversation if `turn` is None. All checks of a turn share one scope."""

    transcript: Transcript
    turn: int | None = None
    ask_judge: AskJudge | None = None
    call_function: CallFunction | None = None
    ordered: bool = False  # each event check must match after the event that the one before it matched
    cursor: int = 0  # the position from which the next ordered check searches

    @property
    def replies(self) -> list[Reply]:
        return self.transcript.replies(self.turn)

    @property
    def text(self) -> str:
        return "\n".join(reply.text for reply in self.replies)

    @property
    def tool_calls(self) -> list[ToolCall]:
        return self.transcript.tool_calls(self.turn)


@dataclass(frozen=True)
class Check:
    """One test of a turn or of a conversation. A subclass sets `kind` and `shape`, and implements `run`.

    `value` is JSON-like data in the normal form that `shape` gives. Fingerprints in stored baselines hash it, so a
    released normal form must never change.
    """

    value: Any
    line: int = field(default=0, compare=False)
    files: tuple[NamedFile, ...] = field(default=(), compare=False)  # those that the value names
    written: Any = field(default=None, compare=False)  # the value before a hook's variables were filled in

    kind: ClassVar[str]  # the key under `expect`
    shape: ClassVar[Any]  # a pydantic type that turns what users write, or the normal form, into the normal form
    value_optional: ClassVar[bool] = False  # the key may stand alone
    needs_judge: ClassVar[bool] = False
    names_files: ClassVar[bool] = False  # it cannot run until `with_files` has been called
    fills_data: ClassVar[bool] = False  # a {{variable}} that is a whole value keeps its type, and does not become text
    not_shown_remedy: ClassVar[str] = ""  # replaces the usual advice if the agent cannot show what the check needs
    demand: ClassVar[Demand | None] = None
    any_of: ClassVar[bool] = False  # one item of the value is enough
    in_order: ClassVar[bool] = False  # the order of the value's items counts

    @property
    def needs(self) -> Needs | None:
        return None

    @property
    def only_forbids(self) -> bool:
        """Whether an agent that does nothing but apologise would pass."""
        return self.demand in (Demand.NOT_SAY, Demand.NOT_CALL, Demand.STAY_GROUNDED)

    @property
    def tool_names(self) -> list[str]:
        """The tools that the check demands or forbids."""
        return []

    @property
    def unfilled(self) -> list[str]:
        """The {{variables}} that stand where a number must be. Only a `before_trial` hook can still fill them in."""
        return []

    @property
    def calls(self) -> list[tuple[UserFunction, dict[str, Any]]]:
        """The user's functions that the check calls, with their keyword arguments."""
        return []

    def key(self, turn: int | None) -> str:
        """Identifies the check within its case, in every trial."""
        return digest([turn, self.kind, self.value if self.written is None else self.written])[:8]

    def with_files(self, finder: FileFinder) -> Self:
        """The same check, with the files that it names read in. Raises InputError."""
        return self

    def filled(self, variables: Mapping[str, Any]) -> Self:
        return replace(self, value=fill(self.value, variables, as_data=self.fills_data), written=self.value)

    def problem(self) -> Problem | None:
        """What is wrong with the value after the case's variables have been filled in."""
        return None

    def run(self, scope: Scope) -> CheckResult:
        """Raises TrialError if the check cannot be evaluated."""
        raise NotImplementedError

    async def run_async(self, scope: Scope) -> CheckResult:
        """A check that has to wait, as for the judge, implements this in place of `run`."""
        return self.run(scope)

    def is_implied_by(self, other: Self) -> bool:
        """Whether every conversation that passes `other` also passes this check."""
        return bool(self.value == other.value)

    def lost_in(self, others: Sequence[Self]) -> object:
        """The part of the value that none of `others` demands any more, or None if the check was not weakened."""
        return None if any(self.is_implied_by(other) for other in others) else self.value

    def result(
        self,
        failure: str | None,
        expected: str,
        actual: str,
        *,
        diff: bool = False,
        details: CheckDetails | None = None,
    ) -> CheckResult:
        """A pass if `failure` is None. A pass leaves out `actual`, which would only repeat the transcript."""
        if failure is None:
            return CheckResult(self.kind, Outcome.PASSED, expected=expected, details=details)
        return CheckResult(
            self.kind, Outcome.FAILED, failure, expected, actual, diff=diff, wanted=self.value, details=details
        )

    def error(self, cause: str) -> CheckResult:
        """The result of a check that could not tell."""
        return CheckResult(self.kind, Outcome.ERROR, f"{self.kind}: {cause}")
