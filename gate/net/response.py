"""Reads the body of an HTTP response as text, JSON, lines or server-sent events, within the limits on size."""

import json
from collections.abc import AsyncIterator, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from gate.core.errors import FaultKind, TrialError, with_remedy
from gate.core.limits import MAX_DEPTH, MAX_REPLY_BYTES
from gate.core.text import one_line
from gate.net.events import EventParser, LineSplitter, ServerEvent, Splitter

if TYPE_CHECKING:
    from aiohttp import ClientResponse

T = TypeVar("T")

MAX_STREAM_BYTES = 20 * MAX_REPLY_BYTES  # the framing of a stream is much larger than its text
_EXCERPT_BYTES = 4000


class HttpResponse:
    """A response whose body is still to be read. It can be read once."""

    def __init__(self, response: "ClientResponse") -> None:
        self._response = response
        self.status = response.status
        self.headers: Mapping[str, str] = response.headers
        self.content_type = response.headers.get("content-type", "").lower()

    @property
    def is_success(self) -> bool:
        return 200 <= self.status < 300

    @property
    def is_stream(self) -> bool:
        return "text/event-stream" in self.content_type or self.is_json_lines

    @property
    def is_plain_text(self) -> bool:
        return self.content_type.startswith(("text/plain", "text/markdown"))

    @property
    def is_json_lines(self) -> bool:
        return any(name in self.content_type for name in ("ndjson", "jsonl", "json-lines", "stream+json"))

    async def body(self, limit: int = MAX_REPLY_BYTES) -> bytes:
        body = await self._read_past(limit)
        if len(body) > limit:
            raise too_large(limit)
        return body

    async def excerpt(self) -> str:
        """The start of the body, for an error message."""
        return (await self._read_past(_EXCERPT_BYTES))[:_EXCERPT_BYTES].decode(errors="replace")

    async def text(self, limit: int = MAX_REPLY_BYTES) -> str:
        body = await self.body(limit)
        try:
            return body.decode(self._response.charset or "utf-8", errors="replace")
        except LookupError:  # the server named a charset that does not exist
            return body.decode(errors="replace")

    async def json(self, limit: int = MAX_REPLY_BYTES) -> Any:
        return parse_json((await self.text(limit)).lstrip("\ufeff"))

    async def chunks(self, limit: int = MAX_STREAM_BYTES) -> AsyncIterator[bytes]:
        """The body as it arrives. The last piece is empty."""
        size = 0
        while chunk := await self._response.content.readany():
            if (size := size + len(chunk)) > limit:
                raise too_large(limit)
            yield chunk
        yield b""

    def lines(self) -> AsyncIterator[str]:
        return self._split(LineSplitter())

    def events(self) -> AsyncIterator[ServerEvent]:
        """Server-sent events, or a nameless event for each line of JSON Lines."""
        return self._split(EventParser(json_lines=self.is_json_lines))

    async def _split(self, splitter: Splitter[T]) -> AsyncIterator[T]:
        async for chunk in self.chunks():
            for part in splitter.feed(chunk):
                yield part
            if splitter.held_bytes > MAX_REPLY_BYTES:
                raise too_large()

    async def _read_past(self, size: int) -> bytes:
        """Reads until the body ends or more than `size` bytes have come."""
        body = bytearray()
        while len(body) <= size and (chunk := await self._response.content.readany()):
            body += chunk
        return bytes(body)


def bad_reply(cause: str, remedy: str = "") -> TrialError:
    return TrialError(FaultKind.BAD_REPLY, with_remedy(cause, remedy))


def too_large(limit: int = MAX_REPLY_BYTES) -> TrialError:
    return bad_reply(f"the reply is larger than the limit of {limit // 1_000_000} MB")


def parse_json(data: str | bytes, remedy: str = "") -> Any:
    try:
        value = json.loads(data)
        too_deep = _brackets(data) > MAX_DEPTH and deeper_than(value, MAX_DEPTH)
    except RecursionError:
        too_deep = True
    except ValueError as error:
        text = data if isinstance(data, str) else data.decode(errors="replace")
        raise bad_reply(f"the reply is not JSON: {one_line(text) or 'it is empty'}", remedy) from error
    if too_deep:
        raise bad_reply(f"the reply is nested deeper than the limit of {MAX_DEPTH}")
    return value


def _brackets(data: str | bytes) -> int:
    return data.count("{") + data.count("[") if isinstance(data, str) else data.count(b"{") + data.count(b"[")


def deeper_than(value: Any, depth: int) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    while level and depth:
        parts = (part for outer in level for part in (outer.values() if isinstance(outer, dict) else outer))
        level, depth = [part for part in parts if isinstance(part, (dict, list))], depth - 1
    return bool(level)
