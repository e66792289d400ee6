"""gate's end of a worker that plays a framework's own agent, which `object` names."""

from typing import Any

from gate.agents import json_protocol
from gate.agents.base import Conversation, Message, Observed
from gate.agents.mocks import MockResponder, find_mock, record_calls
from gate.agents.process import ChildProcess
from gate.agents.worker import Worker
from gate.core.errors import FaultKind, TrialError
from gate.core.transcript import Reply, ToolCall
from gate.transcripts.tool_calls import json_or_text, read_tool_call

NEEDS_PROXY = "remove `proxy: false`, since only the model proxy can mock the tools of an `object`"


class ObjectWorker(Worker):
    def __init__(self, child: ChildProcess, max_model_calls: int | None) -> None:
        super().__init__(child, shares_output=False)
        self._max_model_calls = max_model_calls
        self._turn: tuple[Conversation, Message] | None = None

    async def ask(self, conversation: Conversation, message: Message, responder: MockResponder) -> Reply:
        if conversation.has_mocks and not conversation.is_proxied:
            raise TrialError(FaultKind.NO_MOCK, f"not played: the case has mocks; {NEEDS_PROXY}")
        self._turn = conversation, message
        try:
            return await super().ask(conversation, message, responder)
        except TrialError:
            record_calls(conversation, [read_tool_call(call) for call in message.shown_calls or ()])
            raise

    async def receive(self) -> dict[str, Any]:
        """Deals with the lines that only this kind of worker sends."""
        while True:
            data = await super().receive()
            if not self._turn:
                return data
            conversation, message = self._turn
            if "spare" in data:
                conversation.never_mock.update(data["spare"])
            elif "about_to_run" in data:
                _refuse_if_mocked(conversation, read_tool_call(data["about_to_run"]))
            else:
                _read_report(data, conversation, message)
                return data
            await self._write({})

    async def end_conversation(self) -> None:
        self._turn = None
        await self._write({"end": True})

    def _request(self, conversation: Conversation, message: Message) -> dict[str, Any]:
        own = {
            "has_mocks": conversation.has_mocks or conversation.is_greeting,
            "max_model_calls": self._max_model_calls,
        }
        return json_protocol.build_request(conversation, message) | own


def _refuse_if_mocked(conversation: Conversation, call: ToolCall) -> None:
    """The proxy hides every mocked call that it sees, so one that reached the agent has come another way."""
    may_match = not isinstance(call.arguments, dict) and any(mock.tool == call.name for mock in conversation.mocks)
    if conversation.is_greeting or may_match or conversation.mocks_all_of(call.name) or find_mock(conversation, call):
        raise TrialError(
            FaultKind.NO_MOCK,
            f"stopped before {call.name} could run: the case has mocks, but this call did not come through the model"
            " proxy; have each model take its address from a variable that the proxy sets (docs/reference/agents.md)",
        )


def _read_report(data: dict[str, Any], conversation: Conversation, message: Message) -> None:
    for call in data.get("tool_calls") or ():
        call["result"] = json_or_text(call.get("result"))  # as the proxy reads it
    usages = [conversation.meter.prices.usage_of(call["model"], call) for call in data.get("model_calls", ())]
    message.observed = Observed(usages, frozenset(data.get("left_out", ())))
    if not conversation.is_proxied:
        for usage in usages:
            conversation.meter.charge("agent", usage)
