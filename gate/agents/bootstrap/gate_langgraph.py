"""Plays a LangGraph graph. gate_objects.py describes what a module like this one offers."""

from __future__ import annotations

import asyncio
import contextlib
import copy
import inspect
import uuid
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, convert_to_messages
from langgraph.channels import LastValue
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphBubbleUp
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command

if TYPE_CHECKING:
    from gate.agents.bootstrap.gate_objects import Turn, Unusable
else:
    from gate_objects import Unusable

MAX_MODEL_CALLS = 50  # LangGraph's own limit is thousands of steps, which would take real money to reach
HANDOFF_MARK = "__handoff_destination"  # in the metadata of a tool from langgraph-swarm or langgraph-supervisor


class Graph:
    """A compiled graph, and what can be read from it before it runs."""

    def __init__(self, compiled: Any) -> None:
        self.compiled = compiled
        self.input_key = input_key(compiled)
        self.needs_sync = False
        self._stored = copy.deepcopy(contents_of(compiled.store))
        graphs = [compiled, *(inner for _, inner in compiled.get_subgraphs(recurse=True))]
        steps = [node.bound for graph in graphs for node in getattr(graph, "nodes", {}).values()]
        tools = [tool for step in steps for tool in getattr(step, "tools_by_name", {}).values()]
        self.tools = {tool.name for tool in tools if HANDOFF_MARK not in (tool.metadata or {})}
        self.handoffs = {tool.name for tool in tools} - self.tools
        self.output_tools = {name for step in steps for name in output_tools(getattr(step, "func", None))} - self.tools

    def reset_store(self) -> None:
        """Puts a store in memory back as it was at the start. That is done in place, since a tool may hold it too."""
        for name, value in copy.deepcopy(self._stored).items():
            setattr(self.compiled.store, name, value)


def contents_of(store: Any) -> dict[str, Any]:
    return {name: getattr(store, name) for name in ("_data", "_vectors")} if isinstance(store, InMemoryStore) else {}


def input_key(compiled: Any) -> str:
    """The field of the state that takes the user's message."""
    builder = getattr(compiled, "builder", None)
    if not builder:
        raise Unusable(
            "the graph has no schema of its input, as is so for an @entrypoint",
            "call it from a function that you name under `function`, and add `proxy: true`",
        )
    fields = list(builder.schemas[builder.input_schema])
    if "messages" in fields or (len(fields) == 1 and fields != ["__root__"]):
        return "messages" if "messages" in fields else str(fields[0])
    raise Unusable(
        f"the graph's input has no `messages`, so gate cannot tell where the user's message goes among {fields}",
        "give the graph an `input_schema` with one field, or call it from a function that you name under `function`",
    )


def output_tools(function: Any, depth: int = 2) -> Iterator[str]:
    """The tools for the `response_format` of create_agent, which keeps them only in a closure of its model node."""
    if inspect.isfunction(function) and function.__module__ == "langchain.agents.factory":
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or ()))  # noqa: B905
        for name, cell in cells.items():
            with contextlib.suppress(ValueError):  # an empty cell
                if name == "structured_output_tools":
                    yield from cell.cell_contents
                elif depth:
                    yield from output_tools(cell.cell_contents, depth - 1)


class Watcher(BaseCallbackHandler):
    """Tells the turn of each model call and each tool call, also inside subgraphs and tools."""

    raise_error = True
    run_inline = True

    def __init__(self, graph: Graph, turn: Turn) -> None:
        self._graph = graph
        self._turn = turn
        self._models: dict[Any, str | None] = {}  # by the id of the run
        self._running: dict[Any, dict[str, Any]] = {}  # tool calls, by the id of the run

    def on_chat_model_start(self, *_: Any, run_id: Any, metadata: Any = None, options: Any = None, **__: Any) -> None:
        if len(self._models) >= (limit := self._turn.max_model_calls or MAX_MODEL_CALLS):
            raise RecursionError(f"over {limit} model calls in one turn; raise max_model_calls if it needs more")
        self._models[run_id] = (metadata or {}).get("ls_model_name")
        self._turn.shows_tools = True
        schema = (options or {}).get("ls_structured_output_format", {}).get("schema", {})  # with_structured_output
        if (title := schema.get("title")) and title not in self._graph.tools:
            self._turn.spare(output_tools=[title])

    def on_llm_end(self, response: Any, *, run_id: Any, **_: Any) -> None:
        for message in (getattr(choices[0], "message", None) for choices in response.generations if choices):
            usage = getattr(message, "usage_metadata", None) or {}
            self._turn.note_usage(self._models.get(run_id), **usage)
            for call in getattr(message, "tool_calls", ()):
                self._turn.note_call(call["id"], call["name"], call["args"])

    def on_tool_start(self, tool: Any, text: str, *, run_id: Any, inputs: Any = None, **named: Any) -> None:
        """The graph's code may call a tool without the model, or without the id that the model gave the call."""
        started = list(self._running.values())
        asked = [call for call in self._turn.unfinished() if not any(call is other for other in started)]
        by_id = (call for call in asked if call["id"] == named.get("tool_call_id"))
        by_name = (call for call in asked if call["name"] == tool["name"])
        call = next(by_id, None) or next(by_name, None)
        self._running[run_id] = call or self._turn.note_call(str(run_id), tool["name"], inputs or text or {})

    def on_tool_end(self, output: Any, *, run_id: Any, **_: Any) -> None:
        call_id = self._running[run_id]["id"]
        if isinstance(output, Command):
            updates = output.update.get("messages", []) if isinstance(output.update, dict) else []
            output = next((it for it in updates if getattr(it, "tool_call_id", None) == call_id), None)
        note_result(self._turn, call_id, output)

    def on_tool_error(self, error: BaseException, *, run_id: Any, **_: Any) -> None:
        if not isinstance(error, GraphBubbleUp):  # which is how a tool interrupts or hands off
            self._turn.note_result(self._running[run_id]["id"], f"{type(error).__name__}: {error}", is_error=True)


def note_result(turn: Turn, call_id: Any, output: Any) -> None:
    if isinstance(output, ToolMessage):
        turn.note_result(call_id, str(output.text) or output.content, is_error=output.status == "error")
    else:
        turn.note_result(call_id, output)


class ByReference:
    """A serializer that keeps the objects themselves. A graph with no checkpointer may hold anything in its state."""

    def dumps_typed(self, value: Any) -> tuple[str, Any]:
        return "reference", copy.copy(value) if isinstance(value, (dict, list)) else value

    def loads_typed(self, stored: tuple[str, Any]) -> Any:
        return self.dumps_typed(stored[1])[1]


async def prepare(graph: Any, _: contextlib.AsyncExitStack) -> Graph:
    return Graph(graph.compile() if hasattr(graph, "compile") else graph)


class Chat:
    """Each conversation has a checkpointer of its own in memory, so none is written to the agent's database."""

    def __init__(self, graph: Graph, context: Any) -> None:
        compiled = graph.compiled
        graph.reset_store()
        saver = InMemorySaver(serde=getattr(compiled.checkpointer, "serde", None) or ByReference())
        self._graph = graph
        self._runner = compiled.copy({"checkpointer": saver, "store": compiled.store or InMemoryStore()})
        self._context = default_context(compiled) if context is None else context
        self._configurable = {"thread_id": str(uuid.uuid4()), **(context if isinstance(context, dict) else {})}
        self._state: Any = None  # as the last turn left it

    async def answer(self, turn: Turn) -> Any:
        turn.shows_tools = False  # until a model is seen: a node may call one in a way that LangChain does not report
        turn.spare(self._graph.handoffs, self._graph.output_tools)
        config = {"configurable": self._configurable, "callbacks": [Watcher(self._graph, turn)]}
        earlier = self._messages()
        answered_before = self._version_of("structured_response")
        output = await self._run(self._input(turn), config)
        if self._version_of("structured_response") == answered_before:  # the state still holds an earlier turn's
            output = {key: value for key, value in (output or {}).items() if key != "structured_response"}
        self._state = await self._runner.aget_state(config)
        new = [message for message in self._messages() if message not in earlier]
        for message in new:
            if isinstance(message, ToolMessage):
                note_result(turn, message.tool_call_id, message)
        return self._question(turn) if self._state.next or self._state.interrupts else self._reply(output, new)

    async def _run(self, given: Any, config: dict[str, Any]) -> Any:
        if not self._graph.needs_sync:
            try:
                return await self._runner.ainvoke(given, config, context=self._context)
            except NotImplementedError as error:
                if "Asynchronous implementation" not in str(error):
                    raise
                self._graph.needs_sync, given = True, None  # for its middleware; None goes on from the checkpoint
        return await asyncio.to_thread(self._runner.invoke, given, config, context=self._context)

    def _version_of(self, field: str) -> Any:
        """It changes each time that a node writes this field of the state."""
        checkpoint = self._runner.checkpointer.get(
            {"configurable": {"thread_id": str(self._configurable["thread_id"])}}
        )
        return checkpoint["channel_versions"].get(field) if checkpoint else None

    def _messages(self) -> list[Any]:
        return list(convert_to_messages(self._state.values.get("messages") or [])) if self._state else []

    def _input(self, turn: Turn) -> Any:
        state, key = self._state, self._graph.input_key
        if state and state.interrupts:
            return Command(resume={interrupt.id: resume_value(interrupt.value, turn) for interrupt in state.interrupts})
        if state and state.next and turn.approves:  # it stopped at `interrupt_before` or `interrupt_after`
            return None
        rejected = [ToolMessage(turn.reject(call["name"]), tool_call_id=call["id"]) for call in list(turn.calls)]
        if key != "messages":
            return {key: turn.text}
        is_replaced = state and isinstance(self._runner.channels[key], LastValue)  # the field has no reducer
        return {key: [*(state.values.get(key, []) if is_replaced else []), *rejected, HumanMessage(turn.text)]}

    def _question(self, turn: Turn) -> Any:
        values = [interrupt.value for interrupt in self._state.interrupts]
        if not values:
            calls = [(call["name"], call["arguments"]) for call in turn.unfinished()]
            return turn.ask_for_approval(calls or [(node, "") for node in self._state.next])
        if all(map(is_approval, values)):
            return turn.ask_for_approval(
                (it["name"], it["args"]) for value in values for it in value["action_requests"]
            )
        turn.pause()
        return values[0] if len(values) == 1 else values

    def _reply(self, output: dict[str, Any], new: list[Any]) -> Any:
        if output.get("structured_response") is not None:
            return output["structured_response"]
        if "messages" in output:
            last_asked = max((at for at, it in enumerate(new) if isinstance(it, HumanMessage)), default=-1)
            said = [it for it in new[last_asked + 1 :] if isinstance(it, AIMessage)]
            if said and not (said[-1].tool_calls and isinstance(new[-1], ToolMessage)):
                return str(said[-1].text)
            if said:  # a tool with `return_direct` ended the run
                return str(new[-1].text)
            raise ValueError("the graph added no message of the assistant to `messages`, so there is no reply")
        rest = {key: value for key, value in output.items() if key != self._graph.input_key} or output
        return next(iter(rest.values())) if len(rest) == 1 else rest


def default_context(compiled: Any) -> Any:
    """A context with the defaults of its schema, as LangGraph's server gives. None if a field has no default."""
    with contextlib.suppress(TypeError, ValueError):
        return compiled.context_schema()
    return None


def is_approval(value: Any) -> bool:
    """Whether an interrupt is that of LangChain's HumanInTheLoopMiddleware."""
    return isinstance(value, dict) and "action_requests" in value


def resume_value(value: Any, turn: Turn) -> Any:
    if "resume" in turn.metadata or not is_approval(value):
        return turn.metadata.get("resume", turn.text)
    names = [request["name"] for request in value["action_requests"]]
    if turn.approves:
        return {"decisions": [{"type": "approve"} for _ in names]}
    return {"decisions": [{"type": "reject", "message": turn.reject(name)} for name in names]}
