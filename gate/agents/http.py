"""The `http` agent: any endpoint that answers with JSON, JSON Lines or server-sent events."""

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
from gate.agents.stream import LIST_FIELDS, StreamedReply
from gate.config.agents import Abilities, Opening
from gate.config.validation import Data, Model, Text, Url
from gate.core.json_data import dig
from gate.core.reply import is_hidden, require_finished, text_of
from gate.core.text import as_text, fill, one_line
from gate.core.transcript import Reply
from gate.net.response import HttpResponse, bad_reply, parse_json
from gate.transcripts.tool_calls import json_or_text

if TYPE_CHECKING:
    from jsonpath import JSONPathMatch

    from gate.net.http import HttpClient

_WHOLE_PLACEHOLDER = re.compile(r"\{\{\s*([^{}\s]+)\s*\}\}")
_END_MARKS = ("[DONE]", '"[DONE]"', "[END]")
_JSON_OBJECT = re.compile(r'\s*\{"[^"]*":')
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
    def own_abilities(self) -> Abilities:
        abilities = Abilities(mocks=self.mocks is not None, remedies=_REMEDIES)
        if self.response is None:
            return abilities
        paths = {"tools": self.response.tool_calls, "intent": self.response.intent, "events": self.response.events}
        return replace(abilities, shows=frozenset(name for name, path in paths.items() if path))

    def without_mocks(self) -> Self:
        return super().without_mocks().model_copy(update={"mocks": None})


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
            if len(message.history) > 1 and session is None and settings.response and settings.response.session:
                cause = f"`response.session` ({settings.response.session}) found nothing in the agent's reply"
                raise bad_reply(f"{cause}, so the conversation cannot go on; correct that path in gate.yaml")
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
                    data = await self._read_whole(response, message)
            if self._paths and data.get("session") not in (None, ""):
                session = data["session"]
            reply = json_protocol.read_reply(data, conversation.meter)
            reply.first_token_ms = first_token_ms
            return reply

        yield send

    async def _read_whole(self, response: HttpResponse, message: Message) -> Any:
        data = await response.json()
        fields = self._paths.read(data) if self._paths else data
        message.shown_calls = dig(fields, "tool_calls")
        if not self._paths:
            return data
        require_finished(data)
        if "reply" not in fields and not fields.get("tool_calls"):
            cause = f"`response.reply` ({self._paths.written.reply}) finds nothing that a user would see"
            raise bad_reply(f"{cause} in {one_line(as_text(data))}")
        return {"reply": None} | fields

    async def _read_stream(self, response: HttpResponse, message: Message) -> tuple[dict[str, Any], float | None]:
        stream = StreamedReply(message, self._paths.read_event if self._paths else None)
        async for event in response.events():
            if event.data.strip() in _END_MARKS:
                stream.mark_done()
                break
            stream.add(_event_data(event.data), event.name)
        return stream.result(), stream.first_token_ms


def _event_data(text: str) -> Any:
    """An object, a list of objects, or else the text. A stream of bare tokens may hold a lone brace."""
    return parse_json(text) if _JSON_OBJECT.match(text) else json_or_text(text, openers=("{", "[{"))


class _PathReader:
    """Picks the fields of gate's own reply out of any JSON, with the JSONPaths under `response`."""

    def __init__(self, paths: ResponsePaths) -> None:
        import jsonpath

        self.written = paths
        self._paths = {name: jsonpath.compile(path) for name, path in paths.model_dump().items() if path}
        # If a path such as $.steps[*].call finds nothing, there were no calls. It does not mean that they are hidden.
        self._wildcard_fields = {name for name in LIST_FIELDS if re.search(r"\*|\?|\.\.", getattr(paths, name) or "")}

    def read(self, data: Any, separator: str = "\n") -> dict[str, Any]:
        fields: dict[str, Any] = {}
        for name, path in self._paths.items():
            matches: list[Any] = [data] if isinstance(data, str) and str(path) == "$" else []
            if isinstance(data, dict | list):
                matches = [match.obj for match in path.finditer(data) if name != "reply" or _is_visible(match)]
            found = [item for match in matches for item in (match if isinstance(match, list) else [match])]
            found = [item for item in found if item is not None]
            if name in LIST_FIELDS:
                if matches or name in self._wildcard_fields:
                    fields[name] = found
            elif name == "reply" and found and all(isinstance(item, str) for item in found):
                fields[name] = separator.join(map(str, found))
            elif name == "reply" and json_protocol.is_list_of_parts(found):
                fields[name] = text_of(found)
            elif found:
                fields[name] = found[0]
        return fields

    def read_event(self, data: Any) -> dict[str, Any]:
        return self.read(data, separator="")


def _is_visible(match: "JSONPathMatch") -> bool:
    """False if the path led into reasoning, tool traffic or another speaker's message."""
    return match.parent is None or (not is_hidden(match.obj) and _is_visible(match.parent))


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
