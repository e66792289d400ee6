"""Reads model messages into a transcript: those of OpenAI's chat and responses APIs, and Anthropic's content blocks."""

from collections.abc import Iterator
from typing import Any

from gate.core.errors import TrialError
from gate.core.json_data import dig, items
from gate.core.reply import is_hidden, remove_thoughts
from gate.core.text import as_text, one_line
from gate.core.transcript import Exchange, Reply, ToolCall, Transcript
from gate.transcripts.tool_calls import json_or_text, read_tool_call

_ROLES = {
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "agent": "assistant",
    "ai": "assistant",
    "model": "assistant",
    "tool": "tool",
    "function": "tool",
    "system": "system",
    "developer": "system",
}
_CALLS = ("function_call", "custom_tool_call", "tool_use")
_RESULTS = ("function_call_output", "custom_tool_call_output", "tool_result")


def is_message(value: dict[str, Any]) -> bool:
    """Whether this is a message, or one of the items that the responses API lists beside messages."""
    return "role" in value or value.get("type") in (*_CALLS, *_RESULTS, "reasoning")


def is_message_list(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) and item.keys() & {"role", "type"} for item in value)


def answer_in(response: dict[str, Any]) -> list[Any]:
    """The messages that the model wrote in one API response."""
    first = [choice for choice in items(response.get("choices"))[:1] if isinstance(choice, dict)]
    return [choice["message"] for choice in first if "message" in choice] or items(response.get("output"))


def role_and_text(item: Any) -> Any:
    """The parts of a message that stay the same when a client sends a message back to the API."""
    return [item.get("role"), _text(item.get("content"))] if isinstance(item, dict) else item


def read(messages: list[Any], *, lenient: bool = False) -> Transcript:
    """Raises ValueError for a message that cannot be read.

    What the agent says before the first user message is left out, because no case can replay it. With `lenient`, it
    is kept as a turn with an empty user message, and messages with an unknown role are skipped.
    """
    reader = _MessageReader(lenient)
    for number, item in enumerate(messages, 1):
        try:
            reader.add(item)
        except (ValueError, TrialError) as error:
            raise ValueError(f"message {number}: {error}") from error
    return reader.transcript


class _MessageReader:
    def __init__(self, lenient: bool) -> None:
        self._lenient = lenient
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
        if role is None and self._lenient:
            return None
        if role is None:
            raise ValueError(f'the role "{one_line(named, 40)}" is none of user, assistant, tool and system')
        if role == "tool":
            return self._result(item)
        tools = list(_tool_parts(item))
        text = _text(item.get("content") or item.get("refusal"))
        if role == "assistant":
            reply = self._reply()
            reply.text = "\n".join(filter(None, [reply.text, remove_thoughts(text)[0]]))
        elif role == "user" and (text.strip() or not tools):
            self.transcript.exchanges.append(Exchange(text))
        for part in tools:
            (self._result if dig(part, "type") in _RESULTS else self._call)(part)
        return None

    def _reply(self) -> Reply:
        if self._lenient and not self.transcript.exchanges:
            self.transcript.exchanges.append(Exchange(""))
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
        """Finds the result's call by id, else by the tool's name, else by order. Logs may reuse an answered id."""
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
    calls = message.get("tool_calls") or []
    if not isinstance(calls, list):
        raise ValueError('"tool_calls" is not a list')
    yield from calls
    if message.get("function_call"):
        yield message["function_call"]
    yield from (part for part in items(message.get("content")) if dig(part, "type") in (*_CALLS, *_RESULTS))


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(filter(None, (_text(part) for part in content if not is_hidden(part))))
    if isinstance(content, dict):
        return _text(content.get("text") or content.get("refusal") or content.get("value"))
    return "" if content is None else as_text(content)


def _data(content: Any) -> Any:
    """A result that is JSON becomes data, which reads better in a case file."""
    parts = items(content)
    if parts and all(isinstance(part, dict) and part.keys() >= {"type", "text"} for part in parts):
        content = _text(content)
    return "" if content is None else json_or_text(content)
