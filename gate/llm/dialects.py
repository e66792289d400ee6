"""How OpenAI's two APIs spell a request and an answer."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from gate.core.text import as_text

Messages = Sequence[dict[str, Any]]


@dataclass(frozen=True, slots=True)
class ToolRequest:
    id: str
    name: str
    arguments: str  # JSON, where the model got it right


@dataclass(slots=True)
class Completion:
    text: str
    tool_requests: list[ToolRequest] = field(default_factory=list)
    items: list[dict[str, Any]] = field(default_factory=list)  # what to add to the messages in order to go on
    cut_off: bool = False
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0


def text_of(content: Any) -> str:
    """The words of a message, which come as text or as a list of parts."""
    if isinstance(content, str):
        return content
    return "".join(part.get("text") or part.get("refusal") or "" for part in content or ())


def _tokens(usage: Any, read: str, written: str) -> tuple[int, int, int]:
    usage = usage or {}
    found = (usage.get(read), usage.get(written), (usage.get(f"{read}_details") or {}).get("cached_tokens"))
    first, second, third = (int(n) if isinstance(n, int | float) and 0 < n < 1e15 else 0 for n in found)
    return first, second, third


class Chat:
    path = "/chat/completions"
    caps: tuple[str, ...] = ("max_tokens", "max_completion_tokens")  # some servers ignore the second without a word

    def body(self, messages: Messages, tools: Messages, shape: dict[str, Any] | None) -> dict[str, Any]:
        body: dict[str, Any] = {"messages": list(messages)}
        if tools:
            body["tools"] = [{"type": "function", "function": tool} for tool in tools]
        if shape:
            details = {key: value for key, value in shape.items() if key != "type"}
            body["response_format"] = {"type": shape["type"]} | ({"json_schema": details} if details else {})
        return body

    def read(self, data: Any) -> Completion:
        choice = data["choices"][0]
        said = choice["message"]
        text = text_of(said.get("content") or said.get("refusal"))
        item: dict[str, Any] = {"role": "assistant", "content": text}
        requests = []
        for index, call in enumerate(said.get("tool_calls") or ()):
            function = call["function"]
            request = ToolRequest(
                call.get("id") or f"call_{index}", as_text(function["name"]), as_text(function.get("arguments") or "{}")
            )
            requests.append(request)
            # Other keys stay, as some servers sign a call and want the signature back.
            whole = {
                "id": request.id,
                "type": "function",
                "function": {"name": request.name, "arguments": request.arguments},
            }
            item.setdefault("tool_calls", []).append(call | whole)
        tokens = _tokens(data.get("usage"), "prompt_tokens", "completion_tokens")
        return Completion(text, requests, [item], choice.get("finish_reason") == "length", *tokens)

    def tool_result(self, request: ToolRequest, result: str) -> dict[str, Any]:
        return {"role": "tool", "tool_call_id": request.id, "content": result}


class Responses:
    path = "/responses"
    caps: tuple[str, ...] = ("max_output_tokens",)

    def body(self, messages: Messages, tools: Messages, shape: dict[str, Any] | None) -> dict[str, Any]:
        body: dict[str, Any] = {"input": list(messages)}
        if tools:
            body["tools"] = [{"type": "function", "strict": False, **tool} for tool in tools]
        if shape:
            body["text"] = {"format": shape}
        return body

    def read(self, data: Any) -> Completion:
        items = list(data["output"])
        messages = [item for item in items if item.get("type") == "message"]
        final = [item for item in messages if item.get("phase") != "commentary"] or messages
        requests = [
            ToolRequest(item["call_id"], as_text(item["name"]), as_text(item.get("arguments") or "{}"))
            for item in items
            if item.get("type") == "function_call"
        ]
        text = "\n".join(text_of(item["content"]) for item in final)
        tokens = _tokens(data.get("usage"), "input_tokens", "output_tokens")
        return Completion(text, requests, items, data.get("status") == "incomplete", *tokens)

    def tool_result(self, request: ToolRequest, result: str) -> dict[str, Any]:
        return {"type": "function_call_output", "call_id": request.id, "output": result}


DIALECTS: dict[str, Chat | Responses] = {"chat": Chat(), "responses": Responses()}
