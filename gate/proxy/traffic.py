"""What the proxy has seen of one conversation: tool calls and their results, generations, cost, and the recording."""

import asyncio
import contextlib
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from gate.core.codec import digest
from gate.core.errors import FaultKind, TrialError
from gate.core.recording import RecordedCall
from gate.core.reply import why_unfinished
from gate.core.spend import Usage
from gate.core.text import as_text, one_line
from gate.core.transcript import Generation, ToolCall
from gate.llm.apis.base import Item, Json, ModelRequest
from gate.llm.dialects import ToolRequest
from gate.llm.meter import Meter
from gate.net.addresses import without_login
from gate.proxy.hidden_calls import HiddenCalls
from gate.proxy.provider_call import ProviderCall, as_stored
from gate.transcripts.blanking import without_times
from gate.transcripts.tool_calls import json_or_text, read_tool_call

MAX_RECORDING_BYTES = 16_000_000
_GIVING_UP_SECONDS = 1.0  # a call that the agent drops sooner was not waited for, as when a guardrail trips


class Mocks(Protocol):
    """A conversation's mocks."""

    @property
    def tools(self) -> Sequence[str]:
        """Those that its rules name."""
        ...

    def covers(self, tool: str) -> bool:
        """Whether some call of this tool would be mocked."""
        ...

    def apply(self, call: ToolCall) -> bool:
        """Gives the call a mock's result. Returns False if no mock answers it."""
        ...


@dataclass(slots=True)
class TurnTraffic:
    reached_model: bool = False
    calls: list[ToolCall] = field(default_factory=list)
    shown_usage: Usage = field(default_factory=Usage)  # of the answers that the agent got, and so could report itself
    outages: dict[str, TrialError] = field(default_factory=dict)  # by what was asked, until that is answered
    unfinished: tuple[str, str] | None = None  # the last answer's text, and how it was cut off or filtered
    last_answered: float = 0.0
    withheld: list[str] = field(default_factory=list)  # streamed texts that were hidden along with mocked calls


@dataclass(eq=False)
class Traffic:
    meter: Meter
    mocks: Mocks | None = None
    is_greeting: bool = False  # the proxy answers each call itself
    asks_for_usage: bool = True  # False once the provider has refused to count the tokens of a stream
    turn: TurnTraffic = field(default_factory=TurnTraffic)
    turn_number: int = -1
    hidden: HiddenCalls = field(default_factory=HiddenCalls)
    error: TrialError | None = None  # once it is set, every further call is refused
    unread: str | None = None  # a call that may have held tool calls, and that the proxy could not read
    reached_model: asyncio.Event = field(default_factory=asyncio.Event)
    _under_way: set[asyncio.Future[None]] = field(default_factory=set)
    _without_result: list[tuple[str, ToolCall]] = field(default_factory=list)
    _definitions: dict[str, tuple[str, list[Json]]] = field(default_factory=dict)  # prompt and tools, by response
    _recorded_bytes: int = 0

    def stop(self, error: TrialError) -> None:
        self.error = self.error or error

    def begin_turn(self) -> TurnTraffic:
        self.turn, self.turn_number = TurnTraffic(), self.turn_number + 1
        return self.turn

    @contextlib.contextmanager
    def call_under_way(self) -> Iterator[None]:
        self._under_way.add(ended := asyncio.get_running_loop().create_future())
        try:
            yield
        finally:
            self._under_way.remove(ended)
            ended.set_result(None)

    @property
    def is_busy(self) -> bool:
        return bool(self._under_way)

    async def settle(self, seconds: float) -> None:
        """Waits for the calls under way. An agent may reply before the proxy has read the end of a stream."""
        await asyncio.wait(self._under_way, timeout=seconds)

    def note_request(self, request: ModelRequest) -> None:
        """Takes from a request the results of the calls that the agent was last shown."""
        self.turn.reached_model = True
        self.reached_model.set()
        asked_at = max((index for index, item in enumerate(request.items) if item.calls), default=0)
        for result in (result for item in request.items[asked_at:] for result in item.results):
            for index, (call_id, call) in enumerate(self._without_result):
                if call_id == result.call_id or (not (call_id and result.call_id) and call.name == result.name):
                    del self._without_result[index]
                    call.ended = time.time()
                    if result.is_error:
                        call.error = as_text(result.content) or "the tool failed"
                    else:
                        call.result = json_or_text(result.content)
                    break

    def note_tool_calls(self, reply: Item) -> list[ToolCall]:
        """Gives the reply's calls, with the results of those that a mock answers."""
        self.turn.calls += (replace(call, arguments=json_or_text(call.arguments)) for call in reply.hosted_calls)
        calls = [self._tool_call(request) for request in reply.calls]
        self.turn.calls += calls
        return calls

    def _tool_call(self, request: ToolRequest) -> ToolCall:
        call = read_tool_call({"name": request.name, "arguments": request.arguments})
        if self.mocks and self.mocks.apply(call):
            return call
        if self.mocks and not isinstance(call.arguments, dict) and self.mocks.covers(call.name):
            # A framework may repair the arguments, and then make the very call that a rule was meant to catch.
            call.error, call.mocked = "the arguments are not a JSON object", True
        else:
            call.started = time.time()
            self._without_result.append((request.id, call))
        return call

    def note_call(self, call: ProviderCall) -> Usage:
        """Counts, records and stores a call that has ended. Gives what it cost."""
        if call.outage and call.origin.request.method == "POST":
            self._note_outage(call, call.outage)
        elif call.is_success:
            if self.turn.outages:
                self.turn.outages.pop(without_times(call.origin.subject), None)
            self.turn.last_answered = time.time()
        if call.status and not self.meter.playback:
            self._record(call)
        if call.request is None:
            return Usage()
        cause = why_unfinished(call.response)
        self.turn.unfinished = (call.reply.text, cause) if call.reply and cause else None
        self.meter.record(generation := self._generation(call, call.request))
        return generation.usage

    def note_dropped(self, call: ProviderCall) -> None:
        """The agent hung up before the answer was complete."""
        waited = time.time() - call.started
        if waited >= _GIVING_UP_SECONDS and self.turn.last_answered < call.started and not call.answer:
            cause = f"{call.provider} had not answered after {waited:.0f} s, when the agent gave up"
            self._note_outage(call, TrialError(FaultKind.TIMEOUT, cause))

    def _note_outage(self, call: ProviderCall, outage: TrialError) -> None:
        """The prompt of a retry may have been written anew, with a later time in it."""
        self.turn.outages[without_times(call.origin.subject)] = outage

    def _generation(self, call: ProviderCall, request: ModelRequest) -> Generation:
        if request.inherits and (earlier := self._definitions.get(request.follows)):
            request = replace(request, system=earlier[0], tools=earlier[1])
        usage, error = Usage(), None
        if call.api and call.response:
            self._definitions[as_text(call.response.get("id"))] = request.system, request.tools
            reported, prices, url = call.api.usage(call.response), self.meter.prices, call.origin.upstream
            usage = prices.usage_of(request.model, reported, url)
            if usage.cost is None and call.api.model(call.response) not in ("", request.model):
                usage = prices.usage_of(call.api.model(call.response), reported, url)  # as for a deployment in Azure
        elif not call.is_success:
            error = str(call.outage or one_line(f"{call.status}: {call.answer[:2000].decode(errors='replace')}", 300))
        output = call.reply and (call.reply.as_chat() if call.reply.calls else call.reply.text)
        return Generation(
            *("agent", request.model, request.as_chat(), output, usage, call.started, time.time(), error),
            tools=request.tools,
            settings=request.settings,
        )

    def _record(self, call: ProviderCall) -> None:
        self._recorded_bytes += len(call.body) + (0 if call.response else len(call.answer))
        if self._recorded_bytes > MAX_RECORDING_BYTES:
            self.meter.not_replayable = f"a trial has over {MAX_RECORDING_BYTES // 1_000_000} MB of model traffic"
            return self.meter.recording.clear()
        origin = call.origin
        upstream, path, headers = without_login(origin.upstream), origin.path_without_keys(), origin.behaviour_headers()
        request = call.data or as_stored(call.body)
        recorded = RecordedCall(
            turn=self.turn_number,
            api=call.api.name if call.api else None,
            upstream=upstream,
            method=origin.request.method,
            path=path,
            headers=headers,
            request=request,
            request_hash=digest([upstream, origin.request.method, path, headers, request]),
            status=call.status,
            content_type=call.headers.get("content-type", ""),
            response=call.response or as_stored(call.answer),
            layout=call.layout,
            started=call.started,
            ended=time.time(),
        )
        if self.meter.on_recorded:
            self.meter.on_recorded(call.described(), recorded)
        return self.meter.recording.append(recorded)
