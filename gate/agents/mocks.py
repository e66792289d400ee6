"""Answers a conversation's tool calls from its mocks, and records which calls were mocked and which were real."""

import contextlib
import json
import time
from collections.abc import Sequence
from typing import Any

from gate.agents.base import Conversation, Message
from gate.core.case import Mock
from gate.core.errors import FaultKind, TrialError
from gate.core.json_data import items, matches
from gate.core.text import as_text, one_line
from gate.core.transcript import Reply, ToolCall
from gate.transcripts.tool_calls import read_tool_call

MOCK_ALL_RESULT = {"ok": True}
MAX_CALLS = 500  # in one turn


class MocksBypassed(TrialError):
    """The agent ran mocked `tools` for real. If none is named, nothing shows whether it did."""

    def __init__(self, message: str, tools: Sequence[str] = ()) -> None:
        super().__init__(FaultKind.NO_MOCK if tools else FaultKind.NOT_SHOWN, message)
        self.tools = list(dict.fromkeys(tools))


def find_mock(conversation: Conversation, call: ToolCall) -> Mock | None:
    """The first mock that matches the call."""
    for mock in conversation.mocks:
        if mock.tool == call.name and (not mock.when or matches(mock.when, call.arguments)):
            return mock
    return None


def next_answer(conversation: Conversation, call: ToolCall) -> Mock | None:
    """Like `find_mock`, but it counts the call, so that a sequence moves on."""
    if (mock := find_mock(conversation, call)) is None:
        return None
    conversation.mock_calls[id(mock)] += 1
    return mock.answer(conversation.mock_calls[id(mock)] - 1)


def apply_mock(conversation: Conversation, call: ToolCall) -> bool:
    """Gives the call the result of the first mock that matches it. Returns False if there is none."""
    if mock := next_answer(conversation, call):
        call.result, call.error = mock.returns, mock.error
    elif conversation.mocks_all_of(call.name):
        call.result = dict(MOCK_ALL_RESULT)
    else:
        return False
    call.mocked, call.started, call.ended = True, time.time(), time.time()
    return True


def missing_mock_error(call: ToolCall) -> TrialError:
    rule = {"tool": call.name} | ({"when": call.arguments} if call.arguments else {}) | {"returns": "..."}
    flow = ", ".join(f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in rule.items())
    return TrialError(FaultKind.NO_MOCK, f"no mock answers {call.name}; add under `mocks`: - {{{flow}}}")


def record_calls(conversation: Conversation, calls: list[ToolCall]) -> None:
    """Puts the tool calls of a turn that ends in an error into the transcript."""
    if calls and (exchanges := conversation.transcript.exchanges):
        exchanges[-1].reply = Reply("", calls)


class MockResponder(contextlib.AbstractContextManager["MockResponder"]):
    """Serves an agent that runs its own tools. Before each call, the agent asks whether a mock answers it."""

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self.asked: list[ToolCall] = []  # in this turn
        self.message: Message | None = None  # that the agent is answering

    def ask(self, question: Any) -> dict[str, Any]:
        if len(self.asked) >= MAX_CALLS:
            raise TrialError(FaultKind.MAX_MESSAGES, f"the agent made over {MAX_CALLS} tool calls in one turn")
        asked = read_tool_call(question)
        self.asked.append(call := ToolCall(asked.name, asked.arguments))
        if not apply_mock(self._conversation, call):
            return {"mocked": False}
        return {"mocked": True} | ({"result": call.result} if call.error is None else {"error": call.error})

    def merge_calls(self, reply: Reply) -> Reply:
        """Adds the calls that the agent asked about to its reply. Raises if it called a mocked tool without asking."""
        asked, self.asked, self.message = self.asked, [], None
        if asked:
            reply.tool_calls = _merge(asked, reply.tool_calls or [])
        self._refuse_real_calls(reply.tool_calls or [], asked)
        return reply

    def _refuse_real_calls(self, calls: list[ToolCall], asked: list[ToolCall]) -> None:
        unasked = [call for call in calls if not any(call is other for other in asked)]
        if real := [call for call in unasked if not call.mocked and self._has_mock(call)]:
            record_calls(self._conversation, calls)
            raise MocksBypassed(
                f"{real[0].name}({one_line(as_text(real[0].arguments or {}), 100)}) has a mock, but the agent called"
                " the real tool; have it ask for the mock first, as docs/reference/mocks.md shows",
                [call.name for call in real],
            )

    def _has_mock(self, call: ToolCall) -> bool:
        """A call whose arguments were not shown may match any mock of its tool."""
        conversation = self._conversation
        is_unknown = call.arguments is None and not conversation.is_proxied  # the proxy saw them
        may_match = is_unknown and any(mock.tool == call.name for mock in conversation.mocks)
        return conversation.mocks_all_of(call.name) or may_match or find_mock(conversation, call) is not None

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        """Records the calls of a turn that broke off. Raises if nothing shows that the agent used the case's mocks."""
        record_calls(self._conversation, self.asked)
        if self.message and error_type and issubclass(error_type, TrialError):  # a fresh start would repeat a real call
            shown = []
            for call in items(self.message.shown_calls):
                with contextlib.suppress(TrialError):
                    shown.append(read_tool_call(call))
            self._refuse_real_calls(_merge(self.asked, shown), self.asked)
        case, transcript = self._conversation.case, self._conversation.transcript
        if not error_type and (case.mocks or case.mock_all) and transcript.exchanges and not transcript.shows_tools:
            raise MocksBypassed(
                "the case has mocks, but the agent neither asked for one nor showed its tool calls, so they may have"
                ' been real; have each reply carry "tool_calls", as [] where there are none (docs/reference/mocks.md)',
            )


def _merge(asked: list[ToolCall], shown: list[ToolCall]) -> list[ToolCall]:
    """Lists each call once. The order is the reply's if it shows every call; otherwise the asked ones come first."""
    unmatched = list(asked)
    matched: dict[int, ToolCall] = {}  # the asked call for an index of `shown`
    for exact in (True, False):  # an agent may show its arguments in another form, or not at all
        for index, call in enumerate(shown):
            candidates = (
                position
                for position, other in enumerate(unmatched)
                if other.name == call.name and (not exact or other.arguments == call.arguments)
            )
            if index not in matched and (position := next(candidates, None)) is not None:
                matched[index] = unmatched.pop(position)
    for index, call in matched.items():
        if not call.mocked:
            call.result, call.error = shown[index].result, shown[index].error
    if unmatched:
        return asked + [call for index, call in enumerate(shown) if index not in matched]
    return [matched.get(index, call) for index, call in enumerate(shown)]
