"""HTTP for the adapters of served agents: a client for each conversation, bounded bodies, server-sent events."""

import contextlib
import json
import re
import ssl
from collections.abc import AsyncIterator, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Self
from urllib.parse import urlsplit

import httpx

from gate import __version__
from gate.agents.plain import parse_json, too_large
from gate.core.errors import FaultKind, TrialError
from gate.core.limits import MAX_REPLY_BYTES
from gate.core.statuses import error_for_status

MAX_STREAM_BYTES = 20 * MAX_REPLY_BYTES  # the framing of a stream outweighs its text
_LINE_END = re.compile(rb"\r\n|\n|\r(?!\Z)")


@dataclass(frozen=True, slots=True)
class Event:
    name: str
    data: str


class Answer:
    """A response with a good status, whose body is still to be read."""

    def __init__(self, response: httpx.Response) -> None:
        self._response = response
        self.headers = response.headers

    @property
    def is_stream(self) -> bool:
        return "text/event-stream" in self.headers.get("content-type", "")

    async def body(self) -> bytes:
        body = bytearray()
        async for chunk in self._response.aiter_bytes():
            body += chunk
            if len(body) > MAX_REPLY_BYTES:
                raise too_large()
        return bytes(body)

    async def text(self) -> str:
        return (await self.body()).decode(self._response.encoding or "utf-8", errors="replace")

    async def json(self) -> Any:
        return parse_json((await self.text()).lstrip("\ufeff"))

    async def lines(self) -> AsyncIterator[str]:
        pending = b""
        size = 0
        async for chunk in self._response.aiter_bytes():
            size += len(chunk)
            *lines, pending = _LINE_END.split(pending + chunk)
            if size > MAX_STREAM_BYTES or len(pending) > MAX_REPLY_BYTES:
                raise too_large()
            for line in lines:
                yield line.decode("utf-8-sig", errors="replace")
        if pending:
            yield pending.decode(errors="replace").removesuffix("\r")

    async def events(self) -> AsyncIterator[Event]:
        name = ""
        data: list[str] = []
        async for line in self.lines():
            field, _, value = line.partition(":")
            if field == "data":
                data.append(value.removeprefix(" "))
            elif field == "event":
                name = value.strip()
            elif not line:
                if data:
                    yield Event(name, "\n".join(data))
                name, data = "", []
        if data:
            yield Event(name, "\n".join(data))


class Line:
    """One conversation's connection. It keeps that conversation's cookies and no other's."""

    def __init__(self, client: httpx.AsyncClient) -> None:
        self._client = client

    @contextlib.asynccontextmanager
    async def request(
        self, method: str, url: str, body: Any = None, headers: Mapping[str, str] | None = None
    ) -> AsyncIterator[Answer]:
        """Send `body` as JSON, or as it is where it is bytes. Every failure becomes a TrialError."""
        content = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        try:
            sent = {name.encode(): value.strip().encode(errors="replace") for name, value in (headers or {}).items()}
            async with self._client.stream(method, url, content=content, headers=sent) as response:
                if not response.is_success:
                    start = await anext(response.aiter_bytes(4000), b"")
                    raise error_for_status(response.status_code, start.decode(errors="replace"), response.headers)
                yield Answer(response)
        except (httpx.ConnectError, httpx.ProxyError) as error:
            message = f"cannot connect to {origin(url)} ({error}); check that the agent is running there"
            raise TrialError(FaultKind.UNREACHABLE, message) from error
        except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.LocalProtocolError, UnicodeError) as error:
            message = f"the request cannot be sent ({error}); check the agent's url and headers"
            raise TrialError(FaultKind.REJECTED, message) from error
        except (httpx.RequestError, ssl.SSLError) as error:
            message = f"the connection to {origin(url)} was lost ({str(error) or type(error).__name__})"
            raise TrialError(FaultKind.UNAVAILABLE, message) from error


class Wire:
    """Lends clients. One shared client costs ten times the CPU at 64 requests at once, as its pool scans itself."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._idle: list[httpx.AsyncClient] = []
        self._all: list[httpx.AsyncClient] = []

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for client in self._all:
            await client.aclose()

    @contextlib.contextmanager
    def line(self) -> Iterator[Line]:
        client = self._idle.pop() if self._idle else self._new_client()
        try:
            yield Line(client)
        finally:
            client.cookies.clear()
            self._idle.append(client)

    def _new_client(self) -> httpx.AsyncClient:
        local = self._url.startswith("http://") and _host(self._url) in ("localhost", "127.0.0.1", "::1")
        client = httpx.AsyncClient(
            headers={"user-agent": f"agent-gate/{__version__}", "content-type": "application/json"},
            verify=_trust(local),
            trust_env=not local,  # a proxy cannot reach our loopback
            timeout=None,  # the player bounds the whole reply, which also catches a drip
        )
        self._all.append(client)
        return client


def origin(url: str) -> str:
    """Scheme, host and port: the part of an address that holds no secret."""
    scheme, _, rest = url.partition("://")
    return f"{scheme}://{re.split('[/?#]', rest)[0].rpartition('@')[2]}"


def _host(url: str) -> str | None:
    try:
        return urlsplit(url).hostname
    except ValueError:
        return None


@cache
def _trust(local: bool) -> ssl.SSLContext:
    # Loading the certificates is slow, and plain loopback has no use for them: its context trusts nobody.
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if local else httpx.create_ssl_context()
