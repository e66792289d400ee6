"""A port on which an agent calls gate back: Rasa for its actions, others for mocks. Both sides may share one."""

import asyncio
import contextlib
import json
import zlib
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import h11

from gate.core.errors import CannotTell
from gate.core.events import dig

Answer = tuple[int, bytes]
Handler = Callable[[dict[str, Any]], Awaitable[Answer]]

_MOST_BYTES = 50_000_000  # a request holds the whole tracker and the domain


def refusal(status: int, cause: str) -> Answer:
    return status, json.dumps({"error": cause}).encode()


class CallbackServer:
    """Hands each request to the conversation that the end of its path or its `sender_id` names."""

    def __init__(self) -> None:
        self.handlers: dict[str, Handler] = {}
        self.users = 0
        self._server: asyncio.Server | None = None
        self._connections: set[asyncio.Task[None]] = set()

    async def open(self, host: str, port: int) -> None:
        try:
            self._server = await asyncio.start_server(self._accept, host, port, backlog=1024)
        except OSError as error:
            raise CannotTell(
                f"cannot stand in as the action server on {host}:{port} ({error.strerror or error}); if the real one"
                " listens there, move it and name it in `actions.forward`, or else change `actions.port`"
            ) from error

    async def close(self) -> None:
        if self._server:
            self._server.close()
        for task in self._connections:
            task.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(self._serve(reader, writer))
        self._connections.add(task)
        task.add_done_callback(self._connections.discard)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = h11.Connection(h11.SERVER)
        with contextlib.closing(writer), contextlib.suppress(OSError, h11.ProtocolError):
            request, body = None, bytearray()
            while not isinstance(event := connection.next_event(), h11.EndOfMessage):
                if event is h11.NEED_DATA:
                    connection.receive_data(await reader.read(65536))
                elif isinstance(event, h11.Request):
                    request = event
                elif isinstance(event, h11.Data) and len(body) <= _MOST_BYTES:
                    body += event.data
                else:
                    return
            assert request is not None
            status, content = await self._answer(request, bytes(body))
            headers = {"content-type": "application/json", "content-length": str(len(content)), "connection": "close"}
            for part in (h11.Response(status_code=status, headers=list(headers.items())), h11.Data(content)):
                writer.write(connection.send(part) or b"")
            await writer.drain()

    async def _answer(self, request: h11.Request, body: bytes) -> Answer:
        if request.method != b"POST":
            healthy = request.target.partition(b"?")[0].rstrip(b"/").endswith(b"/health")
            return (
                (200, b'{"status": "ok"}')
                if healthy
                else refusal(404, "gate serves /health, and otherwise takes POST only")
            )
        try:
            if dict(request.headers).get(b"content-encoding") in (b"deflate", b"gzip"):
                body = zlib.decompressobj(32 + zlib.MAX_WBITS).decompress(body, _MOST_BYTES)
            call = json.loads(body)
        except (ValueError, RecursionError, zlib.error):
            return refusal(422, "the request is not JSON")
        named = request.target.partition(b"?")[0].rpartition(b"/")[2].decode(errors="replace")
        if handler := self.handlers.get(named) or self.handlers.get(str(dig(call, "sender_id"))):
            return await handler(call)
        return refusal(404, "gate is playing no such conversation")


_open: dict[int, CallbackServer] = {}  # by port, which belongs to the process and not to one side


@contextlib.asynccontextmanager
async def listening(host: str, port: int) -> AsyncIterator[CallbackServer]:
    listener = _open.setdefault(port, CallbackServer())
    listener.users += 1
    try:
        if listener.users == 1:
            await listener.open(host, port)
        yield listener
    finally:
        listener.users -= 1
        if not listener.users:
            await _open.pop(port).close()
