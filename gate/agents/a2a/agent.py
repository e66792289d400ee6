"""Sends a message to an A2A agent, and follows its task to the end of the turn."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

from gate.agents.a2a.endpoint import Endpoint, Request, find_endpoint
from gate.agents.a2a.task import TaskFollower
from gate.agents.base import Agent, AgentContext, Conversation, Message, SendMessage
from gate.agents.protocol import DONE, MOCKS_REMEDY, ProtocolSettings, broke_off, joined, json_events, speaking
from gate.agents.served import with_mocks
from gate.config.agents import Abilities
from gate.core.errors import FaultKind, TrialError
from gate.core.json_data import dig
from gate.core.reply import require_finished
from gate.core.text import as_text, one_line
from gate.core.transcript import Reply
from gate.net.response import MAX_STREAM_BYTES
from gate.net.retries import Backoff
from gate.net.statuses import HttpError

if TYPE_CHECKING:
    from gate.net.http import HttpClient, HttpSession

_BETWEEN_POLLS = Backoff(first=0.05, factor=1.5, longest=1.0)
_REMEDIES = {"mocks": MOCKS_REMEDY, "shows": "A2A has no place for them; `proxy: true` shows tool calls"}
# JSON-RPC's and A2A's codes for a request that the server would not take.
_UNKNOWN_FORM = (-32600, -32601, -32009)
_REFUSED = (*_UNKNOWN_FORM, -32700, -32602, -32001, -32004, -32005, -32008)


class A2aSettings(ProtocolSettings):
    type: Literal["a2a"]

    @property
    def own_abilities(self) -> Abilities:
        return Abilities(shows=frozenset(), mocks=self.mocks is not None, remedies=_REMEDIES)


@contextlib.asynccontextmanager
async def connect(settings: A2aSettings, context: AgentContext) -> AsyncIterator[Agent]:
    async with context.http_client() as client, with_mocks(A2aAgent(settings, client), settings.mocks) as agent:
        yield agent


class A2aAgent:
    def __init__(self, settings: A2aSettings, client: "HttpClient") -> None:
        self._settings = settings
        self._client = client
        self._endpoint: Endpoint | None = None
        self._lock = asyncio.Lock()

    @contextlib.asynccontextmanager
    async def converse(self, conversation: Conversation) -> AsyncIterator[SendMessage]:
        http, headers = self._client.session(), self._settings.headers_for(conversation)
        async with self._lock:
            with speaking("a2a"):
                self._endpoint = self._endpoint or await find_endpoint(http, self._settings.url, headers)
        yield _A2aConversation(self._endpoint, http, headers, conversation.case.variables).send


class _UnknownForm(TrialError):
    """The server does not know the request's method or version, so the message has not reached the agent."""


@dataclass(eq=False)
class _A2aConversation:
    endpoint: Endpoint
    http: "HttpSession"
    headers: dict[str, str]
    variables: dict[str, Any]
    task: TaskFollower = field(default_factory=TaskFollower)
    first_token_ms: float | None = None

    async def send(self, message: Message) -> Reply:
        fields = self.task.start_turn() | {"metadata": message.metadata}
        self.first_token_ms = None
        with speaking("a2a"):
            try:
                await self._ask(self.endpoint.send(message.text, fields, self.variables), message)
            except _UnknownForm:
                if not self.endpoint.is_guessed:
                    raise
                self.endpoint = replace(self.endpoint, is_old=True, is_guessed=False)
                await self._ask(self.endpoint.send(message.text, fields, self.variables), message)
            await self._wait_for_task(message)
            return Reply(joined(self.task.texts()), first_token_ms=self.first_token_ms)

    async def _ask(self, request: Request, message: Message) -> None:
        headers = message.trace_headers | self.endpoint.headers | self.headers
        async with self.http.request(*request, headers) as response:
            if not response.is_stream:
                self.task.add(self._result(await response.json(MAX_STREAM_BYTES)))
                return
            async for event in json_events(response):
                is_last = event is DONE or self.task.add(self._result(event))
                if self.first_token_ms is None and self.task.has_text:
                    self.first_token_ms = message.elapsed_ms()
                if is_last:
                    break
        if not self.task.state:
            raise broke_off("task")

    async def _wait_for_task(self, message: Message) -> None:
        """Polls a task that is still under way. The turn's timeout ends the wait."""
        polls, asked_to_wait = 0, None
        while self.task.is_under_way:
            await asyncio.sleep(_BETWEEN_POLLS.seconds(polls, asked_to_wait))
            polls, asked_to_wait = polls + 1, None
            try:
                await self._ask(self.endpoint.get_task(self.task.task_id), message)
            except HttpError as error:  # a fresh start would run the task twice
                if error.fault.kind not in (FaultKind.RATE_LIMITED, FaultKind.UNAVAILABLE):
                    raise
                asked_to_wait = error.retry_after or None

    def _result(self, data: Any) -> Any:
        if (code := dig(data, "error", "code")) in _REFUSED:
            cause = f"the agent refused the request: {one_line(as_text(data['error']), 400)}"
            raise (_UnknownForm if code in _UNKNOWN_FORM else TrialError)(FaultKind.REJECTED, cause)
        require_finished(data)
        return data["result"] if self.endpoint.is_rpc else data
