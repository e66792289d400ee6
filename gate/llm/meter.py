"""Counts what a trial spends, and enforces the cost limits."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

from gate.core.errors import FaultKind, Role, TrialError
from gate.core.recording import ModelCall, RecordedCall
from gate.core.spend import Spend, Usage, add_spend, dollars, total
from gate.core.text import count
from gate.core.transcript import Generation
from gate.llm.prices import Prices

T = TypeVar("T")

CHARACTERS_A_TOKEN = 4


def rough_tokens(text: str) -> int:
    """Estimates a token count. It counts bytes, because non-Latin scripts take more tokens for each letter."""
    return -(-len(text.encode(errors="replace")) // CHARACTERS_A_TOKEN)


def unpriced_warnings(agent: Usage) -> list[str]:
    """For a run with a cost limit: a warning if the agent reported calls that have no price."""
    if not agent.unpriced_calls:
        return []
    used = f" (it used {agent.tokens:,} tokens in all)" if agent.tokens else ""
    return [
        f"the cost limit does not cover {count(agent.unpriced_calls, 'reply', 'replies')} of the agent with no price"
        f"{used}; have it report `cost`, or `input_tokens`, `output_tokens` and a `usage.model` whose price is listed"
        " or is under `prices`"
    ]


@dataclass(slots=True)
class Budget:
    """The cost limit of a whole run and what it has spent, in dollars."""

    limit: float | None = None
    spent: float = 0.0

    def admit(self) -> None:
        if self.limit is not None and self.spent >= self.limit:
            message = f"the run reached its limit of {dollars(self.limit)}; raise limits.max_run_cost"
            raise TrialError(FaultKind.MAX_RUN_COST, message)


class RecordedAnswers(Protocol):
    """Stands in for every model during a replay. Both methods raise ReplayDiffers if there is no answer."""

    async def answer(self, call: ModelCall) -> RecordedCall:
        """The recorded answer to this very request."""
        ...

    def any_answer(self, call: ModelCall) -> RecordedCall:
        """A recorded answer from the same route, whatever was asked. It is not used up."""
        ...


@dataclass(slots=True)
class Meter:
    """One trial's spending. Call `admit` before each paid call: it raises TrialError if a limit is reached."""

    prices: Prices
    budget: Budget = field(default_factory=Budget)
    max_cost: float | None = None
    spend: Spend = field(default_factory=dict)
    generations: list[Generation] = field(default_factory=list)
    recording: list[RecordedCall] = field(default_factory=list)
    earlier_cost: float = 0.0  # dollars that the trial spent before the run was resumed
    deadline: asyncio.Timeout | None = None  # of the turn that is under way, or of opening the conversation
    waited_ms: float = 0.0
    on_recorded: Callable[[ModelCall, RecordedCall], None] | None = None  # set where the trial is to be replayed later
    playback: RecordedAnswers | None = None  # set in a replay, which must send nothing to a provider
    not_replayable: str = ""  # why the recording does not hold all that the agent asked of a model
    unseen: Usage = field(default_factory=Usage)  # of the agent's calls that are known to have gone around the proxy

    @property
    def limited(self) -> bool:
        return self.max_cost is not None or self.budget.limit is not None

    def admit(self) -> None:
        self.check()
        self.budget.admit()

    def check(self) -> None:
        if self.max_cost is None:
            return
        if (spent := self.earlier_cost + total(self.spend.values()).known_cost) > self.max_cost + 1e-12:
            message = f"the trial cost {dollars(spent)}, over its limit of {dollars(self.max_cost)}; raise max_cost"
            raise TrialError(FaultKind.MAX_COST, message)

    async def wait(self, seconds: float) -> None:
        """Waits before a call is sent again. The time counts towards neither a turn's latency nor its timeout."""
        if self.deadline and (when := self.deadline.when()) and not self.deadline.expired():
            self.deadline.reschedule(when + seconds)
        self.waited_ms += seconds * 1000
        await asyncio.sleep(seconds)

    async def off_the_clock(self, work: Awaitable[T]) -> T:
        """Holds the timeout while the trial waits for something that is not the agent's doing."""
        if not (deadline := self.deadline) or deadline.expired() or (when := deadline.when()) is None:
            return await work
        clock = asyncio.get_running_loop().time
        left = when - clock()
        deadline.reschedule(None)
        try:
            return await work
        finally:
            deadline.reschedule(clock() + left)

    def charge(self, role: Role, usage: Usage) -> None:
        add_spend(self.spend, {role: usage})
        self.budget.spent += usage.known_cost

    def note_unseen(self, usage: Usage) -> None:
        self.unseen += usage
        self.not_replayable = "the agent reports model calls or tokens that did not pass through the proxy"

    def record(self, generation: Generation) -> None:
        self.generations.append(generation)
        self.charge(generation.role, generation.usage)
