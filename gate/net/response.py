"""Reads the body of an HTTP response as text, JSON, lines or server-sent events, within the limits on size."""

import json
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from gate.core.errors import FaultKind, TrialError
from gate.core.limits import MAX_DEPTH, MAX_REPLY_BYTES
from gate.core.text import one_line

if TYPE_CHECKING:
    from aiohttp import ClientResponse

OnChunk = Callable[[bytes], Awaitable[None]]

MAX_STREAM_BYTES = 20 * MAX_REPLY_BYTES  # the framing of a stream is much larger than its text
_EXCERPT_BYTES = 4000
_LINE_END = re.compile(rb"\r\n|\n|\r(?!\Z)")


@dataclass(frozen=True, slots=True)
class ServerEvent:
    name: str
    data: str


class HttpResponse:
    """A response whose body is still to be read. It can be read once."""

    def __init__(self, response: "ClientResponse") -> None:
        self._response = response
        self.status = response.status
        self.headers = response.headers
        self._content_type = response.headers.get("content-type", "").lower()

    @property
    def is_success(self) -> bool:
        return 200 <= self.status < 300

    @property
    def is_stream(self) -> bool:
        return "text/event-stream" in self._content_type or self._is_json_lines

    @property
    def is_plain_text(self) -> bool:
        return self._content_type.startswith(("text/plain", "text/markdown"))

    @property
    def _is_json_lines(self) -> bool:
        return any(name in self._content_type for name in ("ndjson", "jsonl", "json-lines", "stream+json"))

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

    def chunks(self) -> AsyncIterator[bytes]:
        """The body as it arrives, with no limit."""
        return self._response.content.iter_any()

    async def lines(self, on_chunk: OnChunk | None = None, limit: int = MAX_REPLY_BYTES) -> AsyncIterator[str]:
        """`on_chunk` gets each piece of the body before it is read. `limit` is for one line."""
        pending = b""
        size = 0
        async for chunk in self.chunks():
            if on_chunk:
                await on_chunk(chunk)
            size += len(chunk)
            *lines, pending = _LINE_END.split(pending + chunk)
            if size > max(MAX_STREAM_BYTES, limit) or len(pending) > limit:
                raise too_large(limit)
            for line in lines:
                yield line.decode("utf-8-sig", errors="replace")
        if pending:
            yield pending.decode(errors="replace").removesuffix("\r")

    async def events(self, on_chunk: OnChunk | None = None, limit: int = MAX_REPLY_BYTES) -> AsyncIterator[ServerEvent]:
        """Server-sent events, or a nameless event for each line of JSON Lines. An event with a name may lack data."""
        name, size, is_json_lines = "", 0, self._is_json_lines
        data: list[str] = []
        async for line in self.lines(on_chunk, limit):
            field, _, value = line.partition(":")
            if is_json_lines:
                if line.strip():
                    yield ServerEvent("", line)
            elif field == "data":
                data.append(value.removeprefix(" "))
                if (size := size + len(line)) > limit:
                    raise too_large(limit)
            elif field == "event":
                name = value.strip()
            elif not line:
                if data or name:
                    yield ServerEvent(name, "\n".join(data))
                name, data, size = "", [], 0
        if data or name:
            yield ServerEvent(name, "\n".join(data))

    async def _read_past(self, size: int) -> bytes:
        """Reads until the body ends or more than `size` bytes have come."""
        body = bytearray()
        while len(body) <= size and (chunk := await self._response.content.readany()):
            body += chunk
        return bytes(body)


def bad_reply(cause: str) -> TrialError:
    return TrialError(FaultKind.BAD_REPLY, cause)


def too_large(limit: int = MAX_REPLY_BYTES) -> TrialError:
    return bad_reply(f"the reply is larger than the limit of {limit // 1_000_000} MB")


def parse_json(data: str | bytes) -> Any:
    try:
        value = json.loads(data)
        too_deep = len(data) > 2 * MAX_DEPTH and deeper_than(value, MAX_DEPTH)
    except RecursionError:
        too_deep = True
    except ValueError as error:
        text = data if isinstance(data, str) else data.decode(errors="replace")
        raise bad_reply(f"the reply is not JSON: {one_line(text) or 'it is empty'}") from error
    if too_deep:
        raise bad_reply(f"the reply is nested deeper than the limit of {MAX_DEPTH}")
    return value


def deeper_than(value: Any, depth: int) -> bool:
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
    return parts is not None and (depth == 0 or any(deeper_than(part, depth - 1) for part in parts))
