"""An agent behind any JSON or server-sent-events endpoint."""

import contextlib
import re
from collections.abc import AsyncIterator
from typing import Any
from urllib.parse import quote

from gate.agents import mocks, plain
from gate.agents.base import Abilities, Agent, AgentContext, Conversation, Message, Talk
from gate.config.agents import HttpSettings, ResponsePaths
from gate.core.errors import FaultKind, TrialError
from gate.core.limits import MAX_REPLY_BYTES
from gate.core.text import as_text, fill, one_line
from gate.core.transcript import Reply
from gate.net.http import HttpClient
from gate.net.replies import bad_reply, parse_json, too_large
from gate.net.response import HttpResponse

_WHOLE_PLACEHOLDER = re.compile(r"\{\{\s*([^{}\s]+)\s*\}\}")
_LISTS = ("tool_calls", "events")
_PIECE_KEYS = ("delta", "token", "text", "content")


def abilities(settings: HttpSettings) -> Abilities:
    if (paths := settings.response) is None:
        return Abilities(mocks=settings.mocks is not None)
    shown = {"tools": paths.tool_calls, "intent": paths.intent, "events": paths.events}
    return Abilities(shows=frozenset(name for name, path in shown.items() if path), mocks=settings.mocks is not None)


@contextlib.asynccontextmanager
async def connect(settings: HttpSettings, site: AgentContext) -> AsyncIterator[Agent]:
    async with HttpClient(site.env) as pool, mocks.offered(HttpAgent(settings, pool), settings.mocks) as agent:
        yield agent


class HttpAgent:
    def __init__(self, settings: HttpSettings, pool: HttpClient) -> None:
        self._settings = settings
        self._pool = pool
        self._paths = _Paths(settings.response) if settings.response else None

    @contextlib.asynccontextmanager
    async def converse(self, conversation: Conversation) -> AsyncIterator[Talk]:
        settings = self._settings
        session = None

        async def talk(message: Message) -> Reply:
            nonlocal session
            request = plain.request(conversation, message)
            values = _template_values(request, session)
            body = request if settings.request is None else _render(settings.request, values)
            url = settings.url
            if "{{" in url:
                url = fill(url, {name: quote(as_text(value or ""), safe="") for name, value in values.items()})
            headers = {**message.trace, **fill(settings.headers, values | {"session": session or ""})}
            first_token_ms = None
            async with line.request("POST", url, body, headers) as answer:
                if answer.is_stream:
                    data, first_token_ms = await self._read_stream(answer, message)
                else:
                    data = self._fields(await answer.json(), whole=True)
            if self._paths:
                session = data.get("session", session)
            reply = plain.read_reply(data, conversation.meter)
            reply.first_token_ms = first_token_ms
            return reply

        line = self._pool.session()
        yield talk

    def _fields(self, data: Any, *, whole: bool) -> Any:
        return self._paths.read(data, whole=whole) if self._paths else data

    async def _read_stream(self, answer: HttpResponse, message: Message) -> tuple[dict[str, Any], float | None]:
        """Texts are joined, lists add up, and of anything else the last value counts."""
        merged: dict[str, Any] = {}
        replies: list[str] = []
        pieces: list[str] = []  # text under other names, used where no event has a `reply`
        first_token_ms = None
        size = 0
        async for event in answer.events():
            if event.data.strip() == "[DONE]":
                break
            data = parse_json(event.data) if event.data.lstrip().startswith('{"') else _loose_json(event.data)
            if event.name == "error" or (isinstance(data, dict) and data.get("error")):
                raise TrialError(FaultKind.CRASHED, f"the agent's stream reported an error: {one_line(event.data)}")
            if isinstance(data, dict):
                fields = self._fields(data, whole=False)
            else:
                fields = {} if self._paths or event.name in ("ping", "done", "end") else {"delta": event.data}
            key = next((key for key in ("reply", *_PIECE_KEYS) if isinstance(fields.get(key), str)), None)
            if key:
                (replies if key == "reply" else pieces).append(fields[key])
                if (size := size + len(fields[key])) > MAX_REPLY_BYTES:
                    raise too_large()
                if fields[key] and first_token_ms is None:
                    first_token_ms = message.elapsed_ms()
            for name, value in fields.items():
                adds_up = name in _LISTS and isinstance(value, list) and isinstance(merged.get(name), list)
                if value is not None:
                    merged[name] = merged[name] + value if adds_up else value
        if not replies and not pieces and not merged.get("tool_calls"):
            raise bad_reply("the stream ended with no reply in it; check `response.reply` in gate.yaml")
        return merged | {"reply": "".join(replies) or "".join(pieces)}, first_token_ms


class _Paths:
    """Turns any JSON into the fields of the plain protocol."""

    def __init__(self, paths: ResponsePaths) -> None:
        import jsonpath

        self._reply = paths.reply
        self._paths = {name: jsonpath.compile(path) for name, path in paths.model_dump().items() if path}
        # A path such as $.steps[*].call finds nothing where there were no calls, which is not the same as hiding them.
        self._plural = {name for name in _LISTS if re.search(r"\*|\?|\.\.", getattr(paths, name) or "")}

    def read(self, data: Any, *, whole: bool) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        for name, path in self._paths.items():
            matches: list[Any] = [data] if isinstance(data, str) and str(path) == "$" else []
            matches = path.findall(data) if isinstance(data, dict | list) else matches
            found = [item for match in matches for item in (match if isinstance(match, list) else [match])]
            found = [item for item in found if item is not None]
            if name in _LISTS:
                if matches or name in self._plural:
                    fields[name] = found
            elif name == "reply" and found and all(isinstance(item, str) for item in found):
                fields[name] = ("\n" if whole else "").join(map(str, found))
            elif found:
                fields[name] = found[0]
        if whole and "reply" not in fields and not fields.get("tool_calls"):
            raise bad_reply(f"`response.reply` ({self._reply}) finds nothing in {one_line(as_text(data))}")
        return {"reply": None} | fields if whole else fields


def _loose_json(text: str) -> Any:
    """An object where the text is one, else None: a stream of bare tokens may hold a lone brace."""
    try:
        return parse_json(text) if text.lstrip().startswith("{") else None
    except TrialError:
        return None


def _template_values(request: dict[str, Any], session: Any) -> dict[str, Any]:
    dotted = {f"{part}.{name}": value for part in ("variables", "metadata") for name, value in request[part].items()}
    return {**request["variables"], **dotted, **request, "session": session}


def _render(template: Any, values: dict[str, Any]) -> Any:
    """A text that is one placeholder becomes its value, of whatever type. What is filled in is never read again."""
    if isinstance(template, dict):
        return {key: _render(item, values) for key, item in template.items()}
    if isinstance(template, list):
        return [_render(item, values) for item in template]
    if isinstance(template, str) and (whole := _WHOLE_PLACEHOLDER.fullmatch(template)) and whole[1] in values:
        return values[whole[1]]
    return fill(template, values)
