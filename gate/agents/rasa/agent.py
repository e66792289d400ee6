"""Sends messages over Rasa's REST channel, and reads what happened from its tracker."""

import contextlib
import re
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode

from gate.agents.base import Agent, AgentContext, Conversation, Message, SendMessage
from gate.agents.rasa.settings import RasaSettings
from gate.core.errors import FaultKind, TrialError
from gate.core.json_data import Event, dig
from gate.core.text import as_text, one_line
from gate.core.transcript import Reply
from gate.net.response import MAX_STREAM_BYTES, bad_reply
from gate.net.statuses import HttpError
from gate.transcripts.rasa_tracker import Tracker, intent_of

if TYPE_CHECKING:
    from gate.agents.rasa.actions import ActionServer, ConversationActions
    from gate.net.http import HttpClient, HttpSession

_WEBHOOK = re.compile(r"/webhooks/[^/]+/webhook$")
_API_REMEDIES = {
    404: "start Rasa with --enable-api, or set `tracker: false` to check text alone",
    401: "set `token`, or a JWT in `headers`",
    403: "the JWT needs the role admin",
    409: "Rasa has no model loaded",
}


@contextlib.asynccontextmanager
async def connect(settings: RasaSettings, context: AgentContext) -> AsyncIterator[Agent]:
    async with contextlib.AsyncExitStack() as stack:
        client = await stack.enter_async_context(context.http_client())
        server = None
        if settings.actions:
            from gate.agents.rasa.actions import open_action_server

            server = await stack.enter_async_context(open_action_server(settings, context, client))
        yield RasaAgent(settings, client, server)


@dataclass(eq=False)
class RasaAgent:
    settings: RasaSettings
    client: "HttpClient"
    action_server: "ActionServer | None"

    @contextlib.asynccontextmanager
    async def converse(self, conversation: Conversation) -> AsyncIterator[SendMessage]:
        with self.action_server.serve(conversation) if self.action_server else contextlib.nullcontext() as actions:
            chat = _RasaConversation(self.settings, self.client.session(), conversation, actions)
            if self.settings.tracker:
                await chat.open()
            yield chat.send


@dataclass
class _RasaConversation:
    settings: RasaSettings
    http: "HttpSession"
    conversation: Conversation
    actions: "ConversationActions | None"

    def __post_init__(self) -> None:
        self._tracker = Tracker()
        address, _, self._query = self.settings.url.partition("?")
        address = address.rstrip("/")
        self._base = _WEBHOOK.sub("", address)
        self._webhook = f"{address}/webhooks/{self.settings.channel}/webhook" if address == self._base else address

    async def open(self) -> None:
        """Starts the session and sets the fixtures. If Rasa's API is off, this fails before any message is sent."""
        if fixtures := self.conversation.case.setup.get("fixtures"):
            await self._api("POST", "tracker/events", [{"event": "slot", **slot} for slot in fixtures])
        opening = self._tracker.open(await self._events())
        self.conversation.transcript.opening_events = opening
        if self.actions:
            self.actions.merge_calls(self._tracker.calls(opening))

    async def send(self, message: Message) -> Reply:
        body: dict[str, Any] = {"sender": self.conversation.id, "message": message.text}
        if message.metadata:
            body["metadata"] = message.metadata
        url = f"{self._webhook}?{self._query}".rstrip("?")
        async with self.http.request("POST", url, body, message.trace_headers | self.settings.headers) as response:
            messages = await response.json()
        message.stop_clock()
        if not isinstance(messages, list) or not all(isinstance(item, dict) for item in messages):
            raise bad_reply(f"the reply is not a list of Rasa messages: {one_line(as_text(messages))}")
        if not self.settings.tracker:
            # The channel splits a text at its blank lines.
            return Reply("\n\n".join(filter(None, (_text_of(item, item) for item in messages))))
        opening, events = self._tracker.turn(await self._events(), message.text)
        if opening is not None:
            self.conversation.transcript.opening_events = opening
        calls = self._tracker.calls(events)
        if self.actions:
            calls = self.actions.merge_calls(calls)
        texts = [_text_of(event, event.get("data")) for event in events if event.get("event") == "bot"]
        text = "\n".join(filter(None, texts or (_text_of(item, item) for item in messages)))
        return Reply(text, [call.tool for call in calls], intent_of(events), events)

    async def _events(self) -> list[Event]:
        tracker = await self._api("GET", "tracker")
        events = dig(tracker, "events")
        if not isinstance(events, list) or not all(isinstance(event, dict) for event in events):
            raise bad_reply(f'the tracker has no list of "events": {one_line(as_text(tracker))}')
        return events

    async def _api(self, method: str, route: str, body: Any = None) -> Any:
        token = {"token": self.settings.token} if self.settings.token else {}
        query = "&".join(filter(None, [urlencode({"include_events": "ALL", **token}), self._query]))
        url = f"{self._base}/conversations/{quote(self.conversation.id, safe='')}/{route}?{query}"
        try:
            async with self.http.request(method, url, body, self.settings.headers) as response:
                return await response.json(MAX_STREAM_BYTES)  # a tracker holds the whole conversation
        except HttpError as error:
            if error.status in _API_REMEDIES:
                cause = f"Rasa answered {error.status} for the conversation's tracker; {_API_REMEDIES[error.status]}"
                raise TrialError(FaultKind.REJECTED, cause) from error
            raise


def _text_of(message: dict[str, Any], extras: Any) -> str:
    """A message's text, or else its image, attachment or custom payload."""
    payloads = (dig(extras, key) for key in ("image", "attachment", "custom"))
    return as_text(message.get("text") or next(filter(None, payloads), ""))
