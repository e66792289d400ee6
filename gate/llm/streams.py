"""Assembles a streamed answer of OpenAI's APIs into the object that the same request gives without streaming."""

from abc import ABC, abstractmethod
from typing import Any

from gate.llm.dialects import text_of
from gate.net.response import ServerEvent, parse_json


class ReportedError(Exception):
    """The server sent an error object, although its status was 200."""

    def __init__(self, data: object) -> None:
        super().__init__(data)
        self.data = data


def raise_if_error(data: Any) -> Any:
    if data.get("error") or data.get("type") == "error":
        raise ReportedError(data)
    return data


class StreamAssembler(ABC):
    """Takes the events of one stream, until `ended` is set or the stream closes."""

    def __init__(self) -> None:
        self.text = ""  # as far as it has come
        self.has_output = False  # the first token has come
        self.ended = False

    @abstractmethod
    def add(self, event: ServerEvent) -> None: ...

    @abstractmethod
    def result(self) -> dict[str, Any] | None:
        """The whole answer, or None if the stream stopped before it was complete."""


class ChatAssembler(StreamAssembler):
    def __init__(self) -> None:
        super().__init__()
        self._functions: dict[int, dict[str, str]] = {}  # by the call's index
        self._usage: object = None
        self._finish_reason: str | None = None

    def add(self, event: ServerEvent) -> None:
        if event.data.strip() == "[DONE]":
            self.ended = True
            return
        chunk = raise_if_error(parse_json(event.data))
        self._usage = chunk.get("usage") or self._usage
        for choice in (chunk.get("choices") or ())[:1]:
            self._finish_reason = choice.get("finish_reason") or self._finish_reason
            delta = choice.get("delta") or {}
            self.text += text_of(delta.get("content") or delta.get("refusal"))
            for fragment in delta.get("tool_calls") or ():
                function = self._functions.setdefault(fragment.get("index", 0), {"name": "", "arguments": ""})
                for key in function:
                    function[key] += fragment.get("function", {}).get(key) or ""
        self.has_output = bool(self.text or self._functions)

    def result(self) -> dict[str, Any] | None:
        if not (self.ended or self._finish_reason):
            return None
        calls = [{"function": function} for function in self._functions.values()]
        message = {"content": self.text, "tool_calls": calls or None}
        return {"choices": [{"message": message, "finish_reason": self._finish_reason}], "usage": self._usage}


class ResponsesAssembler(StreamAssembler):
    def __init__(self) -> None:
        super().__init__()
        self._items: list[object] = []
        self._response: dict[str, Any] | None = None

    def add(self, event: ServerEvent) -> None:
        chunk = raise_if_error(parse_json(event.data))
        kind = chunk.get("type", event.name)
        if kind == "response.output_text.delta":
            self.text += chunk["delta"]
            self.has_output = True
        elif kind == "response.output_item.done":
            self._items.append(chunk["item"])
        elif kind in ("response.completed", "response.incomplete", "response.failed"):
            response = raise_if_error(chunk.get("response") or {})
            self._response = None if kind == "response.failed" else response
            self.ended = True

    def result(self) -> dict[str, Any] | None:
        if self._response is None:
            return None
        # Some servers leave the output out of the last event.
        output = self._response.get("output") or self._items or [{"type": "message", "content": self.text}]
        return self._response | {"output": output}


ASSEMBLERS: dict[str, type[StreamAssembler]] = {"chat": ChatAssembler, "responses": ResponsesAssembler}
