"""An httpx transport of one HTTP/1.1 connection, straight on asyncio.

httpx's own goes through a pool and anyio, which triples the CPU of a request. At hundreds of requests a second
that would show up in the latencies that we report.
"""

import asyncio
import ssl
from collections.abc import AsyncIterator
from functools import cache

import h11
import httpx

_CHUNK = 65536


class Connection(httpx.AsyncBaseTransport):
    """Serves one request at a time, to one origin, and stays open between them."""

    def __init__(self) -> None:
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None
        self._http = h11.Connection(h11.CLIENT)

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        try:
            head = h11.Request(method=request.method, target=request.url.raw_path, headers=request.headers.raw)
        except h11.LocalProtocolError as error:
            raise httpx.LocalProtocolError(str(error)) from error
        writer = await self._open(request.url)
        try:
            events = (head, h11.Data(request.content), h11.EndOfMessage())
            writer.write(b"".join(self._http.send(event) or b"" for event in events))
            while not isinstance(answer := await self.next_event(), h11.Response):
                pass  # 100 Continue and its kind
        except BaseException:
            self.close()
            raise
        return httpx.Response(answer.status_code, headers=list(answer.headers), stream=_Body(self), request=request)

    async def next_event(self) -> object:
        assert self._streams
        try:
            while (event := self._http.next_event()) is h11.NEED_DATA:
                data = await self._streams[0].read(_CHUNK)
                if not data and self._http.their_state is h11.SEND_RESPONSE:
                    raise httpx.RemoteProtocolError("it was closed without an answer")
                self._http.receive_data(data)
        except h11.RemoteProtocolError as error:
            raise httpx.RemoteProtocolError(str(error)) from error
        except OSError as error:
            raise httpx.ReadError(str(error)) from error
        return event

    def release(self) -> None:
        """Keep the connection only if the response was read to its end."""
        if self._http.our_state is h11.DONE and self._http.their_state is h11.DONE and not self._http.trailing_data[0]:
            self._http.start_next_cycle()
        else:
            self.close()

    def close(self) -> None:
        if self._streams:
            self._streams[1].transport.abort()
        self._streams = None

    async def aclose(self) -> None:
        self.close()

    async def _open(self, url: httpx.URL) -> asyncio.StreamWriter:
        if self._streams and (self._streams[0].at_eof() or self._streams[1].is_closing()):
            self.close()  # the server let it go while it was idle
        if self._streams is None:
            if url.scheme not in ("http", "https") or not url.host:
                raise httpx.UnsupportedProtocol("the address must start with http:// or https:// and name a host")
            secure = url.scheme == "https"
            try:
                self._streams = await asyncio.open_connection(
                    url.raw_host.decode(), url.port or (443 if secure else 80), ssl=trust() if secure else None
                )
            except (OSError, OverflowError) as error:
                refused = isinstance(error, ConnectionRefusedError)
                raise httpx.ConnectError("connection refused" if refused else str(error)) from error
            self._http = h11.Connection(h11.CLIENT)
        return self._streams[1]


class _Body(httpx.AsyncByteStream):
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while isinstance(event := await self._connection.next_event(), h11.Data):
            yield bytes(event.data)

    async def aclose(self) -> None:
        self._connection.release()


@cache
def trust() -> ssl.SSLContext:
    """Loading the certificates is slow, so it is done once. SSL_CERT_FILE and SSL_CERT_DIR are honoured."""
    return httpx.create_ssl_context()
