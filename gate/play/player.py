"""Plays one trial: opens a conversation with the agent, and sends the user's messages."""

import asyncio
import contextlib
import os
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field
from typing import Protocol

from gate.agents.base import Agent, Conversation, Message, SendMessage
from gate.config.settings import Limits, Settings
from gate.core.case import Case, Mock, Turn
from gate.core.errors import FaultKind, TrialError
from gate.core.transcript import Exchange, Transcript
from gate.core.trial import Trial
from gate.llm.meter import Budget, Meter
from gate.llm.prices import Prices

Baggage = Callable[[Case, Trial], str]
"""Gives the W3C baggage header with which an agent's own spans join the trial's trace."""


class Simulator(Protocol):
    def turns(self, case: Case, transcript: Transcript, meter: Meter) -> AsyncIterator[Turn]:
        """The user's messages for `case.script`. The agent's reply is in `transcript` before the next is asked for."""
        ...


@dataclass(slots=True, kw_only=True)
class Player:
    limits: Limits
    prices: Prices
    budget: Budget = field(default_factory=Budget)
    mocks: tuple[Mock, ...] = ()
    mock_all: bool = False
    simulator: Simulator | None = None
    baggage: Baggage | None = None
    before_turn: Callable[[Case, Trial], Awaitable[None]] | None = None  # may delay the turn, or end the trial

    @classmethod
    def of(cls, settings: Settings, prices: Prices, budget: Budget) -> "Player":
        """A player with the limits and the mocks of gate.yaml."""
        mocks = tuple(rule.to_mock() for rule in settings.mocks)
        return cls(limits=settings.limits, prices=prices, budget=budget, mocks=mocks, mock_all=settings.mock_all)

    def begin(self, case: Case, trial: Trial) -> Meter:
        """Set the trial's ids and start time, and give the meter that counts its spending."""
        trial.conversation_id = str(uuid.uuid4())
        trial.trace_id, trial.span_id = os.urandom(16).hex(), os.urandom(8).hex()
        trial.started = time.time()
        max_cost = case.limits.max_cost or self.limits.max_cost
        return Meter(self.prices, self.budget, max_cost, trial.spend, trial.generations, trial.recording)

    async def play(self, case: Case, trial: Trial, agent: Agent, meter: Meter) -> None:
        """Fill in the trial's transcript. Raises TrialError where the conversation could not be finished."""
        mocks, mock_all = case.mocks + self.mocks, case.mock_all or self.mock_all
        conversation = Conversation(
            trial.conversation_id, case, meter, trial.transcript, self._max_messages(case), mocks, mock_all
        )
        history: list[dict[str, str]] = []
        async with contextlib.AsyncExitStack() as stack:
            async with _deadline(max(self.limits.timeout, 30), "open a conversation") as meter.deadline:
                talk = await stack.enter_async_context(agent.converse(conversation))
            meter.deadline = None
            for turn in case.turns:
                await self._exchange(turn, talk, conversation, trial, history)
            if case.script is not None:
                assert self.simulator is not None
                async for turn in self.simulator.turns(case, trial.transcript, meter):
                    await self._exchange(turn, talk, conversation, trial, history)

    def _max_messages(self, case: Case) -> int:
        if case.limits.max_messages:
            return case.limits.max_messages
        if "max_messages" in self.limits.model_fields_set:
            return self.limits.max_messages
        # The default stops runaway conversations. It never cuts short one that the user wrote or asked for.
        simulated = 0 if case.script is None else case.limits.simulated_turns
        return max(self.limits.max_messages, 2 * (len(case.turns) + simulated))

    async def _exchange(
        self, turn: Turn, talk: SendMessage, conversation: Conversation, trial: Trial, history: list[dict[str, str]]
    ) -> None:
        if len(history) + 2 > conversation.max_messages:
            cause = f"the conversation ran into its limit of {conversation.max_messages} messages; raise max_messages"
            raise TrialError(FaultKind.MAX_MESSAGES, cause)
        if self.before_turn:
            await self.before_turn(conversation.case, trial)
        conversation.meter.admit()
        exchange = Exchange(turn.user, None, time.time(), 0.0, turn.human_delay_ms, os.urandom(8).hex())
        trial.transcript.exchanges.append(exchange)
        history.append({"role": "user", "content": turn.user})
        trace = {}
        if self.baggage:
            sampled = "00" if trial.traced_by == "gate" else "01"  # 00 asks the agent to send no spans of its own
            parent = f"00-{trial.trace_id}-{exchange.span_id}-{sampled}"
            trace = {"traceparent": parent, "baggage": self.baggage(conversation.case, trial)}
        message = Message(turn.user, list(history), conversation.case.metadata | turn.metadata, trace)
        meter = conversation.meter
        ours_before = self.prices.loading_ms + meter.waited_ms
        try:
            async with _deadline(self.limits.timeout, "answer") as meter.deadline:
                exchange.reply = await talk(message)
        finally:
            meter.deadline = None
            ours = self.prices.loading_ms + meter.waited_ms - ours_before
            exchange.latency_ms = round(message.latency_ms or max(message.elapsed_ms() - ours, 0.001), 3)
        history.append({"role": "assistant", "content": exchange.reply.text})
        conversation.meter.check()


@contextlib.asynccontextmanager
async def _deadline(seconds: float, task: str) -> AsyncIterator[asyncio.Timeout]:
    try:
        async with asyncio.timeout(seconds) as timeout:
            yield timeout
    except TimeoutError:
        cause = f"timeout: the agent did not {task} within {seconds:g} s; raise limits.timeout if it needs longer"
        raise TrialError(FaultKind.TIMEOUT, cause) from None
