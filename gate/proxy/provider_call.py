"""Sends one request on to the provider, and reads the answer. A stream can be passed to the agent as it arrives."""

import base64
import contextlib
import json
import time
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Any

from gate.core.errors import FaultKind, TrialError, with_remedy
from gate.core.json_data import dig
from gate.core.recording import ModelCall, RecordedCall, StreamLayout
from gate.core.text import as_text, one_line
from gate.core.transcript import ToolCall
from gate.llm.apis.base import Item, Json, ModelApi, ModelRequest
from gate.llm.dialects import MALFORMED
from gate.llm.headers import compared_headers
from gate.llm.streams import ReportedError, StreamAssembler, raise_if_error
from gate.net.addresses import origin, without_secrets
from gate.net.events import EventParser, ServerEvent
from gate.net.http import HttpSession
from gate.net.response import HttpResponse, parse_json
from gate.net.statuses import HttpError, error_for_status, is_provider_outage, provider_outage
from gate.proxy.agent_call import AgentCall, framed
from gate.proxy.recorded_response import RecordedResponse

UNREADABLE = (*MALFORMED, ValueError, TrialError)
_MAX_ANSWER_BYTES = 100_000_000


@dataclass(slots=True)
class ProviderCall:
    """`api`, `request` and `data` are None for a route that is passed on unread."""

    origin: AgentCall
    body: bytes
    api: ModelApi | None = None
    request: ModelRequest | None = None
    data: Json | None = None  # the body, parsed
    started: float = field(default_factory=time.time)
    status: int = 0  # stays 0 if no answer came
    headers: Mapping[str, str] = field(default_factory=dict)
    answer: bytearray = field(default_factory=bytearray)  # as it came
    response: Json | None = None  # the whole answer, if it could be read
    layout: StreamLayout = field(default_factory=list)  # of `response`, if that was streamed
    reply: Item | None = None
    tool_calls: list[ToolCall] = field(default_factory=list)  # one for each call of `reply`
    hides_usage: bool = False  # only the proxy asked for the last chunk of this chat stream, so the agent is spared it
    is_complete: bool = False  # the connection lasted until the end of the answer
    outage: TrialError | None = None  # set if the provider refused the call or failed at it

    @property
    def is_success(self) -> bool:
        return 200 <= self.status < 300 and self.outage is None

    def described(self) -> ModelCall:
        """The request as a recording compares it. A form's boundary is random, and so is left out."""
        call = self.origin
        boundary = call.request.headers.get("content-type", "").partition("boundary=")[2].strip('"').encode()
        body = self.data or as_stored(self.body.replace(boundary, b"boundary") if boundary else self.body)
        upstream, headers = without_secrets(call.upstream), compared_headers(call.headers)
        return ModelCall(
            "agent", upstream, call.request.method, call.path_without_keys(), headers, body, call.model_keys()
        )

    async def send(self, http: HttpSession, *, pass_stream_on: bool) -> None:
        call = self.origin
        if call.has_stand_in_key():
            raise TrialError(FaultKind.REJECTED, "there is no model key, so only main's recordings can answer")
        request = http.request(call.request.method, call.url, self.body or None, call.headers, any_status=True)
        await self._read(request, pass_stream_on=pass_stream_on)

    async def replay(self, recorded: RecordedCall, *, pass_stream_on: bool) -> None:
        response = RecordedResponse(recorded, self.api, as_stored(self.body))
        await self._read(contextlib.nullcontext(response), pass_stream_on=pass_stream_on)

    async def _read(self, response: AbstractAsyncContextManager[HttpResponse], *, pass_stream_on: bool) -> None:
        call = self.origin
        assembler = self.api.assembler() if self.api else None
        try:
            async with response as got:
                self.status, self.headers = got.status, got.headers
                if got.is_success and pass_stream_on and (got.is_stream or not self.request or self.request.streams):
                    await call.begin_stream(got.status, got.headers)
                if assembler and got.is_success and got.is_stream:
                    await self._read_stream(got, assembler)
                else:
                    async for chunk in got.chunks(_MAX_ANSWER_BYTES):
                        await self._take(chunk)
                    self._read_whole(assembler)
            self.is_complete = True
        except TrialError as error:
            self.outage = self._outage_of(error)
            if call.stream is not None:
                call.break_off()

    @property
    def provider(self) -> str:
        return f"the agent's model provider ({origin(self.origin.upstream)})"

    async def _take(self, chunk: bytes, *, pass_on: bool = True) -> None:
        self.answer += chunk
        if chunk and pass_on and self.origin.stream is not None:
            await self.origin.write(chunk)

    async def _read_stream(self, got: HttpResponse, assembler: StreamAssembler) -> None:
        hide_usage = self.hides_usage and self.origin.stream is not None
        parser, is_readable = EventParser(json_lines=got.is_json_lines), True
        try:
            async for chunk in got.chunks(_MAX_ANSWER_BYTES):
                await self._take(chunk, pass_on=not hide_usage)
                events = parser.feed(chunk)
                if hide_usage and (shown := [event for event in events if not _is_only_usage(event)]):
                    await self.origin.write(framed(shown))
                for event in events:
                    try:
                        assembler.add(event)
                    except ReportedError as error:
                        self._note_reported(error)
                    except UNREADABLE:
                        is_readable = False
                if assembler.ended and self.response is None and is_readable:
                    self._read_assembled(assembler)
        finally:  # also if the agent hangs up after the last of the text
            if is_readable and self.response is None:
                self._read_assembled(assembler)
        if is_readable and self.response is None:
            self.outage = self.outage or provider_outage(
                FaultKind.UNAVAILABLE, f"the stream of {self.provider} broke off"
            )

    def _read_assembled(self, assembler: StreamAssembler) -> None:
        with contextlib.suppress(*UNREADABLE):
            if not self.outage and (response := assembler.result()):
                self.response, self.layout = response, assembler.layout
                self._read_reply(response)

    def _read_whole(self, assembler: StreamAssembler | None) -> None:
        if self.status >= 400:
            if is_provider_outage(self.status, self.answer[:4000].decode(errors="replace")):
                self.blame_provider()
        elif assembler and self.is_success:
            try:
                data = parse_json(bytes(self.answer))
                if isinstance(data, list):  # Gemini's stream, where the client did not ask for events
                    for chunk in data:
                        assembler.add(ServerEvent("", json.dumps(chunk)))
                    return self._read_assembled(assembler)
                self._read_reply(raise_if_error(data))
            except ReportedError as error:
                self._note_reported(error)
            except UNREADABLE:
                return None
        return None

    def blame_provider(self) -> None:
        """Makes the error status an outage."""
        self.outage = self._outage_of(
            error_for_status(self.status, self.answer[:4000].decode(errors="replace"), self.headers)
        )

    def _outage_of(self, error: TrialError) -> TrialError:
        if not isinstance(error, HttpError):
            return provider_outage(error.fault.kind, f"{self.provider}: {error}")
        cause = with_remedy(error.cause_at(self.provider), error.remedy if error.status else "")
        return provider_outage(error.fault.kind, cause, error.retry_after)

    def _read_reply(self, response: Json) -> None:
        assert self.api
        self.reply, self.response = self.api.read_reply(response), response

    def _note_reported(self, error: ReportedError) -> None:
        said = one_line(as_text(dig(error.data, "error") or error.data), 300)
        self.outage = provider_outage(FaultKind.UNAVAILABLE, f"{self.provider} reported an error: {said}")


def as_stored(body: bytes | bytearray) -> Any:
    """JSON as data, other text as it is, and anything else as {"base64": ...}."""
    try:
        text = body.decode()
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(body).decode()}
    try:
        return parse_json(text)
    except TrialError:
        return text


def _is_only_usage(event: ServerEvent) -> bool:
    return '"usage"' in event.data and dig(as_stored(event.data.encode()), "choices") == []
