"""Assembles a streamed answer of OpenAI's APIs into the object that the same request gives without streaming."""

from abc import ABC, abstractmethod
from typing import Any

from gate.core.json_data import dig
from gate.core.recording import StreamLayout
from gate.core.reply import is_hidden, reports_error, text_of
from gate.core.text import as_text
from gate.llm.dialects import REASONING_KEYS
from gate.net.events import ServerEvent
from gate.net.response import parse_json

_FUNCTION_KEYS = ("name", "arguments")
_ONLY_CONTENT = {"content"}


class ReportedError(Exception):
    """The server sent an error object, although its status was 200."""

    def __init__(self, data: object) -> None:
        super().__init__(data)
        self.data = data


def raise_if_error(data: Any) -> Any:
    if reports_error(data):
        raise ReportedError(data)
    return data


class CallFragments:
    """Joins the fragments of streamed tool calls. Some servers give no `index`, or the same one to every call."""

    def __init__(self) -> None:
        self._calls: list[dict[str, Any]] = []
        self._latest: dict[str, dict[str, Any]] = {}  # by index
        self._by_id: dict[tuple[str, str], dict[str, Any]] = {}  # by index and id
        self._early_id = ""  # that came alone, ahead of its call's name

    def take(self, call: Any) -> bool:
        """Adds the call if it has the shape of a fragment, OpenAI's or LangChain's."""
        is_fragment = isinstance(call, dict) and "result" not in call and bool(call.keys() & {"function", "index"})
        if is_fragment:
            self.add(call)
        return is_fragment

    def add(self, fragment: dict[str, Any]) -> None:
        function = fragment["function"] if isinstance(fragment.get("function"), dict) else fragment
        name, index, call_id = (
            as_text(part or "") for part in (function.get("name"), fragment.get("index"), fragment.get("id"))
        )
        arguments = as_text(function.get("arguments") or function.get("args") or "")
        if not (name or arguments):
            self._early_id = call_id
            return
        call_id, self._early_id = call_id or self._early_id, ""
        call = self._by_id.get((index, call_id)) or self._latest.get(index)
        if call is None or (name and call["name"] and self._starts_another(call, name, (index, call_id), fragment)):
            self._calls.append(call := {"name": "", "arguments": ""})
        self._latest[index] = call
        if call_id:
            self._by_id[index, call_id] = call
            call.setdefault("id", call_id)
        call |= {key: fragment[key] for key in REASONING_KEYS if fragment.get(key)}
        call["name"] += name if name != call["name"] else ""
        call["arguments"] += arguments

    def _starts_another(self, call: dict[str, str], name: str, key: tuple[str, str], fragment: dict[str, Any]) -> bool:
        """Whether a fragment with a name is a new call, and not the rest or a repetition of this call's name."""
        if key[1] and key not in self._by_id:
            return True
        if name == call["name"]:
            return call["arguments"].rstrip().endswith("}") and as_text(
                dig(fragment, "function", "arguments")
            ).startswith("{")
        return bool(call["arguments"]) or "index" not in fragment or "type" in fragment

    def calls(self) -> list[dict[str, Any]]:
        return self._calls


class StreamAssembler(ABC):
    """Takes the events of one stream, until `ended` is set or the stream closes."""

    def __init__(self) -> None:
        self.text = ""  # as far as it has come
        self.has_output = False  # the first token has come
        self.ended = False
        self.layout: StreamLayout = []  # filled in only where a replay needs it

    def add(self, event: ServerEvent) -> None:
        if event.name == "error":
            raise ReportedError(event.data or "it gave no reason")
        text = event.data.strip()
        if text == "[DONE]":
            self.ended = True
        elif text and event.name != "ping":
            chunk = parse_json(text)
            self._add_chunk(raise_if_error(chunk) if "error" in text or "failed" in text else chunk, event.name)

    @abstractmethod
    def _add_chunk(self, chunk: Any, name: str) -> None: ...

    @abstractmethod
    def result(self) -> dict[str, Any] | None:
        """The whole answer, or None if the stream stopped before it was complete."""


class ChatAssembler(StreamAssembler):
    def __init__(self) -> None:
        super().__init__()
        self._fragments = CallFragments()
        self._usage: object = None
        self._about: dict[str, Any] = {}
        self._reasoning: dict[str, Any] = {}
        self._has_choice = False
        self._finish_reason: str | None = None

    def _add_chunk(self, chunk: Any, name: str) -> None:
        self._usage = chunk.get("usage") or self._usage
        self._about = self._about or {key: chunk[key] for key in ("id", "created", "model") if chunk.get(key)}
        for choice in (chunk.get("choices") or ())[:1]:
            self._has_choice = True
            self._finish_reason = choice.get("finish_reason") or self._finish_reason
            delta = choice.get("delta") or {}
            if delta.keys() == _ONLY_CONTENT or not is_hidden(delta):  # most chunks need no closer look
                self.text += text_of(delta.get("content") or delta.get("refusal"))
            for key in delta.keys() & REASONING_KEYS:
                earlier, piece = self._reasoning.get(key), delta[key]
                self._reasoning[key] = (
                    earlier + piece if earlier and isinstance(piece, str | list) else piece or earlier
                )
            for fragment in delta.get("tool_calls") or ():
                self._fragments.add(fragment)
        self.has_output = bool(self.text or self._fragments.calls())

    def result(self) -> dict[str, Any] | None:
        if not (self._finish_reason or (self.ended and self._has_choice)):
            return None
        calls = [
            {key: call[key] for key in call.keys() - _FUNCTION_KEYS}
            | {"type": "function", "function": {key: call[key] for key in _FUNCTION_KEYS}}
            for call in self._fragments.calls()
        ]
        message = {"role": "assistant", "content": self.text, "tool_calls": calls or None, **self._reasoning}
        choice = {"index": 0, "message": message, "finish_reason": self._finish_reason}
        return self._about | {"choices": [choice], "usage": self._usage}


class ResponsesAssembler(StreamAssembler):
    def __init__(self) -> None:
        super().__init__()
        self._items: list[object] = []
        self._response: dict[str, Any] | None = None

    def _add_chunk(self, chunk: Any, name: str) -> None:
        kind = chunk.get("type", name)
        if kind == "response.output_text.delta":
            self.text += chunk["delta"]
            self.has_output = True
        elif kind == "response.output_item.done":
            self._items.append(chunk["item"])
        elif kind in ("response.completed", "response.incomplete", "response.failed"):
            response = raise_if_error(chunk.get("response") or {})
            status = {"status": "incomplete"} if kind == "response.incomplete" else {}
            self._response = None if kind == "response.failed" else response | status
            self.ended = True

    def result(self) -> dict[str, Any] | None:
        if self._response is None:
            return None
        # Some servers leave the output out of the last event.
        output = (
            self._response.get("output")
            or self._items
            or [{"type": "message", "role": "assistant", "content": self.text}]
        )
        return self._response | {"output": output}


ASSEMBLERS: dict[str, type[StreamAssembler]] = {"chat": ChatAssembler, "responses": ResponsesAssembler}
