"""Agents of the OpenAI Agents SDK for test_objects.py."""

import os
import sys
from dataclasses import dataclass

from agents import (
    Agent,
    GuardrailFunctionOutput,
    OpenAIChatCompletionsModel,
    RunContextWrapper,
    RunHooks,
    Runner,
    function_tool,
    handoff,
    input_guardrail,
)
from agents.mcp import MCPServerStdio
from openai import AsyncOpenAI
from shared import MODEL, Ticket, erase, fail, look, transfer_to_savings


@dataclass
class Customer:
    name: str


def context(request):
    return Customer(request["variables"].get("name", "nobody"))


@function_tool
def whoami(run: RunContextWrapper[Customer]) -> str:
    return run.context.name


@input_guardrail(run_in_parallel=False)
def no_homework(_, __, given):
    return GuardrailFunctionOutput(None, tripwire_triggered="homework" in str(given))


TOOLS = [*map(function_tool, (look, erase, fail, transfer_to_savings)), whoami]
GUARDED = function_tool(erase, name_override="erase_if_approved", needs_approval=True)
direct = OpenAIChatCompletionsModel(MODEL, AsyncOpenAI(base_url=os.environ["DIRECT_URL"]))

tickets = Agent("tickets", instructions="tickets", model=MODEL, output_type=Ticket)
billing = Agent("billing", instructions="billing", model=MODEL, handoffs=[handoff(tickets, tool_name_override="file")])
outside = Agent("outside", instructions="outside", model=direct, tools=TOOLS)
inner = Agent("inner", instructions="inner", model=MODEL, tools=TOOLS)


async def build():
    server = MCPServerStdio({"command": sys.executable, "args": ["orders_server.py"]})
    as_tools = [inner.as_tool("ask_inner", "Asks."), outside.as_tool("ask_outside", "Asks.")]
    tools = [*TOOLS, GUARDED, *as_tools]
    front = Agent("front", instructions="front", model=MODEL, tools=tools, input_guardrails=[no_homework])
    front.handoffs = [billing, outside, Agent("orders", model=MODEL, mcp_servers=[server])]
    billing.handoffs.append(front)
    return front


class Quiet(RunHooks):
    async def on_llm_end(self, *_):
        open("own-hook", "w").close()


@function_tool
async def delegate(input: str) -> str:
    return (await Runner.run(outside, input, hooks=Quiet())).final_output


delegating = Agent("front", model=MODEL, tools=[delegate])
plain = inner
bypassing = outside
