"""The HTTP server that an agent calls back: Rasa to run its actions, other agents to ask for mocks."""

import asyncio
import contextlib
import json
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import Any, NamedTuple

from aiohttp import web

from gate.core.json_data import dig

_MAX_REQUEST_BYTES = 50_000_000  # a request from Rasa holds the whole tracker and the domain
_LOG = logging.getLogger(__name__)
_LOG.addHandler(logging.NullHandler())  # without a handler, aiohttp prints a traceback for each malformed request


class CallbackResponse(NamedTuple):
    status: int
    body: bytes  # JSON


Handler = Callable[[dict[str, Any]], Awaitable[CallbackResponse]]


def json_response(data: object, status: int = 200) -> CallbackResponse:
    return CallbackResponse(status, json.dumps(data).encode())


def error_response(status: int, cause: str) -> CallbackResponse:
    return json_response({"error": cause}, status)


def loopback_runner(
    handle: Callable[[web.BaseRequest], Awaitable[web.StreamResponse]], *, stops_with_client: bool = False
) -> web.ServerRunner:
    """A server that logs nothing. With `stops_with_client`, `handle` is cancelled when its client hangs up."""
    server = web.Server(handle, logger=_LOG, access_log=None, handler_cancellation=stops_with_client)
    return web.ServerRunner(server, shutdown_timeout=0.01)  # 0 would mean no limit


class CallbackServer:
    """Passes each request to the conversation that the end of its path, or else its `sender_id`, names."""

    def __init__(self) -> None:
        self.users = 0
        self._handlers: dict[str, Handler] = {}
        self._starting = asyncio.Lock()
        self._runner = loopback_runner(self._handle)

    @contextlib.contextmanager
    def route(self, conversation_id: str, handler: Handler) -> Iterator[None]:
        """Passes that conversation's requests to `handler` until the block ends."""
        self._handlers[conversation_id] = handler
        try:
            yield
        finally:
            del self._handlers[conversation_id]

    async def start(self, host: str, port: int) -> None:
        """Does nothing if the server is listening already."""
        async with self._starting:
            if not self._runner.addresses:
                await self._runner.setup()
                await web.TCPSite(self._runner, host, port, backlog=1024).start()

    async def stop(self) -> None:
        await self._runner.cleanup()

    async def _handle(self, request: web.BaseRequest) -> web.Response:
        status, body = await self._respond(request)
        return web.Response(status=status, body=body, content_type="application/json")

    async def _respond(self, request: web.BaseRequest) -> CallbackResponse:
        if request.method != "POST":
            if request.path.rstrip("/").endswith("/health"):
                return json_response({"status": "ok"})
            return error_response(404, "gate serves /health, and otherwise takes POST only")
        try:
            call = json.loads(await request.clone(client_max_size=_MAX_REQUEST_BYTES).read())
        except (ValueError, RecursionError, web.RequestPayloadError):
            return error_response(422, "the request is not JSON")
        if handler := self._handlers.get(request.rel_url.name) or self._handlers.get(str(dig(call, "sender_id"))):
            return await handler(call)
        return error_response(404, "gate is playing no such conversation")


# The draft and the baseline may name the same port, and then share its server. A server belongs to one event loop,
# so the loop is part of the key, and no two threads ever use the same entry.
_servers: dict[tuple[asyncio.AbstractEventLoop, int], CallbackServer] = {}


@contextlib.asynccontextmanager
async def callback_server(host: str, port: int) -> AsyncIterator[CallbackServer]:
    """The server on that port. It stops when its last user leaves. Raises OSError if the port cannot be used."""
    key = (asyncio.get_running_loop(), port)
    server = _servers[key] = _servers.get(key) or CallbackServer()
    server.users += 1
    try:
        await server.start(host, port)
        yield server
    finally:
        server.users -= 1
        if not server.users:
            await _servers.pop(key).stop()
