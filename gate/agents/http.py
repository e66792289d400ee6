"""The `http` agent: any endpoint that answers with JSON, plain text, JSON Lines or server-sent events."""

import contextlib
import json
import re
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self
from urllib.parse import quote

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from gate.agents import json_protocol
from gate.agents.base import Adapter, Agent, AgentContext, Conversation, Message, SendMessage
from gate.agents.http_body import END_MARKS, event_data, json_lines, read_body, takes_text
from gate.agents.response_paths import PathReader, ResponsePaths, SessionSource, header_name
from gate.agents.served import ServedMocks, ServedSettings, with_mocks
from gate.agents.stream import StreamedReply
from gate.config.agents import Abilities, Opening
from gate.config.validation import Data, Model, Url
from gate.core.errors import TrialError
from gate.core.json_data import dig
from gate.core.reply import require_finished
from gate.core.text import as_text, fill, one_line
from gate.core.transcript import Reply
from gate.net.addresses import origin
from gate.net.forms import is_form
from gate.net.response import HttpResponse, bad_reply
from gate.transcripts.tool_calls import json_or_text

if TYPE_CHECKING:
    from gate.net.http import HttpClient, HttpSession

_WHOLE_PLACEHOLDER = re.compile(r"\{\{\s*([^{}\s]+)\s*\}\}")
_SESSION = re.compile(r"\{\{\s*session\s*\}\}")
_NAME_THE_REPLY = "give the JSONPath of its text as `response.reply` in gate.yaml"
_REMEDIES = {
    "mocks": "have it ask gate for them and add `mocks: true` to it (docs/reference/mocks.md), or remove them",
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


def _url_or_path(url: str) -> str:
    if not url.startswith(("/", "http://", "https://", "${")):
        raise ValueError("this is neither a web address nor a path; start it with /, http:// or https://")
    return url


class OpenRequest(Model):
    """The request that opens a session, once for each conversation."""

    url: Annotated[str, AfterValidator(_url_or_path)] = Field(description="A URL, or a path on the agent's host.")
    method: Literal["POST", "GET", "PUT"] = "POST"
    headers: dict[str, str] = Field({}, description="Beside the agent's, which it gets if it has the same host.")
    request: Data = None
    session: SessionSource | None = Field(None, description='A JSONPath or "header:NAME", which gives {{session}}.')

    @model_validator(mode="after")
    def _get_has_no_body(self) -> Self:
        if self.method == "GET" and self.request is not None:
            raise ValueError("a GET has no body; put the values of `request` into `url`, or use POST")
        return self


class HttpSettings(ServedSettings):
    type: Literal["http"]
    url: Url
    open: OpenRequest | None = None
    request: Annotated[Data, AfterValidator(_template)] = None
    response: Annotated[
        ResponsePaths | None, BeforeValidator(lambda value: {"reply": value} if isinstance(value, str) else value)
    ] = None
    mocks: ServedMocks = Field(None, description="True where the agent asks gate for mocks over HTTP.")

    @model_validator(mode="after")
    def _form_has_fields(self) -> Self:
        sends_form = any(name.lower() == "content-type" and is_form(value) for name, value in self.headers.items())
        if sends_form and not isinstance(self.request, dict | None):
            raise ValueError("a form needs named fields; write `request` as a mapping")
        return self

    @property
    def opening(self) -> Opening:  # type: ignore[override]
        return Opening.CONTACTS_AGENT if self.open else Opening.SILENT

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
        self._paths = PathReader(settings.response) if settings.response else None

    @contextlib.asynccontextmanager
    async def converse(self, conversation: Conversation) -> AsyncIterator[SendMessage]:
        settings = self._settings
        http = self._client.session()
        session = await self._open(http, settings.open, conversation) if settings.open else None
        source = settings.response.session if settings.response else None
        session_header = header_name(source or (settings.open.session if settings.open else None))

        async def send(message: Message) -> Reply:
            nonlocal session
            if len(message.history) > 1 and session is None and source:
                cause = f"`response.session` ({source}) found nothing in the agent's reply"
                raise bad_reply(f"{cause}, so the conversation cannot go on; correct that path in gate.yaml")
            request = json_protocol.build_request(conversation, message)
            values = _template_values(request, session)
            body = request if settings.request is None else _render(settings.request, values)
            headers = {session_header: as_text(session)} if session_header and session is not None else {}
            headers |= {**message.trace_headers, **fill(settings.headers, values | {"session": session or ""})}
            first_token_ms = None
            async with http.request("POST", _fill_url(settings.url, values), body, headers) as response:
                if response.is_stream:
                    data, first_token_ms = await self._read_stream(response, message)
                else:
                    data = await self._read_whole(response, message)
            if source:
                found = response.headers.get(session_header) if session_header else data.get("session")
                session = session if found in (None, "") else found
            reply = json_protocol.read_reply(data, conversation.meter, _NAME_THE_REPLY)
            reply.first_token_ms = first_token_ms
            return reply

        yield send

    async def _open(self, http: "HttpSession", opening: OpenRequest, conversation: Conversation) -> Any:
        """Sends the request that opens a session, and returns the session's id, if it has one."""
        case = conversation.case
        request = {"conversation_id": conversation.id, "variables": case.variables, "metadata": case.metadata}
        values = _template_values(request, None)
        host = origin(self._settings.url)
        url = host + opening.url if opening.url.startswith("/") else opening.url
        shared = self._settings.headers if origin(url) == host else {}
        headers = {name: value for name, value in shared.items() if not _SESSION.search(value)} | opening.headers
        body = None if opening.method == "GET" else _render({} if opening.request is None else opening.request, values)
        try:
            async with http.request(opening.method, _fill_url(url, values), body, fill(headers, values)) as answer:
                session = await _session_in(answer, opening.session) if opening.session else None
        except TrialError as error:
            raise TrialError(error.fault.kind, f"`open` failed: {error}", retry_after=error.retry_after) from error
        if opening.session and session in (None, ""):
            raise bad_reply(f"`open.session` ({opening.session}) found nothing in the answer; correct it in gate.yaml")
        return session

    async def _read_whole(self, response: HttpResponse, message: Message) -> Any:
        paths, text = self._settings.response, (await response.text()).lstrip("\ufeff")
        if events := json_lines(text):
            stream = self._new_stream(message)
            for event in events:
                if event in END_MARKS:
                    stream.mark_done()
                    break
                stream.add(event)
            return stream.result()
        data = read_body(text, response, paths)
        if isinstance(data, str) and takes_text(paths):
            return {"reply": data}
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
        stream = self._new_stream(message)
        async for event in response.events():
            if event.data.strip() in END_MARKS:
                stream.mark_done()
                break
            stream.add(event_data(event.data), event.name)
        return stream.result(), stream.first_token_ms

    def _new_stream(self, message: Message) -> StreamedReply:
        return StreamedReply(message, self._paths.read_event if self._paths else None)


async def _session_in(response: HttpResponse, source: str) -> Any:
    if name := header_name(source):
        return response.headers.get(name)
    data = json_or_text((await response.text()).strip(), openers=("{", "[", '"'))
    require_finished(data)
    return PathReader(ResponsePaths(session=source)).read(data).get("session")


def _fill_url(url: str, values: dict[str, Any]) -> str:
    if "{{" not in url:
        return url
    filled: str = fill(url, {name: quote(as_text(value or ""), safe="") for name, value in values.items()})
    return filled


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
