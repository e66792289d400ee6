"""The `openai` agent: a server that speaks OpenAI's chat completions or Responses API."""

import contextlib
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field

from gate.agents import json_protocol
from gate.agents.base import Adapter, Agent, AgentContext, Conversation, Message, SendMessage
from gate.agents.served import ServedMocks, ServedSettings, with_mocks
from gate.config.agents import Abilities, Opening
from gate.config.models import OPENAI, ModelSettings
from gate.config.validation import DataMap, Text, Url
from gate.core.errors import FaultKind, TrialError
from gate.core.limits import MAX_REPLY_BYTES
from gate.core.reply import require_finished
from gate.core.text import as_text, one_line
from gate.core.transcript import Reply
from gate.llm.dialects import DIALECTS, MALFORMED
from gate.llm.meter import Meter
from gate.llm.streams import ASSEMBLERS, ReportedError, raise_if_error
from gate.net.response import HttpResponse, bad_reply, too_large
from gate.transcripts.tool_calls import read_tool_call

if TYPE_CHECKING:
    from gate.net.http import HttpClient


class OpenAISettings(ServedSettings):
    opening = Opening.SILENT
    address_key = "base_url"

    type: Literal["openai"]
    base_url: Url = OPENAI
    model: Text
    api_key: str | None = None
    api: Literal["chat", "responses"] = "chat"
    stream: bool = False
    mocks: ServedMocks = Field(None, description="True where the agent asks gate for mocks over HTTP.")
    options: DataMap = Field({}, description="Further fields of each request, such as temperature.")

    @property
    def own_abilities(self) -> Abilities:
        return Abilities(shows=frozenset({"tools"}), mocks=self.mocks is not None)

    @property
    def has_own_key(self) -> bool:
        return bool(self.api_key)

    @property
    def named_model(self) -> ModelSettings:
        return ModelSettings.model_construct(model=self.model, base_url=self.base_url)

    def without_mocks(self) -> Self:
        return super().without_mocks().model_copy(update={"mocks": None})


@contextlib.asynccontextmanager
async def connect(settings: OpenAISettings, context: AgentContext) -> AsyncIterator[Agent]:
    async with context.http_client() as client, with_mocks(OpenAIAgent(settings, client), settings.mocks) as agent:
        yield agent


class OpenAIAgent:
    def __init__(self, settings: OpenAISettings, client: "HttpClient") -> None:
        self._settings = settings
        self._client = client
        self._dialect = DIALECTS[settings.api]
        address, mark, query = settings.base_url.partition("?")
        self._url = f"{address.rstrip('/')}{self._dialect.path}{mark}{query}"
        self._options = (self._dialect.streaming_options() if settings.stream else {}) | settings.options
        self._headers = {"authorization": f"Bearer {settings.api_key}"} if settings.api_key else {}
        self._headers |= {name.lower(): value for name, value in settings.headers.items()}

    @contextlib.asynccontextmanager
    async def converse(self, conversation: Conversation) -> AsyncIterator[SendMessage]:
        session = self._client.session()

        async def send(message: Message) -> Reply:
            body = {**self._options, "model": self._settings.model, **self._dialect.body(message.history, (), None)}
            async with session.request("POST", self._url, body, self._headers | message.trace_headers) as response:
                try:
                    return await self._read(response, message, conversation.meter)
                except ReportedError as error:
                    cause = f"the agent reported an error: {one_line(as_text(error.data), 600)}"
                    raise TrialError(FaultKind.UNAVAILABLE, cause) from error
                except MALFORMED as error:
                    cause = f"the reply is not that of the {self._settings.api} API ({error!r}); check `api`"
                    raise bad_reply(cause) from error

        yield send

    async def _read(self, response: HttpResponse, message: Message, meter: Meter) -> Reply:
        if response.is_stream:
            data, first_token_ms = await self._read_stream(response, message)
        else:
            data, first_token_ms = raise_if_error(await response.json()), None
        json_protocol.record_usage(meter, data.get("usage"), model=self._settings.model, url=self._settings.base_url)
        with contextlib.suppress(*MALFORMED):
            message.shown_calls = self._dialect.output(data).tool_calls
        require_finished(data)
        text, calls = self._dialect.output(data)
        tool_calls = None if calls is None else [read_tool_call(call) for call in calls]
        return Reply(text, tool_calls, first_token_ms=first_token_ms)

    async def _read_stream(self, response: HttpResponse, message: Message) -> tuple[dict[str, Any], float | None]:
        """Returns the whole answer, and the milliseconds to its first token."""
        stream = ASSEMBLERS[self._settings.api]()
        first_token_ms = None
        async for event in response.events():
            stream.add(event)
            if len(stream.text) > MAX_REPLY_BYTES:
                raise too_large()
            if first_token_ms is None and stream.has_output:
                first_token_ms = message.elapsed_ms()
            if stream.ended:
                break
        if (data := stream.result()) is None:
            raise TrialError(FaultKind.UNAVAILABLE, "the stream ended before the reply was complete")
        return data, first_token_ms


ADAPTER = Adapter(OpenAISettings, connect)
