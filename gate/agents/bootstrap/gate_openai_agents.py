"""Plays an agent of the OpenAI Agents SDK. gate_objects.py describes what a module like this one offers."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, Any

import agents
from agents.models import get_default_model
from agents.run import get_default_agent_runner

if TYPE_CHECKING:
    from gate.agents.bootstrap.gate_objects import Turn

TOOL_FAILED = "An error occurred while running the tool"  # the SDK shows a tool's exception in no other way


def reachable(first: Any) -> list[Any]:
    """The agent, those that it hands off to or uses as tools, and so on."""
    found = [first]
    for agent in found:
        targets = [handoff_target(handoff) for handoff in agent.handoffs]
        for other in (*targets, *(getattr(tool, "_agent_instance", None) for tool in agent.tools)):
            if other is not None and not any(other is known for known in found):
                found.append(other)
    return found


def handoff_target(handoff: Any) -> Any:
    """None for a handoff that picks its agent when it is called."""
    if isinstance(handoff, agents.Agent):
        return handoff
    reference = getattr(handoff, "_agent_ref", None)
    return reference and reference()


def handoff_name(handoff: Any) -> str:
    return str(handoff.tool_name if isinstance(handoff, agents.Handoff) else agents.Handoff.default_tool_name(handoff))


def plain(output: Any) -> Any:
    """The text of an MCP tool's result. Any other result is unchanged."""
    is_text = isinstance(output, dict) and output.keys() == {"type", "text"}
    return output["text"] if is_text else output


class Watcher(agents.RunHooks):
    """Tells the turn of each model call and each tool call."""

    turn: Turn

    def __init__(self, first: Any) -> None:
        self.first = first
        self.known = reachable(first)

    async def on_llm_start(self, _: Any, agent: Any, *__: Any) -> None:
        everyone = [*self.known, agent]
        tools = {tool.name for one in everyone for tool in one.tools}
        self.turn.spare({handoff_name(handoff) for one in everyone for handoff in one.handoffs} - tools)

    async def on_llm_end(self, _: Any, agent: Any, response: Any) -> None:
        usage = response.usage
        model = getattr(agent.model, "model", agent.model) or get_default_model()
        self.turn.note_usage(
            model if isinstance(model, str) else None,
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cache_read_tokens=usage.input_tokens_details.cached_tokens,
        )
        for item in response.output:
            fields = item if isinstance(item, dict) else item.model_dump()
            if fields["type"].endswith("_call"):
                name = fields.get("name") or fields["type"][: -len("_call")]
                arguments = next((fields[key] for key in ("arguments", "input", "action") if key in fields), None)
                call_id = fields.get("call_id")
                call = self.turn.note_call(call_id, name, arguments, is_hosted=not call_id)
                if not call_id:
                    call["result"] = fields.get("output")

    async def on_tool_end(self, context: Any, _: Any, __: Any, result: Any) -> None:
        failed = isinstance(result, str) and result.startswith(TOOL_FAILED)
        self.turn.note_result(getattr(context, "tool_call_id", None), plain(result), is_error=failed)


def joined_hooks(theirs: Any, watcher: Watcher) -> Any:
    def both(name: str) -> Any:
        async def hook(*arguments: Any, **named: Any) -> None:
            await getattr(theirs, name)(*arguments, **named)
            await getattr(watcher, name)(*arguments, **named)

        return hook

    hooks = agents.RunHooks()
    for name in dir(hooks):
        if name.startswith("on_"):
            setattr(hooks, name, both(name))
    return hooks


def watch_every_run(watcher: Watcher) -> None:
    """A run's hooks do not reach the runs that its tools and guardrails start, so the runner itself adds ours."""

    def watched(run: Any) -> Any:
        def start(*arguments: Any, hooks: Any = None, **options: Any) -> Any:
            if hasattr(watcher, "turn"):  # the function that builds the context may run an agent before the first
                hooks = joined_hooks(hooks, watcher) if hooks else watcher
            return run(*arguments, hooks=hooks, **options)

        return start

    runner = get_default_agent_runner()
    runner.run, runner.run_streamed = watched(runner.run), watched(runner.run_streamed)  # run_sync calls run


async def prepare(agent: Any, stack: contextlib.AsyncExitStack) -> Watcher:
    watcher = Watcher(agent)
    for server in {id(server): server for one in watcher.known for server in one.mcp_servers}.values():
        if getattr(server, "session", None) is None:
            await server.connect()
            stack.push_async_callback(server.cleanup)
    watch_every_run(watcher)
    return watcher


class Chat:
    def __init__(self, watcher: Watcher, context: Any) -> None:
        self._watcher = watcher
        self._context = context
        self._active = watcher.first
        self._history: list[Any] = []
        self._paused: Any = None  # the result of a run that waits for approval

    async def answer(self, turn: Turn) -> Any:
        self._watcher.turn = turn
        options = {"max_turns": turn.max_model_calls} if turn.max_model_calls else {}
        if self._paused:
            given = self._decide(turn)
        else:
            given = [*self._history, {"role": "user", "content": turn.text}]
            options["context"] = self._context
        try:
            result = await agents.Runner.run(self._active, given, **options)
        except (agents.InputGuardrailTripwireTriggered, agents.OutputGuardrailTripwireTriggered) as tripped:
            return f"[stopped by the guardrail {tripped.guardrail_result.guardrail.get_name()}]"
        except (agents.ToolInputGuardrailTripwireTriggered, agents.ToolOutputGuardrailTripwireTriggered) as tripped:
            return f"[stopped by the guardrail {tripped.guardrail.get_name()}]"
        except getattr(agents, "ModelRefusalError", ()) as refused:
            return refused.refusal
        for item in result.new_items:
            if isinstance(item.raw_item, dict) and "output" in item.raw_item:  # such as that of a handoff
                turn.note_result(item.raw_item.get("call_id"), item.raw_item["output"])
        if getattr(result, "interruptions", None):
            self._paused = result
            return turn.ask_for_approval((item.name, item.arguments) for item in result.interruptions)
        self._active, self._history = result.last_agent, result.to_input_list()
        return result.final_output

    def _decide(self, turn: Turn) -> Any:
        paused, self._paused = self._paused, None
        state = paused.to_state()
        for item in paused.interruptions:
            if turn.approves:
                state.approve(item)
            else:
                state.reject(item, rejection_message=turn.reject(item.name))
        return state
