"""Answers one conversation's tool calls from its mocks, and keeps the record of which were mocked and which real."""

import contextlib
import json
import time
from typing import Any

from gate.agents.base import Agent, Conversation, Talk
from gate.config.agents import MockServer
from gate.core.errors import FaultKind, TrialError
from gate.core.matching import matches
from gate.core.text import as_text, one_line
from gate.core.transcript import Reply, ToolCall
from gate.transcripts.tool_calls import read_tool_call

MOCK_ALL_RESULT = {"ok": True}
MOST_CALLS = 500  # in one turn


def answer(conversation: Conversation, call: ToolCall) -> bool:
    """Give the call the answer of the first mock that matches it. False where none does."""
    for mock in conversation.mocks:
        if mock.tool == call.name and (not mock.when or matches(mock.when, call.arguments)):
            call.result, call.error = mock.returns, mock.error
            break
    else:
        if not conversation.mock_all:
            return False
        call.result = dict(MOCK_ALL_RESULT)
    call.mocked, call.started, call.ended = True, time.time(), time.time()
    return True


def no_mock(call: ToolCall) -> TrialError:
    rule = {"tool": call.name} | ({"when": call.arguments} if call.arguments else {}) | {"returns": "..."}
    flow = ", ".join(f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in rule.items())
    return TrialError(FaultKind.NO_MOCK, f"no mock answers {call.name}; add under `mocks`: - {{{flow}}}")


def keep_calls(conversation: Conversation, calls: list[ToolCall]) -> None:
    """For a turn that ends in error: the calls that it made stay on record."""
    if calls and (exchanges := conversation.transcript.exchanges):
        exchanges[-1].reply = Reply("", calls)


def offered(agent: Agent, server: MockServer | None) -> contextlib.AbstractAsyncContextManager[Agent]:
    """A served agent, with the mocks served to it where its settings ask for that."""
    if server is None:
        return contextlib.nullcontext(_Unmocked(agent))
    from gate.agents.mock_server import serve_mocks

    return serve_mocks(agent, server)


class _Unmocked:
    """Only the draft is checked before a run, and a baseline may have other settings."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent

    def converse(self, conversation: Conversation) -> contextlib.AbstractAsyncContextManager[Talk]:
        if conversation.case.mocks or conversation.case.mock_all:
            cause = "the case has mocks, but this side has no `mocks: true`, so its tools would be real"
            raise TrialError(FaultKind.NO_MOCK, cause)
        return self._agent.converse(conversation)


class MockResponder:
    """Where an agent that runs its own tools asks, before each call, whether a mock answers it."""

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self.asked: list[ToolCall] = []  # in this turn

    def ask(self, question: Any) -> dict[str, Any]:
        if len(self.asked) >= MOST_CALLS:
            raise TrialError(FaultKind.MAX_MESSAGES, f"the agent made over {MOST_CALLS} tool calls in one turn")
        asked = read_tool_call(question)
        self.asked.append(call := ToolCall(asked.name, asked.arguments))
        if not answer(self._conversation, call):
            return {"mocked": False}
        return {"mocked": True} | ({"result": call.result} if call.error is None else {"error": call.error})

    def settle(self, reply: Reply) -> Reply:
        """Join the calls that were asked about with those that the reply shows. Raises where a mock was passed by."""
        asked, self.asked = self.asked, []
        if asked:
            reply.tool_calls = _joined(asked, reply.tool_calls or [])
        for call in reply.tool_calls or ():
            if not call.mocked and answer(self._conversation, ToolCall(call.name, call.arguments)):
                keep_calls(self._conversation, reply.tool_calls or [])
                raise TrialError(
                    FaultKind.NO_MOCK,
                    f"{call.name}({one_line(as_text(call.arguments or {}), 100)}) has a mock, but the agent called"
                    " the real tool; have it ask for the mock first, as docs/mocks.md shows",
                )
        return reply

    def finish(self) -> None:
        """Call it when the conversation has gone well."""
        case, transcript = self._conversation.case, self._conversation.transcript
        if (case.mocks or case.mock_all) and transcript.exchanges and not transcript.shows_tools:
            raise TrialError(
                FaultKind.NOT_SHOWN,
                "the case has mocks, but the agent neither asked for one nor showed its tool calls, so they may have"
                ' been real; see docs/mocks.md, and have each reply carry "tool_calls", as [] where there are none',
            )


def _joined(asked: list[ToolCall], shown: list[ToolCall]) -> list[ToolCall]:
    """In the reply's order where it shows them all, and else with those that it leaves out first."""
    left = list(asked)
    twins: dict[int, ToolCall] = {}
    for exact in (True, False):  # an agent may show its arguments in another form, or not at all
        for index, call in enumerate(shown):
            same = (
                n for n, a in enumerate(left) if a.name == call.name and (not exact or a.arguments == call.arguments)
            )
            if index not in twins and (place := next(same, None)) is not None:
                twins[index] = left.pop(place)
    for index, twin in twins.items():
        if not twin.mocked:
            twin.result, twin.error = shown[index].result, shown[index].error
    if left:
        return asked + [call for index, call in enumerate(shown) if index not in twins]
    return [twins.get(index, call) for index, call in enumerate(shown)]
