"""One request of an agent to the proxy: where it is bound, and how to answer it."""

import contextlib
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from urllib.parse import urlencode

from aiohttp import web

from gate.core.errors import TrialError
from gate.core.json_data import items
from gate.core.recording import STAND_IN_KEY
from gate.core.secret_values import secrets_in_variable
from gate.core.text import encodable
from gate.llm.dialects import MALFORMED
from gate.net.events import ServerEvent
from gate.net.response import parse_json
from gate.proxy.upstreams import ANTHROPIC

# These describe one connection, or a body that aiohttp has unpacked.
_NOT_PASSED_ON = frozenset(
    {"host", "connection", "keep-alive", "te", "trailer", "upgrade", "expect", "proxy-authorization"}
    | {"proxy-connection", "transfer-encoding", "content-length", "content-encoding", "accept-encoding"}
)
_KEY_HEADERS = ("authorization", "api-key", "x-api-key", "x-goog-api-key")
_KEY_PARAMETERS = ("key", "api-key", "api_key", "access_token")
_SIGNS_OF_MCP = (b'"mcp"', b'"mcp_servers"')
_BEHAVIOUR_HEADERS = ("anthropic-version", "anthropic-beta", "openai-beta")


@dataclass(slots=True)
class AgentCall:
    request: web.BaseRequest
    upstream: str
    path: str  # below the upstream, as the agent wrote it
    body: bytes
    subject: str = ""  # what it asks; a retry has the same subject, and so has the same question to a fallback model
    stream: web.StreamResponse | None = field(default=None, init=False)  # set once the answer has begun

    def __post_init__(self) -> None:
        if self.upstream == ANTHROPIC and not self.path.startswith("/v1/"):
            self.path = f"/v1{self.path}"  # some clients count the version as part of the address

    @property
    def url(self) -> str:
        base, _, own_query = self.upstream.partition("?")
        query = "&".join(filter(None, [own_query, self.request.rel_url.raw_query_string]))
        return (base.rstrip("/") + self.path if self.path else base) + (query and f"?{query}")

    @property
    def route(self) -> str:
        """The path at the provider. A variable under `proxy.env` may hold all of it."""
        return self.url.partition("?")[0].replace("%3A", ":").rstrip("/")

    @property
    def headers(self) -> dict[str, str]:
        return passed_on(self.request.headers)

    def model_keys(self) -> set[str]:
        found = [self.request.headers.get(name, "") for name in _KEY_HEADERS]
        found += [self.request.query.get(name, "") for name in _KEY_PARAMETERS]
        return {text.rpartition(" ")[2] for text in found} - {""}

    def keys(self) -> set[str]:
        """Those that are to be masked."""
        # A local server is often given a word, such as "ollama" or "not-needed", which must not vanish from replies.
        keys = {key for key in self.model_keys() if len(key) >= 16}
        return keys.union(_mcp_credentials(self.body) if any(sign in self.body for sign in _SIGNS_OF_MCP) else ())

    def has_stand_in_key(self) -> bool:
        return any(STAND_IN_KEY in text for text in (self.url, *self.request.headers.values()))

    def path_without_keys(self) -> str:
        query = urlencode([pair for pair in self.request.query.items() if pair[0] not in _KEY_PARAMETERS])
        return self.path + (query and f"?{query}")

    def behaviour_headers(self) -> dict[str, str]:
        return {name: self.request.headers[name] for name in _BEHAVIOUR_HEADERS if name in self.request.headers}

    async def begin_stream(self, status: int, headers: Mapping[str, str]) -> None:
        self.stream = web.StreamResponse(status=status, headers=passed_on(headers))
        with contextlib.suppress(ConnectionError):
            await self.stream.prepare(self.request)

    async def write(self, chunk: bytes) -> None:
        assert self.stream is not None
        with contextlib.suppress(ConnectionError):  # the server cancels the call of an agent that has gone
            await self.stream.write(chunk)

    def break_off(self) -> None:
        """Ends the answer as abruptly as the provider's ended."""
        if self.request.transport:
            self.request.transport.close()


def _mcp_credentials(body: bytes) -> Iterator[str]:
    """The tokens with which the provider is to call an MCP server on the agent's behalf."""
    with contextlib.suppress(TrialError, *MALFORMED):
        data = parse_json(body)
        for server in (*items(data.get("tools")), *items(data.get("mcp_servers"))):
            for name, value in (*server.items(), *(server.get("headers") or {}).items()):
                if isinstance(value, str):
                    yield from secrets_in_variable(name, value)


def passed_on(headers: Mapping[str, str]) -> dict[str, str]:
    return {name.lower(): value for name, value in headers.items() if name.lower() not in _NOT_PASSED_ON}


def framed(events: Iterable[ServerEvent]) -> bytes:
    lines = (
        (f"event: {event.name}\n" if event.name else "") + "data: " + event.data.replace("\n", "\ndata: ") + "\n\n"
        for event in events
    )
    return encodable("".join(lines)).encode()


def refusal(cause: str, status: int = 400) -> web.Response:
    """An error in a shape that the clients of all the providers can read."""
    body = {"type": "error", "error": {"type": "gate_proxy_error", "code": status, "message": cause}}
    return web.Response(status=status, text=json.dumps(body), content_type="application/json")
