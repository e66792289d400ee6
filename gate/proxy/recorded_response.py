"""A recorded answer in the form in which the provider sent it, so that the proxy reads it like a live one."""

import base64
import json
from collections.abc import AsyncIterator
from typing import Any

from gate.core.recording import RecordedCall
from gate.core.text import encodable
from gate.llm.apis.base import ModelApi
from gate.net.response import MAX_STREAM_BYTES, HttpResponse
from gate.proxy.agent_call import framed


class RecordedResponse(HttpResponse):
    def __init__(self, call: RecordedCall, api: ModelApi | None, body: Any) -> None:
        """`body` is that of the request. `api` is None for a route that the proxy does not read."""
        self.status, self.content_type = call.status, call.content_type.lower()
        self.headers = {"content-type": call.content_type} if call.content_type else {}
        answer = call.response
        if isinstance(answer, dict) and answer.keys() == {"base64"}:
            self._content = base64.b64decode(answer["base64"])
        elif isinstance(answer, str):
            self._content = encodable(answer).encode()
        elif api and self.is_success and self.is_stream and isinstance(answer, dict):
            self._content = framed(api.replayed_events(answer, body, call.layout))
        elif api and call.layout:  # Gemini's stream, where the client did not ask for events
            chunks = ",".join(event.data for event in api.replayed_events(answer, body, call.layout))
            self._content = encodable(f"[{chunks}]").encode()
        else:
            self._content = json.dumps(answer).encode()

    async def chunks(self, limit: int = MAX_STREAM_BYTES) -> AsyncIterator[bytes]:
        yield self._content
        yield b""
