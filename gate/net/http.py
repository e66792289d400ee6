"""HTTP for the adapters of served agents: connections for each conversation, bounded bodies, server-sent events."""

import base64
import contextlib
import json
import re
import ssl
import urllib.request
from collections.abc import AsyncIterator, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, Self

import httpx

from gate.core.errors import FaultKind, TrialError
from gate.core.limits import MAX_REPLY_BYTES
from gate.core.version import __version__
from gate.net.connection import Connection, trust
from gate.net.replies import parse_json, too_large
from gate.net.statuses import error_for_status

MAX_STREAM_BYTES = 20 * MAX_REPLY_BYTES  # the framing of a stream outweighs its text
_HEADERS = {"user-agent": f"agent-gate/{__version__}", "content-type": "application/json", "accept": "*/*"}
_LINE_END = re.compile(rb"\r\n|\n|\r(?!\Z)")


@dataclass(frozen=True, slots=True)
class ServerEvent:
    name: str
    data: str


class HttpResponse:
    """A response with a good status, whose body is still to be read."""

    def __init__(self, response: httpx.Response) -> None:
        self._response = response
        self.headers = response.headers

    @property
    def is_stream(self) -> bool:
        return "text/event-stream" in self.headers.get("content-type", "")

    async def body(self, limit: int = MAX_REPLY_BYTES) -> bytes:
        body = bytearray()
        async for chunk in self._response.aiter_bytes():
            body += chunk
            if len(body) > limit:
                raise too_large(limit)
        return bytes(body)

    async def text(self, limit: int = MAX_REPLY_BYTES) -> str:
        return (await self.body(limit)).decode(self._response.encoding or "utf-8", errors="replace")

    async def json(self, limit: int = MAX_REPLY_BYTES) -> Any:
        return parse_json((await self.text(limit)).lstrip("\ufeff"))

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

    async def events(self) -> AsyncIterator[ServerEvent]:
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
                    yield ServerEvent(name, "\n".join(data))
                name, data = "", []
        if data:
            yield ServerEvent(name, "\n".join(data))


class HttpSession:
    """One conversation's connections. It keeps that conversation's cookies and no other's."""

    def __init__(self) -> None:
        self._transports: dict[tuple[str, bytes], httpx.AsyncBaseTransport] = {}
        self._cookies: httpx.Cookies | None = None

    @contextlib.asynccontextmanager
    async def request(
        self, method: str, url: str, body: Any = None, headers: Mapping[str, str] | None = None
    ) -> AsyncIterator[HttpResponse]:
        """Send `body` as JSON, or as it is where it is bytes. Every failure becomes a TrialError."""
        try:
            request = self._build(method, url, body, headers or {})
            response = await self._transport(request.url).handle_async_request(request)
            try:
                response.request = request
                if "set-cookie" in response.headers:
                    self._cookies = self._cookies or httpx.Cookies()
                    self._cookies.extract_cookies(response)
                if not response.is_success:
                    start = await anext(response.aiter_bytes(4000), b"")
                    raise error_for_status(response.status_code, start.decode(errors="replace"), response.headers)
                yield HttpResponse(response)
            finally:
                await response.aclose()
        except (httpx.ConnectError, httpx.ProxyError) as error:
            message = f"cannot connect to {origin(url)} ({error}); check that the agent is running there"
            raise TrialError(FaultKind.UNREACHABLE, message) from error
        except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.LocalProtocolError, UnicodeError) as error:
            message = f"the request cannot be sent ({error}); check the agent's url and headers"
            raise TrialError(FaultKind.REJECTED, message) from error
        except (httpx.RequestError, ssl.SSLError) as error:
            message = f"the connection to {origin(url)} was lost ({str(error) or type(error).__name__})"
            raise TrialError(FaultKind.UNAVAILABLE, message) from error

    def forget(self) -> None:
        self._cookies = None

    async def close(self) -> None:
        for transport in self._transports.values():
            await transport.aclose()

    def _build(self, method: str, url: str, body: Any, headers: Mapping[str, str]) -> httpx.Request:
        address = _parsed(url)
        sent = _HEADERS | {name.lower(): value.strip() for name, value in headers.items()}
        if address.userinfo:
            login = base64.b64encode(f"{address.username}:{address.password}".encode()).decode()
            sent.setdefault("authorization", f"Basic {login}")
        content = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        raw = [(name.encode(), value.encode(errors="replace")) for name, value in sent.items()]
        return httpx.Request(method, address, content=content, headers=raw, cookies=self._cookies)

    def _transport(self, url: httpx.URL) -> httpx.AsyncBaseTransport:
        key = (url.scheme, url.netloc)
        if key not in self._transports:
            try:
                proxy = _proxy(url.scheme, url.host)
                self._transports[key] = httpx.AsyncHTTPTransport(trust(), proxy=proxy) if proxy else Connection()
            except (ValueError, ImportError) as error:
                raise httpx.ProxyError("the proxy in the environment is not an HTTP one") from error
        return self._transports[key]


class SessionPool:
    """Lends lines. One shared client would cost ten times the CPU at 64 requests at once, as its pool scans itself."""

    def __init__(self) -> None:
        self._idle: list[HttpSession] = []
        self._all: list[HttpSession] = []

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for line in self._all:
            await line.close()

    @contextlib.contextmanager
    def line(self) -> Iterator[HttpSession]:
        if not self._idle:
            self._idle.append(HttpSession())
            self._all.append(self._idle[0])
        line = self._idle.pop()
        try:
            yield line
        finally:
            line.forget()
            self._idle.append(line)


def origin(url: str) -> str:
    """Scheme, host and port: the part of an address that holds no secret."""
    scheme, _, rest = url.partition("://")
    return f"{scheme}://{re.split('[/?#]', rest)[0].rpartition('@')[2]}"


@lru_cache(maxsize=64)
def _parsed(url: str) -> httpx.URL:
    return httpx.URL(url)


@cache
def _proxy(scheme: str, host: str) -> str | None:
    """From HTTPS_PROXY, NO_PROXY and their kind. No proxy can reach our loopback."""
    proxies = urllib.request.getproxies()
    proxy = proxies.get(scheme) or proxies.get("all")
    if not proxy or host in ("localhost", "127.0.0.1", "::1") or urllib.request.proxy_bypass(host):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
