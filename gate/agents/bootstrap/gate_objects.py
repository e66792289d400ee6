"""Plays a framework's own agent inside the worker, and keeps the state of the conversation that is under way.

Each framework has a module beside this one, with two names:
- `async def prepare(agent, stack)` checks the agent, connects its servers, and gives what `Chat` needs.
- `Chat(prepared, context)` is one conversation. Its `async def answer(turn)` gives text or structured output.

These modules run under the user's interpreter: they may import the standard library and their own framework only.
"""

from __future__ import annotations

import asyncio
import contextlib
import importlib
import inspect
import json
import sys
from collections.abc import Iterable
from typing import Any, Callable  # noqa: UP035

# For each framework: a module that is loaded if the agent uses it, a class of agents there, and our module for it.
FRAMEWORKS = (
    ("agents.run_context", "agents", "Agent", "gate_openai_agents"),
    ("langgraph.pregel", "langgraph.pregel", "Pregel", "gate_langgraph"),
    ("langgraph.graph", "langgraph.graph", "StateGraph", "gate_langgraph"),
    ("pydantic_ai.agent", "pydantic_ai.agent", "AbstractAgent", "gate_pydantic_ai"),
)


class Unusable(Exception):
    """The object cannot be played. Its arguments are the cause and the remedy."""


class Turn:
    """One message of the user, and what the framework did about it."""

    def __init__(self, request: dict[str, Any], ask: Callable[[Any], Any], waiting: list[dict[str, Any]]) -> None:
        self.text: str = request["message"]
        self.metadata: dict[str, Any] = request["metadata"]
        self.approves = self.metadata.get("approve") is True
        self.max_model_calls: int | None = request.pop("max_model_calls")
        self._has_mocks = request.pop("has_mocks")
        self._ask = ask
        self.calls = waiting  # at first, those that the last turn left waiting
        self.waiting: list[dict[str, Any]] = []
        self.model_calls: list[dict[str, Any]] = []
        self.output_tools: set[str] = set()
        self.shows_tools = True

    def spare(self, handoffs: Iterable[str] = (), output_tools: Iterable[str] = ()) -> None:
        """Names the tools that `mock_all` must leave alone. Call it before the model is asked."""
        self.output_tools.update(output_tools)
        if self._has_mocks and (names := [*handoffs, *self.output_tools]):
            self._ask({"spare": names})

    def note_usage(self, model: str | None, **tokens: Any) -> None:
        self.model_calls.append({"model": model, **tokens})

    def note_call(self, call_id: Any, name: str, arguments: Any, *, is_hosted: bool = False) -> dict[str, Any]:
        """Call it before the tool runs. If the call has a mock, gate ends this process instead of answering."""
        call = {"id": call_id, "name": name, "arguments": arguments}
        if self._has_mocks and not is_hosted:
            self._ask({"about_to_run": call})
        if name not in self.output_tools:
            self.calls.append(call)
        return call

    def unfinished(self) -> list[dict[str, Any]]:
        return [call for call in self.calls if "result" not in call and "error" not in call]

    def note_result(self, call_id: Any, result: Any, *, is_error: bool = False) -> None:
        if call := next((call for call in self.unfinished() if call["id"] == call_id), None):
            call.update({"error": result or "the tool failed"} if is_error else {"result": result})

    def pause(self) -> None:
        """The run waits for a person. Its unfinished calls belong to the turn in which they run."""
        self.waiting = self.unfinished()
        self.calls = [call for call in self.calls if not any(call is other for other in self.waiting)]

    def ask_for_approval(self, calls: Iterable[tuple[str, Any]]) -> str:
        """Pauses, and gives the reply that stands for the question. `calls` holds names and arguments."""
        self.pause()
        shown = (f"{name}({it if isinstance(it, str) else json.dumps(it, default=str)})" for name, it in calls)
        return f"[waiting for approval: {', '.join(shown)}]"

    def reject(self, tool: str) -> str:
        """Forgets a call that was waiting and will not run, and gives the reason for the model."""
        with contextlib.suppress(StopIteration):
            self.calls.remove(next(call for call in self.unfinished() if call["name"] == tool))
        return f"The user did not approve this call, and said: {self.text}"

    def report(self) -> dict[str, Any]:
        return {
            "tool_calls": self.calls if self.calls or self.shows_tools else None,
            "model_calls": self.model_calls,
            "left_out": [*self.output_tools, *(call["name"] for call in self.waiting)],
        }


def framework_of(agent: Any) -> Any:
    for loaded, home, kind, ours in FRAMEWORKS:
        if loaded in sys.modules and isinstance(agent, getattr(sys.modules[home], kind, ())):
            return importlib.import_module(ours)
    return None


def factory_arguments(function: Any) -> list[Any] | None:
    """What to call it with: nothing, or the `config` that LangGraph's server passes. None if it is no factory."""
    try:
        signature = inspect.signature(function)
        arguments: list[Any] = [{"configurable": {}}] if list(signature.parameters) == ["config"] else []
        with contextlib.suppress(TypeError):
            return list(signature.bind().args)
        return list(signature.bind(*arguments).args)
    except (TypeError, ValueError):
        return None


class ObjectPlayer:
    """`worker` is the Worker of gate_worker.py, which has the event loop and the line to gate."""

    def __init__(self, worker: Any, build_context: Callable[..., Any] | None) -> None:
        self._worker = worker
        self._build_context = build_context
        self._framework: Any = None
        self._prepared: Any = None
        self._keeper: Any = None
        self._chat: Any = None
        self._turn: Turn | None = None

    def open(self, found: Any, reference: str) -> None:
        verb = "is"
        if not framework_of(found) and (arguments := factory_arguments(found)) is not None:
            found, verb = found(*arguments), "returns"  # outside the event loop, as it may call asyncio.run
        self._worker.awaited(self._start_keeper(found, f'"{reference}" {verb}'))

    async def _start_keeper(self, found: Any, subject: str) -> None:
        ready = asyncio.get_running_loop().create_future()
        self._keeper = asyncio.ensure_future(self._keep_open(found, subject, ready))
        await asyncio.wait([ready, self._keeper], return_when=asyncio.FIRST_COMPLETED)
        if self._keeper.done():
            self._keeper.result()

    async def _keep_open(self, agent: Any, subject: str, ready: asyncio.Future[None]) -> None:
        """An MCP client must be closed by the task that opened it, so this one lasts as long as the process."""
        self._closing = asyncio.Event()
        async with contextlib.AsyncExitStack() as stack:
            if inspect.isawaitable(agent):
                agent = await agent
            elif not framework_of(agent) and isinstance(agent, contextlib.AbstractAsyncContextManager):
                agent = await stack.enter_async_context(agent)
            elif not framework_of(agent) and isinstance(agent, contextlib.AbstractContextManager):
                agent = stack.enter_context(agent)
            self._framework = framework_of(agent)
            if not self._framework:
                raise Unusable(
                    f"{subject} a {type(agent).__name__}, and no agent of the OpenAI Agents SDK, LangGraph or"
                    " pydantic-ai",
                    "name such an agent, or a function with no arguments that returns one; for anything else, name a"
                    " function that takes the request under `function`",
                )
            self._prepared = await self._framework.prepare(agent, stack)
            ready.set_result(None)
            await self._closing.wait()

    def close(self) -> None:
        self._closing.set()
        self._worker.awaited(self._keeper)

    def end_conversation(self) -> None:
        self._chat = self._turn = None

    def answer(self, request: dict[str, Any]) -> Any:
        self._turn = Turn(request, self._worker.ask, self._turn.waiting if self._turn else [])
        if self._chat is None:
            if len(request["messages"]) > 1:
                raise RuntimeError("the process ended between two turns, and the conversation's state with it")
            context = self._worker.awaited(self._build_context(request)) if self._build_context else None
            self._chat = self._framework.Chat(self._prepared, context)
        return self._worker.awaited(self._chat.answer(self._turn))

    def report(self) -> dict[str, Any]:
        """What the last turn did, also if it raised."""
        return self._turn.report() if self._turn else {}
