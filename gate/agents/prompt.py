"""The `prompt` agent: gate calls a model with the agent's prompt and tools, and mocks answer every tool call."""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PrivateAttr, TypeAdapter, WrapValidator, model_validator

from gate.agents import mocks
from gate.agents.base import Adapter, Agent, AgentContext, Conversation, Message, SendMessage
from gate.agents.prompt_files import in_config_of, read_prompt_and_tools
from gate.agents.prompt_template import Messages, messages_for
from gate.config.agents import Abilities, AgentSettings, Definition, Runtime
from gate.config.langfuse import PromptReference
from gate.config.models import ModelSettings
from gate.config.validation import Count, Text, validate
from gate.core.case import Case
from gate.core.errors import FaultKind, TrialError, refuse
from gate.core.managed import ManagedPrompt
from gate.core.reply import visible_text
from gate.core.text import as_text, fill
from gate.core.transcript import Reply, ToolCall
from gate.llm.client import Client
from gate.llm.dialects import ToolRequest
from gate.transcripts.tool_calls import read_tool_call

_SETTINGS_IN_CONFIG = {
    "model": "model",
    "temperature": "temperature",
    **dict.fromkeys(("max_tokens", "max_completion_tokens", "maxTokens"), "max_tokens"),
}
_CHAT_OPTIONS_IN_CONFIG = (
    *("top_p", "frequency_penalty", "presence_penalty", "seed", "stop"),
    *("reasoning_effort", "response_format", "parallel_tool_calls"),
)


_FILE: TypeAdapter[str] = TypeAdapter(Text, config={"defer_build": True})


def _file_or_reference(given: Any, _: object) -> str | PromptReference:
    """As a plain union, pydantic would report each mistake once for each of the two."""
    return PromptReference.model_validate(given) if isinstance(given, dict) else _FILE.validate_python(given)


PromptPlace = Annotated[Text | PromptReference, WrapValidator(_file_or_reference)]


class PromptSettings(AgentSettings, ModelSettings):
    runtime = Runtime.SANDBOX

    type: Literal["prompt"]
    model: str = Field("", description="Default: `model` in the config of a prompt from Langfuse.")
    prompt: PromptPlace = Field(description="The file that holds the system prompt, or a prompt in Langfuse.")
    tools: Text | None = Field(None, description="A JSON or YAML file of OpenAI tool definitions.")
    max_tool_rounds: Count = Field(10, description="Rounds of tool calls in one turn, after which it is cut off.")
    _managed: ManagedPrompt | None = PrivateAttr(None)

    @model_validator(mode="after")
    def _has_a_model(self) -> Self:
        if not self.model and isinstance(self.prompt, str):
            raise ValueError('"model" is missing; add it')
        return self

    @property
    def own_abilities(self) -> Abilities:
        return Abilities(shows=frozenset({"tools"}), mocks=True)

    @property
    def definition(self) -> Definition:
        if isinstance(self.prompt, str):
            return Definition(prompt_file=self.prompt, tools_file=self.tools)
        return Definition(prompt_reference=self.prompt, managed_prompt=self._managed, tools_file=self.tools)

    @property
    def named_model(self) -> ModelSettings:
        return self

    def with_prompt_file(self, file: str) -> Self:
        return self.model_copy(update={"prompt": file})

    def with_managed_prompt(self, prompt: ManagedPrompt) -> Self:
        """The prompt's config fills in the model, its settings and the tools, where gate.yaml leaves them open."""
        given = {key: value for key, value in prompt.config.items() if value is not None}
        taken = {key: ours for key, ours in _SETTINGS_IN_CONFIG.items() if key in given}
        taken = {key: ours for key, ours in taken.items() if ours not in self.model_fields_set}
        known = _CHAT_OPTIONS_IN_CONFIG if self.api == "chat" else ()
        options = {key: given[key] for key in known if key in given and key not in self.options}
        if not (self.model or "model" in taken):
            raise refuse(f"{prompt.version} names no model in its config", "add `model` there, or to the agent")
        values = {ours: given[key] for key, ours in taken.items()}
        with in_config_of(prompt):
            checked = validate(ModelSettings, {"model": self.model, **values}, "")
        agent = self.model_copy(update=checked.model_dump(include=set(values)) | {"options": options | self.options})
        unset = prompt.config.keys() - given.keys()
        agent._managed = replace(
            prompt, used_config=frozenset({*taken, *options, *unset, *["tools"] * (not self.tools)})
        )
        return agent


@contextlib.asynccontextmanager
async def connect(settings: PromptSettings, context: AgentContext) -> AsyncIterator[Agent]:
    prompt, tools = read_prompt_and_tools(settings.definition, context)
    async with Client(settings, "agent", context.env, context.timeout) as client:
        try:
            yield PromptAgent(client, settings.definition.managed_prompt or prompt, tools, settings.max_tool_rounds)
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
    prompt: str | ManagedPrompt
    tools: list[dict[str, Any]]
    max_rounds: int

    @contextlib.asynccontextmanager
    async def converse(self, conversation: Conversation) -> AsyncIterator[SendMessage]:
        variables = conversation.case.variables
        earlier: Messages = []
        tools = fill(self.tools, variables)

        async def run_turn(message: Message, messages: Messages, calls: list[ToolCall]) -> str:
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
            messages = self._opening(conversation.case, earlier, message.text)
            sent = len(messages)
            calls: list[ToolCall] = []
            try:
                text = await run_turn(message, messages, calls)
            except BaseException:
                mocks.record_calls(conversation, calls)
                raise
            earlier.extend([{"role": "user", "content": message.text}, *messages[sent:]])
            return Reply(text, calls)

        yield send

    def _opening(self, case: Case, earlier: Messages, said: str) -> Messages:
        """The messages of a turn's first request."""
        if isinstance(self.prompt, ManagedPrompt):
            return messages_for(self.prompt.parts, case, earlier, said)
        system = {"role": "system", "content": fill(self.prompt, case.variables)}
        return [system, *earlier, {"role": "user", "content": said}]


def _mock_call(conversation: Conversation, request: ToolRequest) -> ToolCall:
    call = read_tool_call({"name": request.name, "arguments": request.arguments})
    if isinstance(call.arguments, dict):
        mocks.apply_mock(conversation, call)
    else:  # as a real runtime would, let the model try again
        call.error, call.mocked = "the arguments are not a JSON object", True
    return call


ADAPTER = Adapter(PromptSettings, connect)
