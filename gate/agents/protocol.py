"""What the adapters for A2A, AG-UI and the AI SDK share."""

import contextlib
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, Self

from pydantic import Field

from gate.agents.base import Agent, AgentContext, Conversation, Message, SendMessage
from gate.agents.served import ServedMocks, ServedSettings, with_mocks
from gate.config.agents import Abilities, Opening
from gate.config.validation import Url
from gate.core.errors import FaultKind, TrialError
from gate.core.limits import MAX_REPLY_BYTES
from gate.core.reply import require_finished
from gate.core.text import fill, one_line
from gate.core.transcript import Reply
from gate.llm.dialects import MALFORMED
from gate.net.response import HttpResponse, bad_reply, parse_json, too_large
from gate.transcripts.tool_calls import json_or_text, read_tool_call

if TYPE_CHECKING:
    from gate.net.http import HttpClient, HttpSession

DONE = {"type": "[DONE]"}
"""Stands for that mark among a stream's events."""
MOCKS_REMEDY = "add `proxy: true` to an agent that has `start` (docs/reference/agents.md), or remove them"


class ProtocolSettings(ServedSettings):
    url: Url
    mocks: ServedMocks = Field(None, description="True where the agent asks gate for mocks over HTTP.")

    def without_mocks(self) -> Self:
        return super().without_mocks().model_copy(update={"mocks": None})

    def headers_for(self, conversation: Conversation) -> dict[str, str]:
        filled: dict[str, str] = fill(self.headers, {**conversation.case.variables, "conversation_id": conversation.id})
        return filled


class ChatSettings(ProtocolSettings):
    """The settings of an agent that streams events to a chat window, its tool calls among them."""

    opening = Opening.SILENT

    tool_events: bool = Field(True, description="False where the server keeps its tool calls out of the stream.")

    @property
    def own_abilities(self) -> Abilities:
        shows = frozenset({"tools"} if self.tool_events else ())
        return Abilities(shows=shows, mocks=self.mocks is not None, remedies={"mocks": MOCKS_REMEDY})


class Chat(Protocol):
    """One conversation, as a protocol's own client keeps it."""

    @property
    def has_calls(self) -> bool:
        """Whether the server has told of a tool call in any turn."""

    def start_turn(self, message: Message) -> dict[str, Any]:
        """Adds the user's message, and returns the body of the request."""

    def add(self, event: dict[str, Any]) -> bool:
        """Applies an event. Returns whether it held text of the reply, and raises TrialError if it is a failure."""

    def calls(self) -> list[dict[str, Any]]:
        """This turn's tool calls. One that waits for approval has not run, so it belongs to the turn that runs it."""

    def texts(self) -> list[str]:
        """What the user was shown in this turn. Raises TrialError if the stream broke off."""


@dataclass(eq=False)
class ChatAgent:
    settings: ChatSettings
    client: "HttpClient"
    new_chat: Callable[[Conversation], Chat]

    @contextlib.asynccontextmanager
    async def converse(self, conversation: Conversation) -> AsyncIterator[SendMessage]:
        http, chat = self.client.session(), self.new_chat(conversation)
        headers = {"accept": "text/event-stream", **self.settings.headers_for(conversation)}

        async def send(message: Message) -> Reply:
            with speaking(self.settings.type):
                try:
                    first_token_ms = await self._stream(http, headers, chat, message)
                finally:
                    message.shown_calls = chat.calls()
                calls = [read_tool_call(call) for call in message.shown_calls]
                # A server may keep its calls to itself, so where it has sent none, the proxy knows better.
                are_shown = self.settings.tool_events and (chat.has_calls or not conversation.is_proxied)
                return Reply(joined(chat.texts()), calls if are_shown else None, first_token_ms=first_token_ms)

        yield send

    async def _stream(self, http: "HttpSession", headers: dict[str, str], chat: Chat, message: Message) -> float | None:
        """Sends the message and applies the events. Returns the milliseconds to the reply's first text."""
        first_token_ms = None
        body = chat.start_turn(message)
        async with http.request("POST", self.settings.url, body, message.trace_headers | headers) as response:
            async for event in json_events(response):
                if chat.add(event) and first_token_ms is None:
                    first_token_ms = message.elapsed_ms()
                if event is DONE:
                    break
        return first_token_ms


@contextlib.asynccontextmanager
async def connect_chat(
    new_chat: Callable[[Conversation], Chat], settings: ChatSettings, context: AgentContext
) -> AsyncIterator[Agent]:
    async with (
        context.http_client() as client,
        with_mocks(ChatAgent(settings, client, new_chat), settings.mocks) as agent,
    ):
        yield agent


async def json_events(response: HttpResponse) -> AsyncIterator[Any]:
    """The data of each server-sent event, parsed."""
    if not response.is_stream:
        text = await response.text()
        require_finished(json_or_text(text))
        shown = one_line(text) or "it is empty"
        raise bad_reply(f"the reply is not a stream of events: {shown}; check `type` and `url`")
    async for event in response.events():
        if data := event.data.strip():
            yield DONE if data == DONE["type"] else parse_json(data)


@contextlib.contextmanager
def speaking(agent_type: str) -> Iterator[None]:
    """Turns the error from data of an unexpected shape into the trial's error."""
    try:
        yield
    except MALFORMED as error:
        raise bad_reply(f"the reply does not follow {agent_type} ({one_line(repr(error))}); check `type`") from error


def joined(texts: Iterable[str]) -> str:
    """The messages of one turn as one reply, each on a line of its own."""
    reply = "\n".join(text for text in texts if text)
    if len(reply) > MAX_REPLY_BYTES:
        raise too_large()
    return reply


def broke_off(missing: str) -> TrialError:
    return TrialError(FaultKind.UNAVAILABLE, f'the stream ended before the reply was complete, with no "{missing}"')


def approval(message: Message) -> bool | None:
    """The button that this turn presses, from `metadata: {approve: true}`. None if it presses none."""
    answer = message.metadata.get("approve")
    return answer if isinstance(answer, bool) else None
