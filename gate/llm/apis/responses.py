"""OpenAI's Responses API."""

import time
from collections.abc import Collection, Iterator, Sequence

from gate.core.json_data import dig, items
from gate.core.reply import text_of
from gate.core.text import as_text
from gate.core.transcript import ToolCall
from gate.llm.apis.base import (
    LATEST,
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
    without_positions,
)
from gate.llm.dialects import ToolRequest, tool_request
from gate.llm.streams import ResponsesAssembler
from gate.net.events import ServerEvent

# For each kind of call that the agent runs: the key of its arguments, and the start of their events' names.
_CALLS = {
    "function_call": ("arguments", "response.function_call_arguments"),
    "custom_tool_call": ("input", "response.custom_tool_call_input"),
}
_NOT_SETTINGS = (
    *("model", "input", "instructions", "tools", "stream", "stream_options", "user", "metadata"),
    *("previous_response_id", "conversation", "prompt_cache_key", "safety_identifier"),
)


class ResponsesApi(ModelApi):
    name = "openai-responses"
    items_key = "input"

    def serves(self, path: str) -> bool:
        return path.endswith("/responses")

    def items_of(self, body: Json) -> list[Json]:
        given = body.get("input") or []
        return [{"role": "user", "content": given}] if isinstance(given, str) else list(given)

    def read_request(self, path: str, body: Json) -> ModelRequest:
        tools = [inner for tool in body.get("tools") or () for inner in _unwrapped(tool)]
        own = [tool for tool in tools if tool["type"] in ("function", "custom")]
        servers = [_allowed_tools(tool) for tool in tools if tool["type"] == "mcp"]
        hosted = [tool["type"] for tool in tools if tool not in own]
        return ModelRequest(
            model=as_text(body.get("model") or ""),
            system=text_of(body.get("instructions")),
            items=[self.read_item(item) for item in self.items_of(body)],
            tools=[tool_definition(tool, tool.get("parameters")) for tool in own],
            settings=without_keys(body, *_NOT_SETTINGS),
            streams=bool(body.get("stream")),
            hosted_tools=[kind.partition("_preview")[0] for kind in hosted] + [it for names in servers for it in names],
            has_unnamed_hosted_tools=not all(servers),
            follows=LATEST if body.get("conversation") else body.get("previous_response_id") or "",
            obstacle="is to be answered in the `background`" if body.get("background") else None,
        )

    def read_item(self, item: Json) -> Item:
        kind = item.get("type") or ("message" if "role" in item else "item_reference")
        read = Item("assistant", id=item.get("id") or "", is_reference=kind == "item_reference")
        if kind == "message":
            read.role, read.text = "system" if item["role"] == "developer" else item["role"], text_of(item["content"])
        elif kind in _CALLS:
            read.calls = [tool_request(item["call_id"], {"name": item["name"], "arguments": item[_CALLS[kind][0]]})]
        elif kind.endswith("_output"):
            output = item.get("output")
            content = text_of(output) or output if isinstance(output, list) else output
            read.role, read.results = "tool", [ToolResult(item.get("call_id") or "", content)]
        elif kind.endswith("_call"):
            name, error = item.get("name") or kind.removesuffix("_call"), item.get("error")
            arguments = item.get("arguments") or item.get("action")
            read.hosted_calls = [ToolCall(name, arguments, item.get("output"), as_text(error) if error else None)]
        return read

    def reply_items(self, response: Json) -> list[Json]:
        output = list(response["output"])
        if response.get("store") is not False:
            return output
        # The provider has kept nothing, so it would refuse an id, and reasoning that is only an id.
        return [
            item if item["type"] == "reasoning" else without_keys(item, "id")
            for item in output
            if item["type"] != "reasoning" or item.get("encrypted_content")
        ]

    def assembler(self) -> ResponsesAssembler:
        return ResponsesAssembler()

    def events(self, response: Json, body: Json) -> Iterator[ServerEvent]:
        begun: Json = response | {"status": "in_progress", "output": [], "usage": None}
        ending = "response.incomplete" if response.get("status") == "incomplete" else "response.completed"
        steps = [
            {"type": "response.created", "response": begun},
            {"type": "response.in_progress", "response": begun},
            *(step for index, item in enumerate(response["output"]) for step in _item_events(item, index)),
            {"type": ending, "response": response},
        ]
        return (event(step | {"sequence_number": number}) for number, step in enumerate(steps))

    def saying(self, text: str, model: str) -> Json:
        content = [{"type": "output_text", "text": text, "annotations": []}]
        details = {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
        return {
            "id": "resp_gate",
            "object": "response",
            "created_at": int(time.time()),
            "status": "completed",
            "model": model,
            "output": [
                {"type": "message", "id": "msg_gate", "role": "assistant", "status": "completed", "content": content}
            ],
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {"input_tokens": 0, "output_tokens": 0, "total_tokens": 0, **details},
        }

    def without_calls(self, response: Json, positions: Collection[int]) -> Json:
        output = response["output"]
        return response | {"output": without_positions(output, [it["type"] in _CALLS for it in output], positions)}

    def result_part(self, request: ToolRequest, call: ToolCall, response: Json) -> Json:
        kind = next(item["type"] for item in response["output"] if item.get("call_id") == request.id)
        return {"type": f"{kind}_output", "call_id": request.id, "output": result_text(call)}

    def continued(self, body: Json, response: Json, parts: Sequence[Json]) -> Json:
        if body.get("conversation"):  # the provider has added the request and the response to it
            return self.free_to_answer(self.with_items(body, parts))
        if body.get("previous_response_id") and response.get("store") is not False:
            return self.free_to_answer(self.with_items(body, parts) | {"previous_response_id": response["id"]})
        return super().continued(body, response, parts)


def _unwrapped(tool: Json) -> list[Json]:
    return list(tool["tools"]) if tool["type"] == "namespace" else [tool]


def _allowed_tools(server: Json) -> list[str]:
    return items(server.get("allowed_tools")) or items(dig(server, "allowed_tools", "tool_names"))


def _item_events(item: Json, index: int) -> Iterator[Json]:
    place = {"output_index": index, "item_id": item.get("id", "")}
    key, stem = _CALLS.get(item["type"], ("", ""))
    emptied: Json = {key: ""} if key else {"content": []} if item["type"] == "message" else {}
    yield {"type": "response.output_item.added", "output_index": index, "item": item | emptied}
    if key:
        yield from (place | {"type": f"{stem}.delta", "delta": piece} for piece in in_pieces(item[key]))
        yield place | {"type": f"{stem}.done", "name": item["name"], key: item[key]}
    for number, part in enumerate(items(item["content"]) if item["type"] == "message" else ()):
        inside, key = place | {"content_index": number}, "refusal" if part["type"] == "refusal" else "text"
        yield inside | {"type": "response.content_part.added", "part": part | {key: ""}}
        for piece in in_pieces(part[key]):
            yield inside | {"type": f"response.{part['type']}.delta", "delta": piece, "logprobs": []}
        yield inside | {"type": f"response.{part['type']}.done", key: part[key], "logprobs": []}
        yield inside | {"type": "response.content_part.done", "part": part}
    yield {"type": "response.output_item.done", "output_index": index, "item": item}
