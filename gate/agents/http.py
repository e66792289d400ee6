"""The `http` agent: any endpoint that answers with JSON or with server-sent events."""

import contextlib
import json
import re
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self
from urllib.parse import quote

from pydantic import AfterValidator, BeforeValidator, Field

from gate.agents import json_protocol
from gate.agents.base import Adapter, Agent, AgentContext, Conversation, Message, SendMessage
from gate.agents.served import ServedMocks, ServedSettings, with_mocks
from gate.config.agents import Abilities, Opening
from gate.config.validation import Data, Model, Text, Url
from gate.core.errors import FaultKind, TrialError
from gate.core.limits import MAX_REPLY_BYTES
from gate.core.text import as_text, fill, one_line
from gate.core.transcript import Reply
from gate.net.response import HttpResponse, bad_reply, parse_json, too_large
from gate.transcripts.tool_calls import json_or_text

if TYPE_CHECKING:
    from gate.net.http import HttpClient

_WHOLE_PLACEHOLDER = re.compile(r"\{\{\s*([^{}\s]+)\s*\}\}")
_LIST_FIELDS = ("tool_calls", "events")
_DELTA_KEYS = ("delta", "token", "text", "content")
_REMEDIES = {
    "mocks": "have it ask gate for them and add `mocks: true` to it (docs/mocks.md), or remove them",
    "shows": "give its JSONPath under `response`",
}


def _template(template: Any) -> Any:
    if isinstance(template, str):
        try:
            template = json.loads(template)
        except ValueError as error:
            raise ValueError(f"the template is not JSON ({error}); write it as a YAML mapping") from error
    if not re.search(r"\{\{\s*messages?\s*\}\}", json.dumps(template)):
        raise ValueError('the template never sends the message; put "{{message}}" or "{{messages}}" in it')
    return template


def _json_path(path: str) -> str:
    import jsonpath

    try:
        jsonpath.compile(path)
    except jsonpath.JSONPathError as error:
        raise ValueError(f'"{path}" is not a JSONPath; write it like $.choices[0].text') from error
    return path


JsonPath = Annotated[Text, AfterValidator(_json_path)]


class ResponsePaths(Model):
    reply: JsonPath = "$.reply"
    tool_calls: JsonPath | None = None
    intent: JsonPath | None = None
    events: JsonPath | None = None
    usage: JsonPath | None = None
    cost: JsonPath | None = None
    session: JsonPath | None = Field(None, description="A value to send back as {{session}} in later turns.")


class HttpSettings(ServedSettings):
    opening = Opening.SILENT

    type: Literal["http"]
    url: Url
    request: Annotated[Data, AfterValidator(_template)] = None
    response: Annotated[
        ResponsePaths | None, BeforeValidator(lambda value: {"reply": value} if isinstance(value, str) else value)
    ] = None
    mocks: ServedMocks = Field(None, description="True where the agent asks gate for mocks over HTTP.")

    @property
    def abilities(self) -> Abilities:
        abilities = Abilities(mocks=self.mocks is not None, remedies=_REMEDIES)
        if self.response is None:
            return abilities
        paths = {"tools": self.response.tool_calls, "intent": self.response.intent, "events": self.response.events}
        return replace(abilities, shows=frozenset(name for name, path in paths.items() if path))

    def without_mocks(self) -> Self:
        return self.model_copy(update={"mocks": None})


@contextlib.asynccontextmanager
async def connect(settings: HttpSettings, context: AgentContext) -> AsyncIterator[Agent]:
    async with context.http_client() as client, with_mocks(HttpAgent(settings, client), settings.mocks) as agent:
        yield agent


class HttpAgent:
    def __init__(self, settings: HttpSettings, client: "HttpClient") -> None:
        self._settings = settings
        self._client = client
        self._paths = _PathReader(settings.response) if settings.response else None

    @contextlib.asynccontextmanager
    async def converse(self, conversation: Conversation) -> AsyncIterator[SendMessage]:
        settings = self._settings
        http = self._client.session()
        session = None  # what `response.session` found in an earlier turn

        async def send(message: Message) -> Reply:
            nonlocal session
            request = json_protocol.build_request(conversation, message)
            values = _template_values(request, session)
            body = request if settings.request is None else _render(settings.request, values)
            url = settings.url
            if "{{" in url:
                url = fill(url, {name: quote(as_text(value or ""), safe="") for name, value in values.items()})
            headers = {**message.trace_headers, **fill(settings.headers, values | {"session": session or ""})}
            first_token_ms = None
            async with http.request("POST", url, body, headers) as response:
                if response.is_stream:
                    data, first_token_ms = await self._read_stream(response, message)
                else:
                    data = self._fields(await response.json(), whole=True)
            if self._paths:
                session = data.get("session", session)
            reply = json_protocol.read_reply(data, conversation.meter)
            reply.first_token_ms = first_token_ms
            return reply

        yield send

    def _fields(self, data: Any, *, whole: bool) -> Any:
        return self._paths.read(data, whole=whole) if self._paths else data

    async def _read_stream(self, response: HttpResponse, message: Message) -> tuple[dict[str, Any], float | None]:
        """Merges the events into one reply: texts and lists are joined, and other fields keep their last value."""
        merged: dict[str, Any] = {}
        replies: list[str] = []
        deltas: list[str] = []  # text under other names, used if no event has a `reply`
        first_token_ms = None
        size = 0
        async for event in response.events():
            if event.data.strip() == "[DONE]":
                break
            data = parse_json(event.data) if event.data.lstrip().startswith('{"') else json_or_text(event.data)
            if event.name == "error" or (isinstance(data, dict) and data.get("error")):
                raise TrialError(FaultKind.CRASHED, f"the agent's stream reported an error: {one_line(event.data)}")
            if isinstance(data, dict):
                fields = self._fields(data, whole=False)
            else:
                fields = {} if self._paths or event.name in ("ping", "done", "end") else {"delta": event.data}
            key = next((key for key in ("reply", *_DELTA_KEYS) if isinstance(fields.get(key), str)), None)
            if key:
                (replies if key == "reply" else deltas).append(fields[key])
                if (size := size + len(fields[key])) > MAX_REPLY_BYTES:
                    raise too_large()
                if fields[key] and first_token_ms is None:
                    first_token_ms = message.elapsed_ms()
            for name, value in fields.items():
                adds_up = name in _LIST_FIELDS and isinstance(value, list) and isinstance(merged.get(name), list)
                if value is not None:
                    merged[name] = merged[name] + value if adds_up else value
        if not replies and not deltas and not merged.get("tool_calls"):
            raise bad_reply("the stream ended with no reply in it; check `response.reply` in gate.yaml")
        return merged | {"reply": "".join(replies) or "".join(deltas)}, first_token_ms


class _PathReader:
    """Picks the fields of gate's own reply out of any JSON, with the JSONPaths under `response`."""

    def __init__(self, paths: ResponsePaths) -> None:
        import jsonpath

        self._reply = paths.reply
        self._paths = {name: jsonpath.compile(path) for name, path in paths.model_dump().items() if path}
        # If a path such as $.steps[*].call finds nothing, there were no calls. It does not mean that they are hidden.
        self._wildcard_fields = {name for name in _LIST_FIELDS if re.search(r"\*|\?|\.\.", getattr(paths, name) or "")}

    def read(self, data: Any, *, whole: bool) -> dict[str, Any]:
        """`whole` is false for one event of a stream, which need not hold a reply."""
        fields: dict[str, Any] = {}
        for name, path in self._paths.items():
            matches: list[Any] = [data] if isinstance(data, str) and str(path) == "$" else []
            matches = path.findall(data) if isinstance(data, dict | list) else matches
            found = [item for match in matches for item in (match if isinstance(match, list) else [match])]
            found = [item for item in found if item is not None]
            if name in _LIST_FIELDS:
                if matches or name in self._wildcard_fields:
                    fields[name] = found
            elif name == "reply" and found and all(isinstance(item, str) for item in found):
                fields[name] = ("\n" if whole else "").join(map(str, found))
            elif found:
                fields[name] = found[0]
        if whole and "reply" not in fields and not fields.get("tool_calls"):
            raise bad_reply(f"`response.reply` ({self._reply}) finds nothing in {one_line(as_text(data))}")
        return {"reply": None} | fields if whole else fields


def _template_values(request: dict[str, Any], session: Any) -> dict[str, Any]:
    dotted = {f"{part}.{name}": value for part in ("variables", "metadata") for name, value in request[part].items()}
    return {**request["variables"], **dotted, **request, "session": session}


def _render(template: Any, values: dict[str, Any]) -> Any:
    """Fills in the placeholders, in one pass. A string that is only a placeholder takes the type of its value."""
    if isinstance(template, dict):
        return {key: _render(item, values) for key, item in template.items()}
    if isinstance(template, list):
        return [_render(item, values) for item in template]
    if isinstance(template, str) and (whole := _WHOLE_PLACEHOLDER.fullmatch(template)) and whole[1] in values:
        return values[whole[1]]
    return fill(template, values)


ADAPTER = Adapter(HttpSettings, connect)
