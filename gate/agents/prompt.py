"""The sandbox: a real model with the agent's prompt and tool definitions, whose calls only mocks answer."""

import contextlib
import os
from collections.abc import AsyncIterator
from typing import Any

from gate.agents import mocks
from gate.agents.base import Abilities, Agent, AgentContext, Conversation, Message, Talk
from gate.config.models import PromptSettings
from gate.config.text_file import read_text
from gate.config.yaml_tree import parse, problem_at, typed
from gate.core.errors import FaultKind, InputError, TrialError, refuse
from gate.core.text import as_text, fill
from gate.core.transcript import Reply, ToolCall
from gate.llm.client import Client
from gate.llm.dialects import ToolRequest
from gate.llm.replies import without_thoughts
from gate.transcripts.tool_calls import read_tool_call


def abilities(settings: PromptSettings) -> Abilities:
    return Abilities(shows=frozenset({"tools"}), mocks=True)


@contextlib.asynccontextmanager
async def connect(settings: PromptSettings, site: AgentContext) -> AsyncIterator[Agent]:
    prompt, tools = read_prompt(settings, site), read_tools(settings, site)
    async with Client(settings, "agent", site.env, site.timeout) as client:
        yield PromptAgent(client, prompt, tools, settings.max_tool_rounds)


def read_prompt(settings: PromptSettings, site: AgentContext) -> str:
    return _read(site, "prompt", settings.prompt)[0]


def read_tools(settings: PromptSettings, site: AgentContext) -> list[dict[str, Any]]:
    """Each as its name, description and parameters, whichever of OpenAI's two spellings the file has."""
    if settings.tools is None:
        return []
    text, file = _read(site, "tools", settings.tools)
    document = parse(text, file)
    listed = document.get("tools") if isinstance(document, dict) else document
    if not isinstance(listed, list):
        raise refuse("holds no list of tools", 'write [{"type": "function", "function": {"name": ...}}]', file, 1)
    tools: dict[str, dict[str, Any]] = {}
    for index, entry in enumerate(typed(listed)):
        tool = entry.get("function", entry) if isinstance(entry, dict) else None
        if not isinstance(tool, dict) or not isinstance(name := tool.get("name"), str):
            raise InputError(
                problem_at(file, listed, [index], 'this tool has no "name"', "only functions can be mocked")
            )
        if name in tools:
            raise InputError(problem_at(file, listed, [index], f'"{name}" is defined twice', "remove one"))
        tools[name] = {key: value for key, value in tool.items() if key != "type"}
    return list(tools.values())


def _read(site: AgentContext, key: str, name: str) -> tuple[str, str]:
    path = site.folder / name
    if not os.path.isfile(path):
        cause = f'there is no file "{name}"' if len(name) < 200 and "\n" not in name else f"`{key}` must name a file"
        raise refuse(cause, "give its path from the folder of gate.yaml", site.config_file, site.line_of(key))
    shown = name if site.is_copy else os.path.relpath(path)
    return read_text(path, shown), shown


class PromptAgent:
    def __init__(self, client: Client, prompt: str, tools: list[dict[str, Any]], most_rounds: int) -> None:
        self._client = client
        self._prompt = prompt
        self._tools = tools
        self._most_rounds = most_rounds

    @contextlib.asynccontextmanager
    async def converse(self, conversation: Conversation) -> AsyncIterator[Talk]:
        variables = conversation.case.variables
        messages: list[dict[str, Any]] = [{"role": "system", "content": fill(self._prompt, variables)}]
        tools = fill(self._tools, variables)

        async def turn(message: Message, calls: list[ToolCall]) -> str:
            texts = []
            for _ in range(self._most_rounds + 1):
                said = await self._client.complete(messages, conversation.meter, tools=tools, headers=message.trace)
                messages.extend(said.items)
                texts.append(without_thoughts(said.text))
                if not said.tool_requests:
                    return "\n".join(filter(None, texts))
                answered = [_answer(conversation, request) for request in said.tool_requests]
                calls += answered
                for request, call in zip(said.tool_requests, answered, strict=True):
                    if not call.mocked:
                        raise mocks.no_mock(call)
                    result = call.result if call.error is None else {"error": call.error}
                    messages.append(self._client.dialect.tool_result(request, as_text(result)))
            cause = (
                f"the agent still called {calls[-1].name} after {self._most_rounds} rounds of tool calls in one turn"
            )
            raise TrialError(FaultKind.MAX_MESSAGES, f"{cause}; raise agent.max_tool_rounds if it needs more")

        async def talk(message: Message) -> Reply:
            messages.append({"role": "user", "content": message.text})
            calls: list[ToolCall] = []
            try:
                return Reply(await turn(message, calls), calls)
            except BaseException:
                mocks.keep_calls(conversation, calls)
                raise

        yield talk


def _answer(conversation: Conversation, request: ToolRequest) -> ToolCall:
    call = read_tool_call({"name": request.name, "arguments": request.arguments})
    if isinstance(call.arguments, dict):
        mocks.answer(conversation, call)
    else:  # as a real runtime would, let the model try again
        call.error, call.mocked = "the arguments are not a JSON object", True
    return call
