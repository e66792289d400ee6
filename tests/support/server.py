"""A loopback HTTP server that answers with a function and remembers what it was asked."""

import contextlib
import json
import socket
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Asked:
    method: str
    path: str
    headers: dict  # names in lower case
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Response:
    """`body` is bytes, text, JSON data, or an iterator of bytes that is sent piece by piece.

    A header whose value is None is not sent.
    """

    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)


HANG_UP = object()
"""Closes the connection without an answer."""


def sse(events):
    """Server-sent events. Each is text, JSON data, or a pair of a name and either."""

    def frames():
        for event in events:
            name, data = event if isinstance(event, tuple) else (None, event)
            text = data if isinstance(data, str) else json.dumps(data)
            yield ((f"event: {name}\n" if name else "") + f"data: {text}\n\n").encode()

    return Response(frames(), headers={"content-type": "text/event-stream"})


def unused_url():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"http://127.0.0.1:{probe.getsockname()[1]}"


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def answer(self):
        size = int(self.headers.get("content-length", 0))
        if len(body := self.rfile.read(size)) < size:
            raise ConnectionResetError  # the client gave up half way
        asked = Asked(self.command, self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        self.server.requests.append(asked)
        response = self.server.respond(asked)
        if response is HANG_UP:
            self.close_connection = True
            return
        response = response if isinstance(response, Response) else Response(response)
        body = response.body
        headers = {"content-type": "application/json"}
        if hasattr(body, "__next__"):
            headers["connection"] = "close"
        else:
            body = [body if isinstance(body, bytes) else (body if isinstance(body, str) else json.dumps(body)).encode()]
            headers["content-length"] = len(body[0])
        self.send_response(response.status)
        for name, value in (headers | {name.lower(): value for name, value in response.headers.items()}).items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        for piece in body:
            self.wfile.write(piece)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = do_CONNECT = answer

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    """`respond` takes an Asked, and gives a Response, a body for one, or HANG_UP."""

    request_queue_size = 512
    block_on_close = False

    def __init__(self, respond, host="127.0.0.1", tls=None):
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.respond = respond
        self.requests = []
        self.url = f"{'https' if tls else 'http'}://{f'[{host}]' if ':' in host else host}:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self):
        self.shutdown()
        self.server_close()
