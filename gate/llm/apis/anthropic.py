"""Anthropic's messages API."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from gate.core.json_data import dig, items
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
    tool_definition,
    without_keys,
    without_positions,
)
from gate.llm.dialects import ToolRequest
from gate.llm.streams import StreamAssembler
from gate.net.events import ServerEvent
from gate.net.response import parse_json

_NOT_SETTINGS = ("model", "messages", "system", "tools", "stream", "metadata", "mcp_servers", "container", "thread")
_RUN_BY_THE_AGENT = ("custom", "bash", "text_editor", "computer", "browser", "memory")  # how their types start
_TEXT_DELTAS = {"text_delta": "text", "thinking_delta": "thinking", "signature_delta": "signature"}


class AnthropicApi(ModelApi):
    name = "anthropic"
    items_key = "messages"
    parts_key = "content"

    def serves(self, path: str) -> bool:
        return path.endswith("/messages") and "/threads/" not in path

    def read_request(self, path: str, body: Json) -> ModelRequest:
        tools = body.get("tools") or ()
        own = [tool for tool in tools if (tool.get("type") or "custom").startswith(_RUN_BY_THE_AGENT)]
        hosted = [tool.get("name") or tool["type"] for tool in tools if tool not in own]
        return ModelRequest(
            model=as_text(body["model"]),
            system=text_of(body.get("system")),
            items=[self.read_item(item) for item in self.items_of(body)],
            tools=[tool_definition(tool, tool.get("input_schema")) for tool in own if "name" in tool],
            settings=without_keys(body, *_NOT_SETTINGS),
            streams=bool(body.get("stream")),
            hosted_tools=hosted + ["mcp"] * bool(body.get("mcp_servers")),
            has_unnamed_hosted_tools=bool(body.get("mcp_servers")),
            follows=_previous(body),
            inherits=bool(_previous(body)),
        )

    def read_item(self, item: Json) -> Item:
        read = Item(item["role"], text_of(item["content"]))
        for block in items(item["content"]):
            if block["type"] == "tool_use":
                read.calls.append(ToolRequest(block["id"], block["name"], as_text(block["input"])))
            elif block["type"].endswith("_tool_use"):
                read.hosted_calls.append(ToolCall(block["name"], block["input"]))
            elif block["type"] == "tool_result":
                text = text_of(block.get("content"))
                read.results.append(ToolResult(block["tool_use_id"], text, is_error=bool(block.get("is_error"))))
        return read

    def reply_items(self, response: Json) -> list[Json]:
        blocks = [block for block in response["content"] if block.get("text") != ""]  # the API refuses an empty one
        return [{"role": "assistant", "content": blocks}]

    def assembler(self) -> StreamAssembler:
        return _Assembler()

    def events(self, response: Json, body: Json) -> Iterator[ServerEvent]:
        ending = {key: response.get(key) for key in ("stop_reason", "stop_sequence")}
        yield event({"type": "message_start", "message": response | dict.fromkeys(ending) | {"content": []}})
        for index, block in enumerate(response["content"]):
            texts = {kind: key for kind, key in _TEXT_DELTAS.items() if key in block}
            deltas = [
                {"type": kind, key: piece}
                for kind, key in texts.items()
                for piece in ([block[key]] if key == "signature" else in_pieces(block[key]))
            ]
            emptied: Json = dict.fromkeys(texts.values(), "")
            if "input" in block:
                deltas = [{"type": "input_json_delta", "partial_json": it} for it in in_pieces(as_text(block["input"]))]
                emptied = {"input": {}}
            yield event({"type": "content_block_start", "index": index, "content_block": block | emptied})
            yield from (event({"type": "content_block_delta", "index": index, "delta": delta}) for delta in deltas)
            yield event({"type": "content_block_stop", "index": index})
        yield event({"type": "message_delta", "delta": ending, "usage": response.get("usage") or {"output_tokens": 0}})
        yield event({"type": "message_stop"})

    def saying(self, text: str, model: str) -> Json:
        return {
            "id": "msg_gate",
            "type": "message",
            "role": "assistant",
            "model": model,
            "content": [{"type": "text", "text": text}],
            "stop_reason": "end_turn",
            "stop_sequence": None,
            "usage": {"input_tokens": 0, "output_tokens": 0},
        }

    def without_calls(self, response: Json, positions: Collection[int]) -> Json:
        blocks = response["content"]
        return response | {"content": without_positions(blocks, [it["type"] == "tool_use" for it in blocks], positions)}

    def result_part(self, request: ToolRequest, call: ToolCall, response: Json) -> Json:
        outcome = {"content": as_text(call.result)} if call.error is None else {"content": call.error, "is_error": True}
        return {"type": "tool_result", "tool_use_id": request.id, **outcome}

    def free_to_answer(self, body: Json) -> Json:
        is_forced = dig(body, "tool_choice", "type") in ("tool", "any")
        return (
            body | {"tool_choice": without_keys(body["tool_choice"], "name") | {"type": "auto"}} if is_forced else body
        )

    def continued(self, body: Json, response: Json, parts: Sequence[Json]) -> Json:
        if not _previous(body):
            return super().continued(body, response, parts)
        thread = body["thread"] | {"previous_message_id": response["id"]}
        return self.free_to_answer(self.with_items(body, self.result_items(parts)) | {"thread": thread})


def _previous(body: Json) -> str:
    """The message that a request goes on from, in a thread that Anthropic stores."""
    return dig(body, "thread", "previous_message_id") or ""


class _Assembler(StreamAssembler):
    def __init__(self) -> None:
        super().__init__()
        self._message: Json = {}
        self._blocks: dict[int, Json] = {}
        self._inputs: dict[int, str] = {}

    def _add_chunk(self, chunk: Any, name: str) -> None:
        kind = chunk.get("type", name)
        if kind == "message_start":
            self._message = chunk["message"]
        elif kind == "content_block_start":
            self._blocks[chunk["index"]] = chunk["content_block"]
        elif kind == "content_block_delta":
            self._add_delta(chunk["index"], chunk["delta"])
        elif kind == "message_delta":
            counts = {key: count for key, count in (chunk.get("usage") or {}).items() if count is not None}
            self._message |= chunk["delta"] | {"usage": (self._message.get("usage") or {}) | counts}
        elif kind == "message_stop":
            self.ended = True

    def _add_delta(self, index: int, delta: Json) -> None:
        block = self._blocks[index]
        if key := _TEXT_DELTAS.get(delta["type"]):
            block[key] = (block.get(key) or "") + delta[key]
        elif delta["type"] == "input_json_delta":
            self._inputs[index] = self._inputs.get(index, "") + delta["partial_json"]
        elif delta["type"] == "citations_delta":
            block["citations"] = [*items(block.get("citations")), delta["citation"]]
        else:
            block |= without_keys(delta, "type")

    def result(self) -> Json | None:
        if not self._message.get("stop_reason"):
            return None
        inputs = {index: {"input": parse_json(text)} for index, text in self._inputs.items() if text}
        blocks = [block | inputs.get(index, {}) for index, block in self._blocks.items()]
        return self._message | {"content": [*items(self._message.get("content")), *blocks]}
