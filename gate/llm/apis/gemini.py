"""Google's Gemini API. It names the model in the path, and takes each key in camel case or in snake case."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from pydantic.alias_generators import to_snake

from gate.core.json_data import dig
from gate.core.recording import StreamLayout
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
    tool_definition,
    without_keys,
    without_positions,
)
from gate.llm.dialects import ToolRequest
from gate.llm.streams import StreamAssembler
from gate.net.events import ServerEvent

_SNAKE_CASE = {
    key: to_snake(key)
    for key in (
        *("systemInstruction", "generationConfig", "candidateCount", "toolConfig", "functionCallingConfig"),
        *("functionDeclarations", "parametersJsonSchema", "functionCall", "functionResponse"),
    )
}


def _get(data: Json | None, key: str) -> Any:
    return data and (data.get(key) or data.get(_SNAKE_CASE[key]))


class GeminiApi(ModelApi):
    name = "gemini"
    items_key = "contents"
    parts_key = "parts"

    def serves(self, path: str) -> bool:
        return path.endswith((":generateContent", ":streamGenerateContent"))

    def read_request(self, path: str, body: Json) -> ModelRequest:
        tools = body.get("tools") or ()
        own = [function for tool in tools for function in _get(tool, "functionDeclarations") or ()]
        kinds = [to_snake(kind) for tool in tools for kind in tool]
        generation = _get(body, "generationConfig") or {}
        rest = without_keys(body, "contents", "tools", "labels", *_spellings("systemInstruction", "generationConfig"))
        return ModelRequest(
            model=path.rpartition("/")[2].partition(":")[0],
            system=text_of(dig(_get(body, "systemInstruction"), "parts")),
            items=[self.read_item(item) for item in self.items_of(body)],
            tools=[tool_definition(it, it.get("parameters") or _get(it, "parametersJsonSchema")) for it in own],
            settings=rest | generation,
            streams=path.endswith(":streamGenerateContent"),
            hosted_tools=[kind for kind in kinds if kind != "function_declarations"],
            has_unnamed_hosted_tools="mcp_servers" in kinds,
            obstacle="asks for several candidates" if (_get(generation, "candidateCount") or 1) > 1 else None,
        )

    def read_item(self, item: Json) -> Item:
        parts = item.get("parts") or []
        read = Item("assistant" if item.get("role") == "model" else "user", text_of(parts))
        for part in parts:
            if call := _get(part, "functionCall"):
                read.calls.append(ToolRequest(call.get("id") or "", call["name"], as_text(call.get("args") or {})))
            elif result := _get(part, "functionResponse"):
                content = result.get("response") or {}
                # The API wants an object, so clients wrap any other result in one of these keys.
                key = next((key for key in ("result", "output", "error") if content.keys() == {key}), None)
                content = content[key] if key else content
                read.results.append(ToolResult(result.get("id") or "", content, result["name"], key == "error"))
        return read

    def reply_items(self, response: Json) -> list[Json]:
        if "candidates" not in response and response["promptFeedback"]:  # the prompt was blocked
            return []
        return [{"role": "model", "parts": _parts(response)}]

    def assembler(self) -> StreamAssembler:
        return _Assembler()

    def events(self, response: Json, body: Json) -> Iterator[ServerEvent]:
        yield event(response)

    def replayed_events(self, response: Json, body: Json, layout: StreamLayout) -> Iterator[ServerEvent]:
        if not layout:
            yield event(response)
            return
        parts, pieces_left = list(map(dict, _parts(response))), Counter(index for it in layout for index, _ in it)
        for number, pieces in enumerate(layout, 1):
            chunk = []
            for index, length in pieces:
                pieces_left[index] -= 1
                chunk.append(dict(part := parts[index]))
                if pieces_left[index]:  # the last piece takes the rest, which a new value may have made longer
                    chunk[-1]["text"], part["text"] = part["text"][:length], part["text"][length:]
            yield event(_with_parts(response if number == len(layout) else {"candidates": [{}]}, chunk))

    def saying(self, text: str, model: str) -> Json:
        candidate = {"index": 0, "content": {"role": "model", "parts": [{"text": text}]}, "finishReason": "STOP"}
        counts = {"promptTokenCount": 0, "candidatesTokenCount": 0, "totalTokenCount": 0}
        return {"candidates": [candidate], "usageMetadata": counts, "modelVersion": model}

    def without_calls(self, response: Json, positions: Collection[int]) -> Json:
        parts = _parts(response)
        return _with_parts(response, without_positions(parts, ["functionCall" in part for part in parts], positions))

    def result_part(self, request: ToolRequest, call: ToolCall, response: Json) -> Json:
        content = {"result": call.result} if call.error is None else {"error": call.error}
        ids = {"id": request.id} if request.id else {}
        return {"functionResponse": {**ids, "name": request.name, "response": content}}

    def free_to_answer(self, body: Json) -> Json:
        is_forced = dig(_get(_get(body, "toolConfig"), "functionCallingConfig"), "mode") in ("ANY", "any")
        return without_keys(body, *_spellings("toolConfig")) if is_forced else body

    def streams_events(self, query: Mapping[str, str]) -> bool:
        return query.get("alt") == "sse"

    def usage(self, response: Json) -> Any:
        return response.get("usageMetadata")

    def model(self, response: Json) -> str:
        return as_text(response.get("modelVersion") or "")


def _spellings(*keys: str) -> list[str]:
    return [*keys, *(_SNAKE_CASE[key] for key in keys)]


def _parts(response: Json) -> list[Json]:
    return list(dig(response["candidates"][0], "content", "parts") or ())


def _with_parts(response: Json, parts: list[Json]) -> Json:
    return response | {"candidates": [response["candidates"][0] | {"content": {"role": "model", "parts": parts}}]}


class _Assembler(StreamAssembler):
    """Each chunk is a small response. The stream has no closing event."""

    def __init__(self) -> None:
        super().__init__()
        self._response: Json = {}
        self._candidate: Json = {}
        self._parts: list[Json] = []

    def _add_chunk(self, chunk: Any, name: str) -> None:
        self._response |= chunk
        if not chunk.get("candidates"):
            return
        self._candidate |= chunk["candidates"][0]
        self.layout.append([])
        for part in _parts(chunk):
            length = len(part.get("text") or "")
            last = self._parts[-1] if self._parts else {}
            if "text" in part and last.keys() == part.keys() <= {"text", "thought"}:
                last["text"] += part["text"]
            else:
                self._parts.append(part)
            self.layout[-1].append((len(self._parts) - 1, length))

    def result(self) -> Json | None:
        if self._candidate.get("finishReason"):
            return _with_parts(self._response | {"candidates": [self._candidate]}, self._parts)
        return self._response if dig(self._response, "promptFeedback", "blockReason") else None
