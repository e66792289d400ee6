"""An agent behind the model proxy. Its replies gain the tool calls and the cost that the proxy saw."""

import asyncio
import contextlib
import uuid
from collections import Counter
from collections.abc import AsyncIterator
from dataclasses import dataclass, field, replace

from gate.agents import mocks
from gate.agents.base import Agent, AgentContext, Conversation, Message, Observed, SendMessage
from gate.agents.proxy_instances import Instances, OpenAgent
from gate.config.agents import AgentSettings
from gate.config.proxy import ProxySettings
from gate.core.case import Case
from gate.core.errors import FaultKind, TrialError
from gate.core.spend import Usage
from gate.core.transcript import Generation, Reply, ToolCall, Transcript
from gate.llm.meter import Meter
from gate.net.addresses import without_login
from gate.proxy.model_server import model_server
from gate.proxy.traffic import Traffic, TurnTraffic
from gate.proxy.upstreams import find_upstreams

GREETING = "Hello, what can you help me with?"  # many agents answer a bare hello without their model
_SETTLING_SECONDS = 0.25
_WAIT_FOR_PROOF = 10.0  # seconds for which a trial without mocks is waited for, before the agent is greeted


@contextlib.asynccontextmanager
async def open_proxied(
    settings: AgentSettings, proxy: ProxySettings, context: AgentContext, open_one: OpenAgent
) -> AsyncIterator[Agent]:
    env = {**context.env, **settings.env}
    upstreams = find_upstreams(env, context.own_folders(), proxy.env)
    for url in dict.fromkeys(upstreams.values()):
        names = " and ".join(name for name in upstreams if upstreams[name] == url)
        context.announce(f"Model proxy: {names} to {without_login(url)}")
    async with (
        model_server(upstreams, env, context.redactor) as server,
        Instances(settings, context, server, open_one) as instances,
    ):
        yield ProxiedAgent(instances, proxy, context)


@dataclass(frozen=True, slots=True)
class _ConversationMocks:
    conversation: Conversation

    @property
    def tools(self) -> list[str]:
        return [mock.tool for mock in self.conversation.mocks]

    def covers(self, tool: str) -> bool:
        return tool in self.tools or self.conversation.mocks_all_of(tool)

    def apply(self, call: ToolCall) -> bool:
        return mocks.apply_mock(self.conversation, call)


@dataclass(eq=False)
class ProxiedAgent:
    instances: Instances
    settings: ProxySettings
    context: AgentContext
    _is_proven: bool = False  # the agent's calls have been seen to reach the proxy
    _failed_greetings: set[bool] = field(default_factory=set)  # True for one in a replay, which has no provider
    _proving: asyncio.Lock = field(default_factory=asyncio.Lock)
    _without_mocks: set[Traffic] = field(default_factory=set)  # the conversations under way that could prove it

    @contextlib.asynccontextmanager
    async def converse(self, conversation: Conversation) -> AsyncIterator[SendMessage]:
        has_mocks = conversation.has_mocks
        conversation.never_mock.update(self.settings.never_mock)
        if has_mocks and not self._is_proven:
            await conversation.meter.off_the_clock(self._prove(conversation))
        conversation.is_proxied = True
        traffic = Traffic(conversation.meter, _ConversationMocks(conversation) if has_mocks else None)
        seen_by_proxy: list[Reply] = []

        async def send(message: Message) -> Reply:
            reply, turn = await _play_turn(send_to_agent, message, conversation, traffic)
            observed = message.observed
            reply.withheld = "" if observed else "\n".join(turn.withheld)  # an object's reply is its last output alone
            seen = [call for call in turn.calls if call.mocked or not (observed and call.name in observed.left_out)]
            if reply.tool_calls is not None:
                reply.tool_calls = _with_hidden_calls(reply.tool_calls, seen, is_partial=observed is not None)
            elif turn.reached_model:
                reply.tool_calls = seen
                seen_by_proxy.append(reply)
            return reply

        self._without_mocks |= set() if has_mocks else {traffic}
        try:
            async with self.instances.converse(conversation, traffic) as send_to_agent:
                yield send
        finally:
            self._without_mocks.discard(traffic)
            self._is_proven |= traffic.reached_model.is_set()
            traffic.reached_model.set()  # nobody need wait for this one any longer
        if traffic.unread:
            for reply in seen_by_proxy:
                reply.tool_calls = None
            if (warning := f"{traffic.unread}, so such a trial's tools are not shown") not in self.context.warnings:
                self.context.warnings.append(warning)

    async def _prove(self, conversation: Conversation) -> None:
        """Raises TrialError unless the agent's calls reach the proxy. Otherwise its mocked tools would run for real."""
        async with self._proving:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_WAIT_FOR_PROOF):
                    while not self._is_proven and (traffic := next(iter(self._without_mocks), None)):
                        await traffic.reached_model.wait()
                        self._is_proven |= traffic in self._without_mocks
            is_replay = conversation.meter.playback is not None
            if not (self._is_proven or is_replay in self._failed_greetings):
                await self._greet(conversation)
                self._failed_greetings.add(is_replay)
        if not self._is_proven:
            raise TrialError(
                FaultKind.NO_MOCK,
                "not played: the case has mocks, but no model call of the agent has reached the proxy, so its tools"
                " could be real; have the agent take its model's address from a variable that the proxy sets,"
                " or, if it answers a greeting without its model, add a case without mocks (docs/reference/mocks.md)",
            )

    async def _greet(self, like: Conversation) -> None:
        """Says hello, and has the proxy answer in the model's place. The agent's reply does not matter."""
        case = Case(name="greeting", file="", line=0, format="native", variables=like.case.variables)
        meter = Meter(like.meter.prices, playback=like.meter.playback)
        conversation = Conversation(str(uuid.uuid4()), case, meter, Transcript(), 2, is_proxied=True, is_greeting=True)
        # An agent that asks for mocks itself may do so before its first model call.
        conversation.mocks, conversation.mock_all, conversation.never_mock = like.mocks, like.mock_all, like.never_mock
        traffic = Traffic(meter, is_greeting=True)
        message = Message(GREETING, [{"role": "user", "content": GREETING}], dict(like.case.metadata))
        try:
            async with (
                self.instances.converse(conversation, traffic) as send,
                asyncio.timeout(self.context.startup_timeout),
            ):
                await send(message)
        except (TrialError, TimeoutError) as error:
            if not traffic.reached_model.is_set():
                silent = TrialError(FaultKind.TIMEOUT, "timeout: the agent did not answer a greeting")
                raise traffic.error or (error if isinstance(error, TrialError) else silent) from None
        self._is_proven |= traffic.reached_model.is_set()


async def _play_turn(
    send: SendMessage, message: Message, conversation: Conversation, traffic: Traffic
) -> tuple[Reply, TurnTraffic]:
    """Raises the proxy's own error or the provider's outage, whatever the agent made of it."""
    turn, meter = traffic.begin_turn(), conversation.meter
    spent_before, generations_before = meter.spend.get("agent", Usage()), len(meter.generations)
    try:
        try:
            reply = await send(message)
        except TrialError:
            await _require_no_outage(traffic, message)
            raise
        await _require_no_outage(traffic, message)
        if turn.unfinished and turn.unfinished[0].strip() == reply.text.strip():
            raise TrialError(FaultKind.BAD_REPLY, turn.unfinished[1])
    except BaseException:
        mocks.record_calls(conversation, turn.calls)
        raise
    finally:
        if message.observed:
            _charge_unseen(message.observed, turn, meter.generations[generations_before:], meter)
    if message.observed:
        return reply, turn
    seen = sum((generation.usage for generation in meter.generations[generations_before:]), Usage())
    reported = meter.spend.get("agent", Usage()) - spent_before - seen
    if reported.tokens > turn.shown_usage.tokens and (turn.shown_usage.tokens or not turn.reached_model):
        meter.note_unseen(_beyond(reported, turn.shown_usage))
    if reported.calls and turn.shown_usage.calls:
        meter.charge("agent", _reported_wins(reported, turn.shown_usage) - reported - turn.shown_usage)
    return reply, turn


async def _require_no_outage(traffic: Traffic, message: Message) -> None:
    if traffic.is_busy:
        message.stop_clock()
        await traffic.settle(_SETTLING_SECONDS)
    if error := traffic.error or next(iter(traffic.turn.outages.values()), None):
        raise error


def _charge_unseen(observed: Observed, turn: TurnTraffic, seen: list[Generation], meter: Meter) -> None:
    """Adds the framework's model calls that went around the proxy. For the others, the proxy's count stands."""
    sizes = {(generation.usage.input_tokens, generation.usage.output_tokens) for generation in seen}
    unseen_first = sorted(observed.model_calls, key=lambda usage: (usage.input_tokens, usage.output_tokens) in sizes)
    for usage in unseen_first[: max(0, len(unseen_first) - turn.shown_usage.calls)]:
        meter.charge("agent", usage)
        meter.note_unseen(usage)


def _beyond(reported: Usage, seen: Usage) -> Usage:
    """What the agent reports on top of what the proxy saw, as one call."""
    more = reported - seen
    cost = None if reported.cost is None else max(0.0, more.known_cost)
    return Usage.of_call(max(0, more.input_tokens), max(0, more.output_tokens), cost)


def _reported_wins(reported: Usage, seen: Usage) -> Usage:
    """One count for the same calls. The proxy's figures fill in what the agent left out."""
    tokens, priced = reported if reported.tokens else seen, seen if reported.cost is None else reported
    unpriced = seen.unpriced_calls if reported.cost is None else 0
    return replace(tokens, known_cost=priced.known_cost, calls=seen.calls, unpriced_calls=unpriced)


def _with_hidden_calls(reported: list[ToolCall], seen: list[ToolCall], *, is_partial: bool) -> list[ToolCall]:
    """The agent's own list, with each call that was hidden from it after the one that came before.

    A partial list also gains the real calls that it lacks.
    """
    calls, at = list(reported), 0
    unmatched = Counter(call.name for call in reported)
    for call in seen:
        unmatched[call.name] -= not call.mocked
        if call.mocked or (is_partial and unmatched[call.name] < 0):
            calls.insert(at, call)
            at += 1
        else:
            at = next((index + 1 for index in range(at, len(calls)) if calls[index].name == call.name), at)
    return calls
