"""Graphs for test_objects.py."""

import contextlib
import os
import threading
from dataclasses import dataclass
from typing import Any, TypedDict

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, ToolRetryMiddleware, before_agent, wrap_model_call
from langchain.agents.structured_output import ToolStrategy
from langchain.tools import ToolRuntime, tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.store.memory import InMemoryStore
from langgraph.types import interrupt
from shared import MODEL, Ticket, erase, fail, look, transfer_to_savings

model = ChatOpenAI(model=MODEL)


@dataclass
class Customer:
    name: str


def context(request):
    return {"name": request["variables"].get("name", "nobody")}


def whoami(runtime: ToolRuntime[Customer]) -> str:
    """Names the customer."""
    return runtime.context.name


def ask_inner(input: str) -> str:
    """Asks another agent."""
    return create_agent(model, [look]).invoke({"messages": [input]})["messages"][-1].text


@wrap_model_call
def only_sync(request, handler):
    return handler(request)


@contextlib.asynccontextmanager
async def build():
    tools = [look, erase, fail, transfer_to_savings, whoami, ask_inner, tool("erase_if_approved")(erase)]
    middleware = [HumanInTheLoopMiddleware({"erase_if_approved": True}), ToolRetryMiddleware(max_retries=0), only_sync]
    options = {"response_format": ToolStrategy(Ticket), "context_schema": Customer, "checkpointer": InMemorySaver()}
    yield create_agent(model, tools, middleware=middleware, **options)


bypassing = create_agent(ChatOpenAI(model=MODEL, base_url=os.environ["DIRECT_URL"]), [look, erase])


def delegate(input: str) -> str:
    """Asks the agent that has an address of its own."""
    return bypassing.invoke({"messages": [input]})["messages"][-1].text


delegating = create_agent(model, [delegate])
store = InMemoryStore()
store.put(("facts",), "seeded", {})


def remember(fact: str) -> str:
    """Stores a fact, and lists them all."""
    store.put(("facts",), fact, {})
    return " ".join(sorted(item.key for item in store.search(("facts",))))


@before_agent(can_jump_to=["end"])
def guard(state, _):
    if state["messages"][-1].text == "rude":
        return {"messages": [{"role": "assistant", "content": "I refuse."}], "jump_to": "end"}
    return None


@contextlib.contextmanager
def remembering(config):
    yield create_agent(model, [remember], middleware=[guard], response_format=ToolStrategy(Ticket), store=store)


class State(TypedDict):
    messages: list  # with no reducer
    lock: Any  # which no checkpointer could store


async def answer(state):
    said = state["messages"][-1].text
    if said == "ask me":
        reply = f"so it is {interrupt('Which colour?')}"
    elif said == "erase by yourself":
        reply = await tool(erase).ainvoke({"item": "by-code"})
    elif said.startswith("Ticket"):
        reply = (await model.with_structured_output(Ticket, method="function_calling").ainvoke(said)).topic
    else:
        reply = (await model.ainvoke(state["messages"])).text
    return {"messages": [*state["messages"], {"role": "assistant", "content": reply}], "lock": threading.Lock()}


uncompiled = StateGraph(State).add_node(answer).add_edge(START, "answer")

to_billing = tool("to_billing", description="Hands off.")(lambda: "handed off")
to_billing.metadata = {"__handoff_destination": "billing"}  # as langgraph-swarm marks its handoffs
pausing = (
    StateGraph(MessagesState)
    .add_node("model", lambda state: {"messages": [model.bind_tools([erase, to_billing]).invoke(state["messages"])]})
    .add_node("tools", ToolNode([erase, to_billing]))
    .add_edge(START, "model")
    .add_conditional_edges("model", tools_condition)
    .add_edge("tools", "model")
    .compile(interrupt_before=["tools"])
)


class Question(TypedDict):
    question: str


class Answered(Question):
    answer: str


def shout(state: Answered):
    return {"answer": state["question"].upper()}


one_field = StateGraph(Answered, input_schema=Question).add_node(shout).add_edge(START, "shout")
two_fields = StateGraph(Answered).add_node(shout).add_edge(START, "shout")
