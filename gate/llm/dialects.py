"""The wire formats of OpenAI's two APIs, chat completions and Responses: how to write a request and read an answer.

Reading data of another shape raises one of MALFORMED.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gate.core.reply import text_of, why_unfinished
from gate.core.text import as_text

Messages = Sequence[dict[str, Any]]
MALFORMED = (LookupError, TypeError, AttributeError)
# Where a chat message holds a model's reasoning or its signature. Some servers refuse to go on unless it is sent back.
REASONING_KEYS = ("reasoning_content", "reasoning_details", "reasoning", "thinking_blocks", "extra_content")


class Output(NamedTuple):
    """What an answer says."""

    text: str
    tool_calls: list[Any] | None  # as the server wrote them, hosted tools included; None if the answer has no list


@dataclass(frozen=True, slots=True)
class ToolRequest:
    id: str
    name: str
    arguments: str  # meant to be JSON, but a model can get that wrong


@dataclass(slots=True)
class Completion:
    """An answer, with all that is needed to continue the conversation and to count its cost."""

    text: str
    tool_requests: list[ToolRequest] = field(default_factory=list)  # the calls that the caller has to answer
    items: list[dict[str, Any]] = field(default_factory=list)  # what to append to the messages of the next request
    unfinished: str | None = None  # how the answer was cut off or filtered
    usage: Any = None  # as the server wrote it


def tool_request(call_id: str, function: Any) -> ToolRequest:
    return ToolRequest(call_id, as_text(function["name"]), as_text(function.get("arguments") or "{}"))


class Chat:
    path = "/chat/completions"
    # The parameters that limit the output, in the order to try. Some servers silently ignore the second.
    caps: tuple[str, ...] = ("max_tokens", "max_completion_tokens")

    def body(self, messages: Messages, tools: Messages, shape: dict[str, Any] | None) -> dict[str, Any]:
        body: dict[str, Any] = {"messages": list(messages)}
        if tools:
            body["tools"] = [{"type": "function", "function": tool} for tool in tools]
        if shape:
            details = {key: value for key, value in shape.items() if key != "type"}
            body["response_format"] = {"type": shape["type"]} | ({"json_schema": details} if details else {})
        return body

    def streaming_options(self) -> dict[str, Any]:
        return {"stream": True, "stream_options": {"include_usage": True}}

    def output(self, data: Any) -> Output:
        message = data["choices"][0]["message"]
        return Output(text_of(message.get("content") or message.get("refusal")), message.get("tool_calls"))

    def read(self, data: Any) -> Completion:
        text, calls = self.output(data)
        message: dict[str, Any] = {"role": "assistant", "content": text}
        requests = []
        for index, call in enumerate(calls or ()):
            requests.append(request := tool_request(call.get("id") or f"call_{index}", call["function"]))
            function = {"name": request.name, "arguments": request.arguments}
            # The call's other keys are kept, because some servers sign a call and want the signature back.
            repaired = call | {"id": request.id, "type": "function", "function": function}
            message.setdefault("tool_calls", []).append(repaired)
        choice = data["choices"][0]
        message |= {key: choice["message"][key] for key in REASONING_KEYS if choice["message"].get(key) is not None}
        return Completion(text, requests, [message], why_unfinished(data), data.get("usage"))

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

    def streaming_options(self) -> dict[str, Any]:
        return {"stream": True}

    def output(self, data: Any) -> Output:
        items = data["output"]
        messages = [item for item in items if item.get("type") == "message"]
        final = [item for item in messages if item.get("phase") != "commentary"] or messages
        # A hosted tool's call, such as a web_search_call, has no name but its type.
        calls = [
            {"name": item["type"].removesuffix("_call")} | item
            for item in items
            if str(item.get("type")).endswith("_call")
        ]
        return Output("\n".join(text_of(item["content"]) for item in final), calls or None)

    def read(self, data: Any) -> Completion:
        items = list(data["output"])
        requests = [tool_request(item["call_id"], item) for item in items if item.get("type") == "function_call"]
        return Completion(self.output(data).text, requests, items, why_unfinished(data), data.get("usage"))

    def tool_result(self, request: ToolRequest, result: str) -> dict[str, Any]:
        return {"type": "function_call_output", "call_id": request.id, "output": result}


DIALECTS: dict[str, Chat | Responses] = {"chat": Chat(), "responses": Responses()}
