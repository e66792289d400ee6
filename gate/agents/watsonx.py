"""An agent on watsonx Orchestrate, in its draft or its live environment."""

import asyncio
import contextlib
import re
import time
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from gate.agents import plain
from gate.agents.base import Abilities, Agent, AgentContext, Conversation, Message, Talk
from gate.agents.watsonx_stream import Stream
from gate.agents.watsonx_tokens import Tokens, service_error
from gate.config.watsonx import WatsonxSettings
from gate.core.errors import FaultKind, TrialError
from gate.core.text import as_text, did_you_mean, one_line
from gate.core.transcript import Reply
from gate.net.http import HttpClient, HttpSession
from gate.net.replies import bad_reply
from gate.net.response import HttpResponse
from gate.net.statuses import HttpError

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.I)
_LABEL = re.compile(r"[\s`*\"'#]*+(?:intent\W{1,5})?(\w++(?:[./:-]\w++)*+)[\s`*\"'.]*+", re.I)
_JSON_INTENT = re.compile(r'"intent"\s*:\s*"([^"\\]+)"')
_HANDOVER = re.compile(r"^(transfer_to_|chat_with_collaborator_)")


def abilities(settings: WatsonxSettings) -> Abilities:
    return Abilities(shows=frozenset({"intent"} if settings.api == "chat_v1" else {"tools", "intent"}))


@contextlib.asynccontextmanager
async def connect(settings: WatsonxSettings, site: AgentContext) -> AsyncIterator[Agent]:
    async with HttpClient(site.env) as pool:
        yield WatsonxAgent(settings, pool, Tokens(settings, site.redactor))


@dataclass(frozen=True, slots=True)
class _Ids:
    agent: str
    environment: str | None


class WatsonxAgent:
    def __init__(self, settings: WatsonxSettings, pool: HttpClient, tokens: Tokens) -> None:
        self._settings = settings
        self._pool = pool
        self._tokens = tokens
        self._base = re.sub(r"(/v[12](/orchestrate)?)?/*$", "", settings.url, count=1)
        self._lock = asyncio.Lock()
        self._ids: _Ids | None = None

    @contextlib.asynccontextmanager
    async def converse(self, conversation: Conversation) -> AsyncIterator[Talk]:
        thread: str | None = None

        async def talk(message: Message) -> Reply:
            nonlocal thread
            if thread is None and len(message.history) > 1:
                raise bad_reply("watsonx Orchestrate named no thread, so the conversation cannot go on")
            context = self._settings.context | conversation.case.variables | message.metadata
            path, body, headers = self._request(ids, message.text, thread)
            stream = Stream(message)
            body |= {"context": context} if context else {}
            try:
                async with self._call(line, path, body, message.trace | headers, message) as answer:
                    reply = await (stream.read_whole if self._settings.api == "chat_v1" else stream.read)(answer)
            except HttpError as error:
                if thread is None and error.status == 404:
                    remedy = "check `url` and `agent`, or try another `api`: runs, chat or chat_v1"
                    raise TrialError(FaultKind.REJECTED, f"{path} answered 404; {remedy}") from error
                raise
            thread = stream.thread or thread
            plain.charge(conversation.meter, stream.usage)
            reply.intent = self._intent(reply)
            return reply

        line = self._pool.session()
        async with self._lock:
            ids = self._ids = self._ids or await self._look_up(line)
        yield talk

    def _request(self, ids: _Ids, text: str, thread: str | None) -> tuple[str, dict[str, Any], dict[str, str]]:
        said = {"role": "user", "content": text}
        if self._settings.api == "chat_v1":
            path = f"/v1/orchestrate/{quote(ids.agent, safe='')}/chat/completions"
            return path, {"messages": [said], "stream": False}, {"X-IBM-THREAD-ID": thread} if thread else {}
        if self._settings.api == "chat":
            headers = {"X-IBM-THREAD-ID": thread or "new", "accept": "text/event-stream"}
            headers |= {"X-IBM-ENVIRONMENT-ID": ids.environment} if ids.environment else {}
            path = f"/v2/orchestrate/{quote(ids.agent, safe='')}/chat/completions"
            return path, {"messages": [said], "stream": True}, headers
        body = {"message": said, "agent_id": ids.agent, "environment_id": ids.environment, "thread_id": thread}
        return "/v1/orchestrate/runs?stream=true", {key: value for key, value in body.items() if value}, {}

    @contextlib.asynccontextmanager
    async def _call(
        self, line: HttpSession, path: str, body: Any, headers: Mapping[str, str], message: Message | None = None
    ) -> AsyncIterator[HttpResponse]:
        """A request that gets 401 never reached the agent, so it is safe to make once more with a new token."""
        token = None
        async with contextlib.AsyncExitStack() as stack:
            for last_try in (not self._tokens.renewable, True):
                asked = time.perf_counter()
                token = await self._tokens.get(line, refused=token)
                if message:
                    message.sent += time.perf_counter() - asked  # getting a token is no part of latency
                sent = {**headers, **({"authorization": f"Bearer {token}"} if token else {})}
                sent = {name.lower(): value for name, value in (sent | self._settings.headers).items()}
                try:
                    request = line.request("GET" if body is None else "POST", self._base + path, body, sent)
                    answer = await stack.enter_async_context(request)
                    break
                except HttpError as error:
                    if last_try or error.status != 401:
                        raise
            yield answer

    async def _look_up(self, line: HttpSession) -> _Ids:
        agent, environment = self._settings.agent, self._settings.environment
        await self._tokens.get(line)
        if not _UUID.fullmatch(agent):
            agents = await self._list(line, "/v1/orchestrate/agents")
            agent = agent if agents is None else _pick(agents, agent, "the instance has no agent")
        if self._settings.api == "chat_v1":
            return _Ids(agent, None)
        if _UUID.fullmatch(environment):
            return _Ids(agent, environment)
        # The local edition has no environments: there the draft is all there is.
        listed = await self._list(line, f"/v1/orchestrate/agents/{quote(agent, safe='')}/environment") or []
        if environment == "draft" and not listed:
            return _Ids(agent, None)
        return _Ids(agent, _pick(listed, environment, f'the agent "{self._settings.agent}" has no environment'))

    async def _list(self, line: HttpSession, path: str) -> list[dict[str, Any]] | None:
        """None where the service has no such list, as behind a gateway that lets only conversations through."""
        try:
            async with self._call(line, path, None, {}) as answer:
                items = await answer.json()
        except TrialError as error:
            if isinstance(error, HttpError) and error.status == 404:
                return None
            raise service_error(error, "watsonx Orchestrate", "`url` and the key") from error
        if not isinstance(items, list):
            raise bad_reply(f"{path} gave no list: {one_line(as_text(items))}; check `url`")
        return [item for item in items if isinstance(item, dict) and item.get("id")]

    def _intent(self, reply: Reply) -> str | None:
        """The service has no intents of its own. A routing agent shows one by what it says, or by whom it calls."""
        if self._settings.intent == "tool":
            return _HANDOVER.sub("", reply.tool_calls[0].name) if reply.tool_calls else ""
        found = _LABEL.fullmatch(reply.text) or _JSON_INTENT.search(reply.text)
        return found[1] if found else None


def _pick(items: list[dict[str, Any]], wanted: str, lacking: str) -> str:
    for key in ("id", "name", "display_name"):
        if found := next((item for item in items if item.get(key) == wanted), None):
            return str(found["id"])
    names = [str(item.get("name")) for item in items]
    remedy = "deploy it first" if wanted == "live" or not names else did_you_mean(wanted, names)
    raise TrialError(FaultKind.REJECTED, f'{lacking} "{wanted}"; {remedy}')
