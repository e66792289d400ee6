"""Looks up an agent on watsonx Orchestrate, and sends it messages through one of the service's three APIs."""

import asyncio
import contextlib
import re
import time
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from gate.agents import json_protocol
from gate.agents.base import Agent, AgentContext, Conversation, Message, SendMessage
from gate.agents.watsonx.flows import late_answers
from gate.agents.watsonx.settings import WatsonxSettings
from gate.agents.watsonx.stream import ReplyReader
from gate.agents.watsonx.tokens import token_request
from gate.core.errors import FaultKind, TrialError
from gate.core.text import as_text, did_you_mean, one_line
from gate.core.transcript import Reply
from gate.net.response import MAX_STREAM_BYTES, HttpResponse, bad_reply
from gate.net.retries import Backoff
from gate.net.statuses import HttpError
from gate.net.tokens import Tokens, service_error

if TYPE_CHECKING:
    from gate.net.http import HttpClient, HttpSession

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.I)
_LABEL = re.compile(r"[\s`*\"'#]*+(?:intent\W{1,5})?(\w++(?:[./:-]\w++)*+)[\s`*\"'.]*+", re.I)
_JSON_INTENT = re.compile(r'"intent"\s*:\s*"([^"\\]+)"')
_HANDOFF_PREFIX = re.compile(r"^(transfer_to_|chat_with_collaborator_)")
_BETWEEN_POLLS = Backoff(0.1, longest=1.0)


@contextlib.asynccontextmanager
async def connect(settings: WatsonxSettings, context: AgentContext) -> AsyncIterator[Agent]:
    can_renew = settings.api_key or settings.password
    tokens = Tokens(token_request(settings), settings.url, context.redactor) if can_renew else None
    async with context.http_client() as client:
        yield WatsonxAgent(settings, client, tokens)


@dataclass(frozen=True, slots=True)
class _Ids:
    agent: str
    environment: str | None


class WatsonxAgent:
    def __init__(self, settings: WatsonxSettings, client: "HttpClient", tokens: Tokens | None) -> None:
        self._settings = settings
        self._client = client
        self._tokens = tokens
        self._base = re.sub(r"(/v[12](/orchestrate)?)?/*$", "", settings.url, count=1)
        self._lock = asyncio.Lock()
        self._ids: _Ids | None = None

    @contextlib.asynccontextmanager
    async def converse(self, conversation: Conversation) -> AsyncIterator[SendMessage]:
        http = self._client.session()
        thread: str | None = None

        async def send(message: Message) -> Reply:
            nonlocal thread
            if thread is None and len(message.history) > 1:
                raise bad_reply("watsonx Orchestrate named no thread, so the conversation cannot go on")
            context = self._settings.context | conversation.case.variables | message.metadata
            path, body, headers = self._request(ids, message.text, thread)
            reader = ReplyReader(message)
            body |= {"context": context} if context else {}
            try:
                async with self._call(http, path, body, message.trace_headers | headers, message) as response:
                    reply = await (reader.read_whole if self._settings.api == "chat_v1" else reader.read)(response)
            except HttpError as error:
                if thread is None and error.status == 404:
                    remedy = "check `url` and `agent`, or try another `api`: runs, chat or chat_v1"
                    raise TrialError(FaultKind.REJECTED, f"{path} answered 404; {remedy}") from error
                raise
            thread = reader.thread or thread
            if reader.placeholder:
                late = reader.read_late(await self._wait_for_flow(http, thread, reader.placeholder.get("id")))
                reply = replace(late, tool_calls=None) if reply.tool_calls is None else late
            json_protocol.record_usage(conversation.meter, reader.usage)
            reply.intent = self._intent(reply)
            return reply

        async with self._lock:
            ids = self._ids = self._ids or await self._look_up(http)
        yield send

    def _request(self, ids: _Ids, text: str, thread: str | None) -> tuple[str, dict[str, Any], dict[str, str]]:
        user_message = {"role": "user", "content": text}
        if self._settings.api == "chat_v1":
            path = f"/v1/orchestrate/{quote(ids.agent, safe='')}/chat/completions"
            return path, {"messages": [user_message], "stream": False}, {"X-IBM-THREAD-ID": thread} if thread else {}
        if self._settings.api == "chat":
            headers = {"X-IBM-THREAD-ID": thread or "new", "accept": "text/event-stream"}
            headers |= {"X-IBM-ENVIRONMENT-ID": ids.environment} if ids.environment else {}
            path = f"/v2/orchestrate/{quote(ids.agent, safe='')}/chat/completions"
            return path, {"messages": [user_message], "stream": True}, headers
        body = {"message": user_message, "agent_id": ids.agent, "environment_id": ids.environment, "thread_id": thread}
        return "/v1/orchestrate/runs?stream=true", {key: value for key, value in body.items() if value}, {}

    @contextlib.asynccontextmanager
    async def _call(
        self, http: "HttpSession", path: str, body: Any, headers: Mapping[str, str], message: Message | None = None
    ) -> AsyncIterator[HttpResponse]:
        """Sends a request with a token. One that gets 401 never reached the agent, so it is repeated with a new one."""
        token = None
        async with contextlib.AsyncExitStack() as stack:
            for last_try in (self._tokens is None, True):
                asked = time.perf_counter()
                token = await self._tokens.get(http, refused=token) if self._tokens else self._settings.token
                if message:
                    message.sent += time.perf_counter() - asked  # getting a token is no part of latency
                sent = {**headers, **({"authorization": f"Bearer {token}"} if token else {})}
                sent = {name.lower(): value for name, value in (sent | self._settings.headers).items()}
                try:
                    request = http.request("GET" if body is None else "POST", self._base + path, body, sent)
                    response = await stack.enter_async_context(request)
                    break
                except HttpError as error:
                    if last_try or error.status != 401:
                        raise
            yield response

    async def _wait_for_flow(self, http: "HttpSession", thread: str | None, after: Any) -> list[dict[str, Any]]:
        """Polls the thread until the flow has answered. The turn's timeout ends the wait."""
        if thread is None:
            raise bad_reply("a flow will answer later, but watsonx Orchestrate named no thread to read that from")
        path = f"/v1/orchestrate/threads/{quote(thread, safe='')}/messages"
        polls, asked_to_wait = 0, None
        while True:
            await asyncio.sleep(_BETWEEN_POLLS.seconds(polls, asked_to_wait))
            polls, asked_to_wait = polls + 1, None
            try:
                async with self._call(http, path, None, {}) as response:
                    if answers := late_answers(await response.json(MAX_STREAM_BYTES), after):
                        return answers
            except HttpError as error:  # the flow is under way, so a fresh start would run it twice
                if error.fault.kind in (FaultKind.REJECTED, FaultKind.QUOTA):
                    raise service_error(error, "the thread of a flow", "that the key may read threads") from error
                asked_to_wait = error.retry_after or None

    async def _look_up(self, http: "HttpSession") -> _Ids:
        agent, environment = self._settings.agent, self._settings.environment
        if self._tokens:
            await self._tokens.get(http)
        if not _UUID.fullmatch(agent):
            agents = await self._list(http, "/v1/orchestrate/agents?include_hidden=true&include=global")
            agent = agent if agents is None else _find_id(agents, agent, "the instance has no agent")
        if self._settings.api == "chat_v1":
            return _Ids(agent, None)
        if _UUID.fullmatch(environment):
            return _Ids(agent, environment)
        # The local edition lists no environments, because it has only the draft.
        listed = await self._list(http, f"/v1/orchestrate/agents/{quote(agent, safe='')}/environment") or []
        if environment == "draft" and not listed:
            return _Ids(agent, None)
        return _Ids(agent, _find_id(listed, environment, f'the agent "{self._settings.agent}" has no environment'))

    async def _list(self, http: "HttpSession", path: str) -> list[dict[str, Any]] | None:
        """Returns None if the list is not found, for example behind a gateway that passes only conversations."""
        try:
            async with self._call(http, path, None, {}) as response:
                items = await response.json()
        except TrialError as error:
            if isinstance(error, HttpError) and error.status == 404:
                return None
            raise service_error(error, "watsonx Orchestrate", "`url` and the key") from error
        if not isinstance(items, list):
            raise bad_reply(f"{path} gave no list: {one_line(as_text(items))}; check `url`")
        return [item for item in items if isinstance(item, dict) and item.get("id")]

    def _intent(self, reply: Reply) -> str | None:
        """The service has no intents. A routing agent's reply, or the first tool that it calls, stands for one."""
        if self._settings.intent == "tool":
            return _HANDOFF_PREFIX.sub("", reply.tool_calls[0].name) if reply.tool_calls else ""
        found = _LABEL.fullmatch(reply.text) or _JSON_INTENT.search(reply.text)
        return found[1] if found else None


def _find_id(items: list[dict[str, Any]], wanted: str, cause: str) -> str:
    for key in ("id", "name", "display_name"):
        if found := next((item for item in items if item.get(key) == wanted), None):
            return str(found["id"])
    names = [str(item.get("name")) for item in items]
    remedy = "deploy it first" if wanted == "live" or not names else did_you_mean(wanted, names)
    raise TrialError(FaultKind.REJECTED, f'{cause} "{wanted}"; {remedy}')
