"""Agents of pydantic-ai for test_objects.py."""

import os

from pydantic_ai import Agent, DeferredToolRequests, ModelRetry, RunContext, Tool, ToolOutput
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.models.test import TestModel
from pydantic_ai.providers.openai import OpenAIProvider
from shared import MODEL, Ticket, erase, look, transfer_to_savings


async def context(request):
    return request["variables"].get("name", "nobody")


def whoami(run: RunContext[str]) -> str:
    return run.deps


def fail() -> str:
    raise ModelRetry("the disk is full")


inner = Agent(f"openai-chat:{MODEL}", tools=[look])


async def ask_inner(input: str) -> str:
    return (await inner.run(input)).output


def build():
    guarded = Tool(erase, name="erase_if_approved", requires_approval=True)
    tools = [look, erase, fail, transfer_to_savings, whoami, ask_inner, guarded]
    return Agent(f"openai:{MODEL}", tools=tools, deps_type=str, output_type=[str, Ticket, DeferredToolRequests])


direct = OpenAIChatModel(MODEL, provider=OpenAIProvider(base_url=os.environ["DIRECT_URL"]))
bypassing = Agent(direct, tools=[look, erase])
eager = Agent(TestModel(), tools=[erase])  # this model calls every tool, whatever it is told


async def delegate(input: str) -> str:
    return (await bypassing.run(input)).output


delegating = Agent(f"openai:{MODEL}", tools=[delegate])
ending_in_a_function = Agent(f"openai:{MODEL}", output_type=[str, ToolOutput(erase, name="erase")])
