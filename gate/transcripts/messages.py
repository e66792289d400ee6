"""Reads a list of OpenAI-style messages, of the chat or the responses API, into a transcript."""

import contextlib
from collections.abc import Iterator
from typing import Any

from gate.core.errors import TrialError
from gate.core.text import as_text, one_line
from gate.core.transcript import Exchange, Reply, ToolCall, Transcript
from gate.net.replies import parse_json
from gate.transcripts.tool_calls import read_tool_call

_ROLES = {
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "ai": "assistant",
    "model": "assistant",
    "tool": "tool",
    "function": "tool",
    "system": "system",
    "developer": "system",
}
_CALLS = ("function_call", "custom_tool_call", "tool_use")
_RESULTS = ("function_call_output", "custom_tool_call_output", "tool_result")


def is_item(value: dict[str, Any]) -> bool:
    return "role" in value or value.get("type") in (*_CALLS, *_RESULTS, "reasoning")


def answer_in(response: dict[str, Any]) -> list[Any]:
    """What the model said in one response of the API."""
    choices, output = response.get("choices"), response.get("output")
    if isinstance(choices, list) and choices and isinstance(choices[0], dict) and "message" in choices[0]:
        return [choices[0]["message"]]
    return output if isinstance(output, list) else []


def gist(item: Any) -> Any:
    """What stays the same when a client sends a message back to the API."""
    return [item.get("role"), _text(item.get("content"))] if isinstance(item, dict) else item


def deeper_than(value: Any, depth: int) -> bool:
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
    return parts is not None and (depth == 0 or any(deeper_than(part, depth - 1) for part in parts))


def read(items: list[Any]) -> Transcript:
    """Raises ValueError for a message that cannot be read. What comes before the first user message is left out."""
    reader = _Reader()
    for number, item in enumerate(items, 1):
        try:
            reader.add(item)
        except (ValueError, TrialError) as error:
            raise ValueError(f"message {number}: {error}") from error
    return reader.transcript


class _Reader:
    def __init__(self) -> None:
        self.transcript = Transcript()
        self._waiting: list[tuple[Any, ToolCall]] = []  # calls without a result yet, with their ids

    def add(self, item: Any) -> None:
        if not isinstance(item, dict) or not ("role" in item or "type" in item):
            raise ValueError(f'it has no "role": {one_line(as_text(item), 80)}')
        kind = item.get("type")
        if kind in _CALLS:
            return self._call(item)
        if kind in _RESULTS:
            return self._result(item)
        if "role" not in item and kind not in tuple(_ROLES):
            return None  # reasoning, or a tool that the provider ran itself
        named = str(item.get("role", kind))
        role = _ROLES.get(named.strip().lower())
        if role is None:
            raise ValueError(f'the role "{one_line(named, 40)}" is none of user, assistant, tool and system')
        if role == "tool":
            return self._result(item)
        tools = list(_tool_parts(item))
        text = _text(item.get("content") or item.get("refusal"))
        if role == "assistant":
            reply = self._reply()
            reply.text = "\n".join(filter(None, [reply.text, text]))
        elif role == "user" and (text.strip() or not tools):
            self.transcript.exchanges.append(Exchange(text))
        for part in tools:
            (self._result if isinstance(part, dict) and part.get("type") in _RESULTS else self._call)(part)
        return None

    def _reply(self) -> Reply:
        exchange = self.transcript.exchanges[-1] if self.transcript.exchanges else Exchange("")
        exchange.reply = exchange.reply or Reply("", [])
        return exchange.reply

    def _call(self, fields: Any) -> None:
        call = read_tool_call(fields)
        if not call.name:
            raise ValueError('the "name" of a tool call is empty')
        reply = self._reply()
        reply.tool_calls = [*(reply.tool_calls or ()), call]
        self._waiting.append((fields.get("call_id", fields.get("id")) if isinstance(fields, dict) else None, call))

    def _result(self, fields: dict[str, Any]) -> None:
        """By its id, else by the tool's name, else in order. Logs do use an id again once it is answered."""
        wanted = next((fields[key] for key in ("tool_call_id", "call_id", "tool_use_id") if fields.get(key)), None)
        fitting = [at for at, (call_id, _) in enumerate(self._waiting) if wanted and call_id == wanted] or [
            at
            for at, (call_id, call) in enumerate(self._waiting)
            if not (wanted and call_id) and (fields.get("name") or call.name) == call.name
        ]
        if not fitting:
            return  # the log starts after its call
        _, call = self._waiting.pop(fitting[0])
        content = fields.get("output", fields.get("content"))
        if fields.get("is_error"):
            call.error = _text(content) or "the tool failed"
        else:
            call.result = _data(content)


def _tool_parts(message: dict[str, Any]) -> Iterator[Any]:
    calls, content = message.get("tool_calls") or [], message.get("content")
    if not isinstance(calls, list):
        raise ValueError('"tool_calls" is not a list')
    yield from calls
    if message.get("function_call"):
        yield message["function_call"]
    if isinstance(content, list):
        yield from (part for part in content if isinstance(part, dict) and part.get("type") in (*_CALLS, *_RESULTS))


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(filter(None, map(_text, content)))
    if isinstance(content, dict):
        return _text(content.get("text") or content.get("refusal") or content.get("value"))
    return "" if content is None else as_text(content)


def _data(content: Any) -> Any:
    """A result that is JSON becomes data, which reads better in a case file."""
    if (
        isinstance(content, list)
        and content
        and all(isinstance(p, dict) and p.keys() >= {"type", "text"} for p in content)
    ):
        content = _text(content)
    if isinstance(content, str) and content.lstrip().startswith(("{", "[")):
        with contextlib.suppress(TrialError):
            return parse_json(content)
    return "" if content is None else content
