"""OpenAI's chat completions, which Azure and many other servers speak too."""

import time
from collections.abc import Collection, Iterator

from gate.core.json_data import dig
from gate.core.reply import text_of
from gate.core.text import as_text
from gate.core.transcript import ToolCall
from gate.llm.apis.base import (
    Item,
    Json,
    ModelApi,
    ModelRequest,
    ToolResult,
    event,
    in_pieces,
    result_text,
    tool_definition,
    without_keys,
)
from gate.llm.dialects import Chat, ToolRequest, tool_request
from gate.llm.streams import ChatAssembler
from gate.net.events import ServerEvent

_NOT_SETTINGS = ("model", "messages", "tools", "stream", "stream_options", "user", "metadata")


class ChatApi(ModelApi):
    name = "openai-chat"
    items_key = "messages"

    def serves(self, path: str) -> bool:
        return path.endswith("/chat/completions")

    def read_request(self, path: str, body: Json) -> ModelRequest:
        if body.get("functions"):
            raise TypeError("`functions`, which came before `tools`, are not read")
        tools = body.get("tools") or ()
        return ModelRequest(
            model=as_text(body.get("model") or path.partition("/deployments/")[2].partition("/")[0]),
            system="",
            items=[self.read_item(item) for item in self.items_of(body)],
            tools=[tool_definition(it, it.get("parameters")) for tool in tools if (it := tool.get("function"))],
            settings=without_keys(body, *_NOT_SETTINGS),
            streams=bool(body.get("stream")),
            hosted_tools=[tool["type"] for tool in tools if not tool.keys() & {"function", "custom"}],
            obstacle="asks for several answers (`n`)" if (body.get("n") or 1) > 1 else None,
        )

    def read_item(self, item: Json) -> Item:
        text = text_of(item.get("content") or item.get("refusal"))
        if item["role"] == "tool":
            return Item("tool", results=[ToolResult(item.get("tool_call_id") or "", text, item.get("name") or "")])
        calls = [tool_request(call.get("id") or "", call["function"]) for call in item.get("tool_calls") or ()]
        return Item("system" if item["role"] == "developer" else item["role"], text, calls)

    def reply_items(self, response: Json) -> list[Json]:
        return Chat().read(response).items

    def assembler(self) -> ChatAssembler:
        return ChatAssembler()

    def events(self, response: Json, body: Json) -> Iterator[ServerEvent]:
        chunk = without_keys(response, "usage") | {"object": "chat.completion.chunk"}
        choice = response["choices"][0]
        for delta in _deltas(choice["message"]):
            yield event(chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]})
        yield event(
            chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"] or "stop"}]}
        )
        if dig(body, "stream_options", "include_usage") and response.get("usage"):
            yield event(chunk | {"choices": [], "usage": response["usage"]})
        yield ServerEvent("", "[DONE]")

    def saying(self, text: str, model: str) -> Json:
        return {
            "id": "chatcmpl-gate",
            "object": "chat.completion",
            "created": int(time.time()),
            "model": model,
            "choices": [{"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0},
        }

    def without_calls(self, response: Json, positions: Collection[int]) -> Json:
        (message,) = self.reply_items(response)
        calls = [call for position, call in enumerate(message["tool_calls"]) if position not in positions]
        return response | {"choices": [response["choices"][0] | {"message": message | {"tool_calls": calls}}]}

    def result_part(self, request: ToolRequest, call: ToolCall, response: Json) -> Json:
        return Chat().tool_result(request, result_text(call))

    def asking_for_usage(self, body: Json) -> Json | None:
        return body | Chat().streaming_options() if body.get("stream") and not body.get("stream_options") else None


def _deltas(message: Json) -> Iterator[Json]:
    content = message.get("content")
    first, *rest = in_pieces(content) if isinstance(content, str) else [content]
    yield without_keys(message, "tool_calls") | {"content": first}
    yield from ({"content": piece} for piece in rest)
    for index, call in enumerate(message.get("tool_calls") or ()):
        first, *rest = in_pieces(as_text(call["function"].get("arguments") or ""))
        yield {"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": first}}]}
        yield from ({"tool_calls": [{"index": index, "function": {"arguments": piece}}]} for piece in rest)
