"""Plays an agent of pydantic-ai. gate_objects.py describes what a module like this one offers."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, Any

from pydantic_ai import DeferredToolRequests, DeferredToolResults, ToolDenied, UsageLimits, capture_run_messages
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import BaseToolCallPart, BaseToolReturnPart, RetryPromptPart, ToolCallPart

if TYPE_CHECKING:
    from gate.agents.bootstrap.gate_objects import Turn


class Watcher(AbstractCapability):
    """Tells the turn of each model call and each tool call."""

    def __init__(self, turn: Turn) -> None:
        self.turn = turn

    async def before_model_request(self, _: Any, request_context: Any) -> Any:
        self.turn.spare(output_tools=[tool.name for tool in request_context.model_request_parameters.output_tools])
        return request_context

    async def after_model_request(self, _: Any, *, request_context: Any, response: Any) -> Any:
        kinds = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
        self.turn.note_usage(response.model_name, **{kind: getattr(response.usage, kind) for kind in kinds})
        for part in response.parts:
            if isinstance(part, BaseToolCallPart):
                is_hosted = not isinstance(part, ToolCallPart)
                self.turn.note_call(part.tool_call_id, part.tool_name, part.args or {}, is_hosted=is_hosted)
        return response


def note_results(turn: Turn, messages: list[Any]) -> None:
    for part in (part for message in messages for part in message.parts):
        if isinstance(part, BaseToolReturnPart):
            turn.note_result(part.tool_call_id, part.content, is_error=part.outcome != "success")
        elif isinstance(part, RetryPromptPart):
            turn.note_result(part.tool_call_id, part.content, is_error=True)


async def prepare(agent: Any, stack: contextlib.AsyncExitStack) -> Any:
    await stack.enter_async_context(agent)  # its MCP servers then stay up between turns
    return agent


class Chat:
    def __init__(self, agent: Any, deps: Any) -> None:
        self._agent = agent
        self._deps = deps
        self._history: list[Any] = []
        self._paused: Any = None  # the calls that wait for approval, or for a result from outside

    async def answer(self, turn: Turn) -> Any:
        options = {"deferred_tool_results": self._decide(turn)} if self._paused else {"user_prompt": turn.text}
        if turn.max_model_calls:
            options["usage_limits"] = UsageLimits(request_limit=turn.max_model_calls)
        with capture_run_messages() as messages:
            try:
                result = await self._agent.run(
                    message_history=self._history, deps=self._deps, capabilities=[Watcher(turn)], **options
                )
            except Exception:
                note_results(turn, messages[len(self._history) :])
                raise
        note_results(turn, result.new_messages())
        self._history = result.all_messages()
        if isinstance(result.output, DeferredToolRequests):
            self._paused = result.output
            calls = (*result.output.approvals, *result.output.calls)
            return turn.ask_for_approval((call.tool_name, call.args or {}) for call in calls)
        return result.output

    def _decide(self, turn: Turn) -> Any:
        paused, self._paused = self._paused, None
        results = DeferredToolResults()
        for call in paused.approvals:
            results.approvals[call.tool_call_id] = turn.approves or ToolDenied(turn.reject(call.tool_name))
        for call in paused.calls:
            results.calls[call.tool_call_id] = turn.metadata.get("resume", turn.text)
        return results
