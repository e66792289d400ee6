"""The `prompt` agent: gate calls a model with the agent's prompt and tools, and mocks answer every tool call."""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import Field

from gate.agents import mocks
from gate.agents.base import Adapter, Agent, AgentContext, Conversation, Message, SendMessage
from gate.agents.prompt_files import read_prompt, read_tools
from gate.config.agents import Abilities, AgentSettings, Definition, Runtime
from gate.config.models import ModelSettings
from gate.config.validation import Count, Text
from gate.core.errors import FaultKind, TrialError
from gate.core.reply import visible_text
from gate.core.text import as_text, fill
from gate.core.transcript import Reply, ToolCall
from gate.llm.client import Client
from gate.llm.dialects import ToolRequest
from gate.transcripts.tool_calls import read_tool_call


class PromptSettings(AgentSettings, ModelSettings):
    runtime = Runtime.SANDBOX

    type: Literal["prompt"]
    prompt: Text = Field(description="The file that holds the system prompt.")
    tools: Text | None = Field(None, description="A JSON or YAML file of OpenAI tool definitions.")
    max_tool_rounds: Count = Field(10, description="Rounds of tool calls in one turn, after which it is cut off.")

    @property
    def own_abilities(self) -> Abilities:
        return Abilities(shows=frozenset({"tools"}), mocks=True)

    @property
    def definition(self) -> Definition:
        return Definition(prompt_file=self.prompt, tools_file=self.tools)

    @property
    def named_model(self) -> ModelSettings:
        return self

    def with_prompt_file(self, file: str) -> Self:
        return self.model_copy(update={"prompt": file})


@contextlib.asynccontextmanager
async def connect(settings: PromptSettings, context: AgentContext) -> AsyncIterator[Agent]:
    prompt, tools = read_prompt(settings.prompt, context), read_tools(settings.tools, context)
    async with Client(settings, "agent", context.env, context.timeout) as client:
        try:
            yield PromptAgent(client, prompt, tools, settings.max_tool_rounds)
        finally:
            for setting, said in client.dropped.items():
                warning = (
                    f"{settings.model} refuses the agent's `{setting}: {getattr(settings, setting):g}`, so the cases"
                    f" were played without it; in production that request would be refused ({said})"
                )
                if warning not in context.warnings:  # the other side may have met it too
                    context.warnings.append(warning)


@dataclass(eq=False)
class PromptAgent:
    client: Client
    prompt: str
    tools: list[dict[str, Any]]
    max_rounds: int

    @contextlib.asynccontextmanager
    async def converse(self, conversation: Conversation) -> AsyncIterator[SendMessage]:
        variables = conversation.case.variables
        messages: list[dict[str, Any]] = [{"role": "system", "content": fill(self.prompt, variables)}]
        tools = fill(self.tools, variables)

        async def run_turn(message: Message, calls: list[ToolCall]) -> str:
            texts = []
            for _ in range(self.max_rounds + 1):
                completion = await self.client.complete(
                    messages, conversation.meter, tools=tools, headers=message.trace_headers
                )
                messages.extend(completion.items)
                if completion.unfinished:
                    raise TrialError(FaultKind.BAD_REPLY, completion.unfinished)
                texts.append(visible_text(completion.text).strip())
                if not completion.tool_requests:
                    return "\n".join(filter(None, texts))
                answered = [_mock_call(conversation, request) for request in completion.tool_requests]
                calls += answered
                for request, call in zip(completion.tool_requests, answered, strict=True):
                    if not call.mocked:
                        raise mocks.missing_mock_error(call)
                    result = call.result if call.error is None else {"error": call.error}
                    messages.append(self.client.dialect.tool_result(request, as_text(result)))
            cause = f"the agent still called {calls[-1].name} after {self.max_rounds} rounds of tool calls in one turn"
            raise TrialError(FaultKind.MAX_MESSAGES, f"{cause}; raise agent.max_tool_rounds if it needs more")

        async def send(message: Message) -> Reply:
            messages.append({"role": "user", "content": message.text})
            calls: list[ToolCall] = []
            try:
                return Reply(await run_turn(message, calls), calls)
            except BaseException:
                mocks.record_calls(conversation, calls)
                raise

        yield send


def _mock_call(conversation: Conversation, request: ToolRequest) -> ToolCall:
    call = read_tool_call({"name": request.name, "arguments": request.arguments})
    if isinstance(call.arguments, dict):
        mocks.apply_mock(conversation, call)
    else:  # as a real runtime would, let the model try again
        call.error, call.mocked = "the arguments are not a JSON object", True
    return call


ADAPTER = Adapter(PromptSettings, connect)
