"""A loopback agent that costs almost nothing, so that it takes no core from what is measured.

POST /DELAY_MS/REPLY_BYTES/chat speaks the plain protocol, and /DELAY_MS/REPLY_BYTES/v1/chat/completions OpenAI's.
GET /served gives the number of those so far. It prints its port, and ends when its input is closed.
"""

import asyncio
import json
import re
import sys
from functools import cache
from typing import cast

_LENGTH = re.compile(rb"content-length: *(\d+)", re.I)
_SENTENCE = "Your parcel is on its way. "


def _response(data: object) -> bytes:
    body = json.dumps(data).encode()
    return b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%s" % (len(body), body)


@cache
def _answer(path: bytes) -> tuple[float, bytes]:
    _, delay_ms, size, route = path.decode().split("/", 3)
    text = _SENTENCE * max(1, int(size) // len(_SENTENCE))
    completion = {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1,
        "model": "gpt-4o-mini",
        "choices": [{"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": text}}],
        "usage": {"prompt_tokens": 12, "completion_tokens": 8, "total_tokens": 20},
    }
    return int(delay_ms) / 1000, _response({"reply": text} if route == "chat" else completion)


class Connection(asyncio.Protocol):
    served = 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._pending = b""

    def data_received(self, data: bytes) -> None:
        self._pending += data
        head, whole, body = self._pending.partition(b"\r\n\r\n")
        length = int(found[1]) if (found := _LENGTH.search(head)) else 0
        if not whole or len(body) < length:
            return
        self._pending = body[length:]
        path = head.split(b" ", 2)[1]
        if path == b"/served":
            self._transport.write(_response(Connection.served))
            return
        Connection.served += 1
        delay, response = _answer(path)
        if delay:
            asyncio.get_running_loop().call_later(delay, self._transport.write, response)
        else:
            self._transport.write(response)


async def main() -> None:
    async with await asyncio.get_running_loop().create_server(Connection, "127.0.0.1", 0, backlog=1024) as server:
        print(server.sockets[0].getsockname()[1], flush=True)
        await asyncio.to_thread(sys.stdin.read)
        server.close()


if __name__ == "__main__":
    asyncio.run(main())
