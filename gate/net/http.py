"""The HTTP client for served agents. Every failure becomes an HttpError.

It never sends a request twice, except with a new token after a 401, which means that the agent has not seen it.
"""

import contextlib
import io
import ssl
from collections.abc import AsyncIterator, Mapping
from functools import lru_cache
from typing import Literal, Protocol, Self
from urllib.parse import quote, urlsplit

import aiohttp
from aiohttp.http import HttpProcessingError
from yarl import URL

from gate.core.errors import FaultKind
from gate.core.text import encodable, one_line
from gate.core.version import __version__
from gate.net.addresses import origin
from gate.net.cookies import Cookies
from gate.net.environment import proxy_for, ssl_context, tls_remedy
from gate.net.forms import encode_body
from gate.net.response import HttpResponse
from gate.net.statuses import HttpError, error_for_status

_HEADERS = {"user-agent": f"agent-gate/{__version__}", "content-type": "application/json", "accept": "*/*"}
_MAX_HEADERS = 1000
_MAX_HEADER_BYTES = 65536
_MAX_BARE_BYTES = 1_000_000  # aiohttp sends bare bytes fastest, but warns about more than this
_SAFE_IN_PATH = "!$%&'()*+,/:;=@[\\]^|"
_SAFE_IN_QUERY = _SAFE_IN_PATH + "?`{}"


class TokenSource(Protocol):
    """Gives the bearer tokens for one server."""

    def are_for(self, url: str) -> bool: ...

    async def get(self, http: "HttpSession", refused: str | None = None) -> str: ...


class HttpClient:
    """A pool of connections, with no limit on their number or on time. `env` names the proxy and the certificates."""

    def __init__(self, env: Mapping[str, str], tokens: TokenSource | None = None) -> None:
        self._env = env
        self._tokens = tokens
        self._client = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(),
            cookie_jar=aiohttp.DummyCookieJar(),  # each HttpSession keeps its own cookies
            skip_auto_headers=["accept-encoding"],  # a server that compresses a stream holds its first tokens back
            max_line_size=_MAX_HEADER_BYTES,
            max_field_size=_MAX_HEADER_BYTES,
            max_headers=_MAX_HEADERS,
            middlewares=[_never_retry],
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._client.close()

    def session(self) -> "HttpSession":
        return HttpSession(self._client, self._env, self._tokens)


class HttpSession:
    """The requests of one conversation. It shares the client's connections, but has cookies of its own."""

    def __init__(
        self, client: aiohttp.ClientSession, env: Mapping[str, str], tokens: TokenSource | None = None
    ) -> None:
        self._client = client
        self._tokens = tokens
        self._env = env
        self._cookies: Cookies | None = None

    async def token(self, refused: str | None = None) -> str | None:
        """The bearer token for the agent's server, renewed if need be. None if the client has no tokens."""
        return await self._tokens.get(HttpSession(self._client, self._env), refused) if self._tokens else None

    @contextlib.asynccontextmanager
    async def request(
        self,
        method: str,
        url: str,
        body: object = None,
        headers: Mapping[str, str] | None = None,
        *,
        any_status: bool = False,
    ) -> AsyncIterator[HttpResponse]:
        """Sends `body` as JSON or as a form, or unchanged if it is bytes. Any but 2xx raises, unless `any_status`."""
        try:
            async with await self._send_with_token(method, url, body, headers or {}) as received:
                if cookies := received.headers.getall("set-cookie", None):
                    self._cookies = self._cookies or Cookies()
                    self._cookies.store(str(received.url), cookies)
                response = HttpResponse(received)
                if not (response.is_success or any_status):
                    raise error_for_status(response.status, await response.excerpt(), response.headers)
                yield response
        except (aiohttp.ClientConnectorError, aiohttp.ClientHttpProxyError) as error:
            raise _unreachable(url, _reason(error), error) from error
        except (aiohttp.ClientError, HttpProcessingError, ssl.SSLError) as error:
            cause = f"the connection to {origin(url)} was lost ({_reason(error)})"
            raise HttpError(FaultKind.UNAVAILABLE, cause, detail=_reason(error)) from error

    async def _send_with_token(
        self, method: str, url: str, body: object, headers: Mapping[str, str]
    ) -> aiohttp.ClientResponse:
        if not (self._tokens and self._tokens.are_for(url)):
            return await self._send(method, url, body, headers)
        token = await self.token()
        received = await self._send(method, url, body, {**headers, "authorization": f"Bearer {token}"})
        if received.status != 401:
            return received
        received.close()
        token = await self.token(refused=token)
        return await self._send(method, url, body, {**headers, "authorization": f"Bearer {token}"})

    async def _send(self, method: str, url: str, body: object, headers: Mapping[str, str]) -> aiohttp.ClientResponse:
        sent = _HEADERS | {name.lower(): encodable(value.strip()) for name, value in headers.items()}
        if body is None or isinstance(body, bytes):
            content = body
        else:
            content, sent["content-type"] = encode_body(body, sent["content-type"])
        data = io.BytesIO(content) if content and len(content) > _MAX_BARE_BYTES else content
        try:
            address, login = _parse(url)
            if login:
                sent.setdefault("authorization", login)
            if cookies := self._cookies and self._cookies.header_for(str(address)):
                sent.setdefault("cookie", encodable(cookies))
            proxy, certificates = self._route(url, address)
            return await self._client.request(
                method, address, data=data, headers=sent, allow_redirects=False, proxy=proxy, ssl=certificates
            )
        except aiohttp.ClientConnectorError:  # the one for a bad certificate is a ValueError too
            raise
        except ValueError as error:
            cause, remedy = f"the request cannot be sent ({error})", "check the agent's url and headers"
            raise HttpError(FaultKind.REJECTED, cause, remedy, detail=str(error)) from error

    def _route(self, url: str, address: URL) -> tuple[URL | None, ssl.SSLContext | Literal[True]]:
        """The proxy, if any, and the certificates to trust. They are loaded only if a connection uses TLS."""
        named = proxy_for(url, self._env)
        try:
            proxy = _http_url(named) if named else None
        except ValueError as error:
            raise _unreachable(url, "the proxy in the environment is not an HTTP one") from error
        uses_tls = address.scheme == "https" or (proxy and proxy.scheme == "https")
        try:
            return proxy, ssl_context(self._env) if uses_tls else True
        except OSError as error:
            raise _unreachable(url, str(error), error) from error


async def _never_retry(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """aiohttp repeats a GET after either of these errors, so they are replaced by one that it does not retry."""
    try:
        return await send(request)
    except aiohttp.ClientConnectorError:
        raise
    except aiohttp.ServerDisconnectedError as error:
        raise aiohttp.ClientConnectionError("it was closed without an answer") from error
    except aiohttp.ClientOSError as error:
        reason = (error.strerror or str(error)).replace(str(request.url), origin(str(request.url)))
        raise aiohttp.ClientConnectionError(reason) from error


def _http_url(url: str) -> URL:
    parsed = URL(url)
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise ValueError("the address must start with http:// or https:// and name a host")
    return parsed


@lru_cache(maxsize=64)
def _parse(url: str) -> tuple[URL, str | None]:
    """The address to request, and the Authorization header for a user:password in it.

    The path and the query keep their escapes as typed, since a signature may cover them. yarl would normalise them.
    """
    parsed, typed = _http_url(url), urlsplit(url)
    path, query = quote(typed.path or "/", _SAFE_IN_PATH), quote(typed.query, _SAFE_IN_QUERY)
    address = parsed.origin().join(URL.build(path=path, query_string=query, encoded=True))
    has_login = parsed.user or parsed.password
    return address, aiohttp.encode_basic_auth(parsed.user or "", parsed.password or "") if has_login else None


def _unreachable(url: str, reason: str, error: Exception | None = None) -> HttpError:
    cause = f"cannot connect to {origin(url)} ({reason})"
    remedy = tls_remedy(error) or "check that the agent is running there"
    return HttpError(FaultKind.UNREACHABLE, cause, remedy, detail=reason)


def _reason(error: Exception) -> str:
    """Why a request failed. The text of several of aiohttp's errors holds the whole URL, so it is not used."""
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return str(error.certificate_error)
    if isinstance(error, aiohttp.ClientConnectorError):
        return "connection refused" if isinstance(error.os_error, ConnectionRefusedError) else str(error.os_error)
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return f"{error.status} {error.message}"
    if isinstance(error, aiohttp.ClientPayloadError) and isinstance(error.__cause__, HttpProcessingError):
        error = error.__cause__  # the outer text quotes a status of 400 that the server never sent
    if isinstance(error, aiohttp.ClientResponseError | HttpProcessingError):
        return one_line(error.message)
    return str(error) or type(error).__name__
