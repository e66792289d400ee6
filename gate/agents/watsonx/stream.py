"""Reads one reply of watsonx Orchestrate: from the events of a run, the frames of a chat, or a single object."""

from typing import Any

from gate.agents.base import Message
from gate.agents.watsonx.flows import is_placeholder
from gate.core.errors import FaultKind, TrialError
from gate.core.limits import MAX_REPLY_BYTES
from gate.core.text import as_text, one_line
from gate.core.transcript import Reply, ToolCall
from gate.net.response import HttpResponse, bad_reply, parse_json, too_large
from gate.transcripts.tool_calls import json_or_text, read_tool_call

_WHOLE_MESSAGE = ("message.created", "thread.message.completed")
_FAILURES = ("error", "run.failed", "thread.run.failed")
_ENDS = ("run.completed", "done")


class ReplyReader:
    def __init__(self, message: Message) -> None:
        self._message = message
        self._texts: list[str] = []
        self._deltas: list[str] = []
        self._calls: dict[str | int, ToolCall] = {}
        self._first_token_ms: float | None = None
        self._size = 0
        self._ended = False
        self.thread: str | None = None
        self.usage: Any = None
        self.placeholder: dict[str, Any] | None = None  # the last message, if it only says that a flow will answer

    async def read(self, response: HttpResponse) -> Reply:
        self.thread = response.headers.get("x-ibm-thread-id")
        name = ""
        async for line in response.lines():  # runs send bare lines of JSON, and chats send server-sent events
            name = line[6:].strip() if line.startswith("event:") else name if line else ""
            if not line.startswith(("event:", "id:", "retry:", ":")):
                self._read_frame(line.removeprefix("data:").strip(), name)
        if not (self._texts or self._ended or self.placeholder):
            raise TrialError(FaultKind.UNAVAILABLE, "the stream ended before the agent's message was complete")
        if not (self._texts or self._deltas or self._calls or self.placeholder):
            raise bad_reply("the run ended with no message in it")
        return self._reply()

    def read_late(self, answers: list[dict[str, Any]]) -> Reply:
        """The reply, once a flow has put its answers into the thread."""
        for answer in answers:
            self._read_message(answer)
        return self._reply()

    def _reply(self) -> Reply:
        text = "\n\n".join(filter(None, self._texts)) or "".join(self._deltas)
        return Reply(text, list(self._calls.values()), first_token_ms=self._first_token_ms)

    async def read_whole(self, response: HttpResponse) -> Reply:
        """Reads the reply of a v1 chat, which is one object and shows no tool calls."""
        body = await response.json()
        whole = _mapping(body)
        message = _mapping(next(iter(_mappings(whole.get("choices"))), {}).get("message"))
        if not isinstance(message.get("content"), str | list):
            raise bad_reply(f'the reply has no message in "choices": {one_line(as_text(body))}')
        thread = whole.get("thread_id")
        self.thread = thread if isinstance(thread, str) else response.headers.get("x-ibm-thread-id")
        self.usage = whole.get("usage")
        if is_placeholder(message):
            self.placeholder = message
        return Reply(_text(message["content"], "\n\n"))

    def _read_frame(self, line: str, name: str) -> None:
        if line in ("", "[DONE]"):
            return
        frame = _mapping(parse_json(line))
        kind = frame.get("event") or frame.get("object") or name
        data = _mapping(frame.get("data"))
        choice = next(iter(_mappings(frame.get("choices"))), {})
        delta = _mapping(data.get("delta") or choice.get("delta"))
        if kind in _FAILURES:
            cause = data.get("error") or data.get("last_error") or delta.get("content") or frame.get("error") or frame
            raise TrialError(FaultKind.CRASHED, f"the agent's run failed: {one_line(as_text(cause), 300)}")
        thread = data.get("thread_id") or frame.get("thread_id")
        self.thread = thread if isinstance(thread, str) else self.thread
        self.usage = data.get("usage") or frame.get("usage") or self.usage
        self._ended |= kind in _ENDS
        self._read_steps(delta.get("step_details") or data.get("step_details"), is_summary=False)
        if kind in _WHOLE_MESSAGE:
            whole = _mapping(data.get("message") or choice.get("message"))
            self._ended |= kind == "thread.message.completed"
            if whole and whole.get("role") != "user":
                self._read_message(whole)
        elif text := _text(delta.get("content"), ""):
            self._add_text(self._deltas, text)

    def _read_message(self, message: dict[str, Any]) -> None:
        for step in (message, *_mappings(message.get("step_history"))):
            self._read_steps(step.get("step_details"), is_summary=True)
        self.placeholder = message if is_placeholder(message) else None
        if self.placeholder:
            self._deltas.clear()  # they spelled out the placeholder
        else:
            self._add_text(self._texts, _text(message.get("content"), "\n\n"))

    def _add_text(self, parts: list[str], text: str) -> None:
        parts.append(text)
        self._count_size(len(text) // 2)  # each text comes twice: in deltas, and then whole
        if text and self._first_token_ms is None:
            self._first_token_ms = self._message.elapsed_ms()

    def _count_size(self, size: int) -> None:
        self._size += size
        if self._size > MAX_REPLY_BYTES:
            raise too_large()

    def _read_steps(self, details: Any, *, is_summary: bool) -> None:
        """Records tool calls and results. A call may come twice, in a step and in the summary, so its id is the key."""
        for step in _mappings(details):
            if step.get("type") == "tool_response":
                self._read_tool_result(step)
            elif step.get("type") in ("tool_calls", "tool_call"):
                for fields in _mappings(step.get("tool_calls", [step])):
                    call = read_tool_call(fields)
                    key = str(fields.get("id") or fields.get("tool_call_id") or "")
                    if key not in self._calls and (key or not is_summary or not self._has_call(call)):
                        self._count_size(len(as_text(fields)))
                        self._calls[key or len(self._calls)] = call

    def _has_call(self, call: ToolCall) -> bool:
        return any((known.name, known.arguments) == (call.name, call.arguments) for known in self._calls.values())

    def _read_tool_result(self, step: dict[str, Any]) -> None:
        waiting = (call for call in self._calls.values() if call.name == step.get("name") and call.result is None)
        call = self._calls.get(str(step.get("tool_call_id"))) or next(waiting, None)
        if call and call.result is None:
            self._count_size(len(as_text(step.get("content"))))
            call.result = json_or_text(step.get("content"))


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _mappings(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _text(content: Any, separator: str) -> str:
    """The part of a message that the user sees: its texts, and the question and options of a choice."""
    if isinstance(content, str):
        return content
    texts = []
    for item in _mappings(content):
        labels = [f"- {option['label']}" for option in _mappings(item.get("options")) if "label" in option]
        lines = [item.get("text") or item.get("description") or item.get("title"), *labels]
        texts.append("\n".join(line for line in lines if isinstance(line, str)))
    return separator.join(filter(None, texts))
