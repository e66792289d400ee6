import asyncio
import gzip
import socket
import zlib

import pytest

from gate.net.http import HttpClient
from gate.proxy.server import callback_server, json_response
from tests.support.server import unused_url

HOST = "127.0.0.1"


@pytest.fixture
def port():
    return int(unused_url().rpartition(":")[2])


async def echo_size(call):
    return json_response(len(call["text"]))


async def post(port, path, body, headers=None):
    async with (
        HttpClient({}) as client,
        client.session().request("POST", f"http://{HOST}:{port}{path}", body, headers, any_status=True) as response,
    ):
        return response.status, await response.text()


def test_requests_reach_their_conversation(port):
    body = b'{"sender_id": "one", "text": "abc"}'

    async def ask():
        async with callback_server(HOST, port) as server:
            with server.route("one", echo_size):
                assert await post(port, "/mocks/one?a=b", {"text": "x" * 3_000_000}) == (200, "3000000")
                assert await post(port, "/webhook", zlib.compress(body), {"content-encoding": "deflate"}) == (200, "3")
                assert await post(port, "/webhook", gzip.compress(body), {"content-encoding": "gzip"}) == (200, "3")
                assert (await post(port, "/webhook", b"{"))[0] == 422
                huge = gzip.compress(b" " * 51_000_000, 1)
                assert (await post(port, "/webhook", huge, {"content-encoding": "gzip"}))[0] == 413
            assert (await post(port, "/webhook", body))[0] == 404

    asyncio.run(ask())


def test_one_loop_shares_a_port_and_another_thread_is_refused_it(port):
    async def listen():
        async with callback_server(HOST, port) as server:
            return server

    async def share():
        async with callback_server(HOST, port) as server:
            assert await listen() is server
            with pytest.raises(OSError, match="in use"):
                await asyncio.to_thread(asyncio.run, listen())
            with server.route("one", echo_size):
                assert await post(port, "/one", {"text": "a"}) == (200, "1")

    asyncio.run(share())
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((HOST, port))
