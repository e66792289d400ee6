"""Plays an agent of pydantic-ai. gate_objects.py describes what a module like this one offers."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, Any

from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, ToolDenied, UsageLimits, capture_run_messages
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import BaseToolCallPart, BaseToolReturnPart, RetryPromptPart, ToolCallPart

if TYPE_CHECKING:
    from gate.agents.bootstrap.gate_objects import Turn


class Watcher(AbstractCapability):
    """Tells the turn of each model call and each tool call."""

    def __init__(self, turn: Turn) -> None:
        self.turn = turn

    async def before_model_request(self, run: Any, request_context: Any) -> Any:
        note_results(self.turn, request_context.messages[-1:])
        names = {tool.name for tool in request_context.model_request_parameters.output_tools}
        self.turn.spare(output_tools=names - output_functions(run.agent))
        return request_context

    async def after_model_request(self, _: Any, *, request_context: Any, response: Any) -> Any:
        kinds = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
        self.turn.note_usage(response.model_name, **{kind: getattr(response.usage, kind) for kind in kinds})
        for part in response.parts:
            if isinstance(part, BaseToolCallPart):
                is_hosted = not isinstance(part, ToolCallPart)
                self.turn.note_call(part.tool_call_id, part.tool_name, part.args or {}, is_hosted=is_hosted)
        return response


def output_functions(agent: Any) -> set[str]:
    """The output tools that run the user's code, and so are tools like any other."""
    processors = getattr(getattr(agent, "_output_toolset", None), "processors", {})
    return {name for name, processor in processors.items() if getattr(processor, "_function_schema", None)}


def note_results(turn: Turn, messages: list[Any]) -> None:
    for part in (part for message in messages for part in message.parts):
        if isinstance(part, BaseToolReturnPart):
            turn.note_result(part.tool_call_id, part.content, is_error=part.outcome != "success")
        elif isinstance(part, RetryPromptPart):
            turn.note_result(part.tool_call_id, part.content, is_error=True)


class WatchedAgent:
    """A run's capabilities do not reach the runs that its tools start, so ours is added to every run in the process."""

    def __init__(self, agent: Any) -> None:
        self.agent = agent
        self.turn: Turn | None = None
        start = Agent.iter

        def watched(*arguments: Any, capabilities: Any = None, **options: Any) -> Any:
            ours = [Watcher(self.turn)] if self.turn else []
            return start(*arguments, capabilities=[*(capabilities or ()), *ours], **options)

        Agent.iter = watched


async def prepare(agent: Any, stack: contextlib.AsyncExitStack) -> WatchedAgent:
    await stack.enter_async_context(agent)  # its MCP servers then stay up between turns
    return WatchedAgent(agent)


class Chat:
    def __init__(self, watched: WatchedAgent, deps: Any) -> None:
        self._watched = watched
        self._deps = deps
        self._history: list[Any] = []
        self._paused: Any = None  # the calls that wait for approval, or for a result from outside

    async def answer(self, turn: Turn) -> Any:
        self._watched.turn = turn
        options = {"deferred_tool_results": self._decide(turn)} if self._paused else {"user_prompt": turn.text}
        if turn.max_model_calls:
            options["usage_limits"] = UsageLimits(request_limit=turn.max_model_calls)
        with capture_run_messages() as messages:
            try:
                result = await self._watched.agent.run(message_history=self._history, deps=self._deps, **options)
            except Exception as error:
                note_results(turn, messages[len(self._history) :])
                if self._deps is None and isinstance(error, AttributeError) and "'NoneType'" in str(error):
                    error.args = (f"{error}; if the agent needs deps, name a function that builds them in `context`",)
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
