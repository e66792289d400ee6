"""What the proxy needs to know about a model API, and the plain shapes into which it reads each one's messages.

Reading data of another shape raises one of `gate.llm.dialects.MALFORMED`.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from gate.core.recording import StreamLayout
from gate.core.text import as_text
from gate.core.transcript import ToolCall
from gate.llm.dialects import ToolRequest
from gate.llm.streams import StreamAssembler
from gate.net.events import ServerEvent

Json = dict[str, Any]

LATEST = "*"
"""Stands for the id of the latest response in a stored conversation."""


@dataclass(frozen=True, slots=True)
class ToolResult:
    call_id: str  # empty where the API gives calls no id
    content: Any
    name: str = ""
    is_error: bool = False


@dataclass(slots=True)
class Item:
    """One entry of a conversation. `role` is system, user, assistant or tool."""

    role: str
    text: str = ""
    calls: list[ToolRequest] = field(default_factory=list)  # those that the agent is to run
    results: list[ToolResult] = field(default_factory=list)
    hosted_calls: list[ToolCall] = field(default_factory=list)  # those that the provider ran itself
    id: str = ""
    is_reference: bool = False  # it only names, by `id`, an item that the provider has stored

    def as_chat(self) -> list[Json]:
        """The item as messages of OpenAI's chat API, which is how reports and traces show every API."""
        messages: list[Json] = [
            {"role": "tool", "tool_call_id": result.call_id or result.name, "content": as_text(result.content)}
            for result in self.results
        ]
        calls = [
            {
                "id": call.id or call.name,
                "type": "function",
                "function": {"name": call.name, "arguments": call.arguments},
            }
            for call in self.calls
        ]
        if self.text or calls:
            messages.append({"role": self.role, "content": self.text} | ({"tool_calls": calls} if calls else {}))
        return messages


@dataclass(slots=True)
class ModelRequest:
    model: str
    system: str  # the instructions that are sent beside the items
    items: list[Item]  # one for each of `ModelApi.items_of`
    tools: list[Json]  # name, description and parameters of those that the agent runs
    settings: Json  # such as the temperature
    streams: bool
    hosted_tools: list[str] = field(default_factory=list)  # those that the provider runs
    has_unnamed_hosted_tools: bool = False  # as with an MCP server that the provider calls
    follows: str = ""  # the id of the response that it goes on from, where the provider stores the conversation
    inherits: bool = False  # it has the instructions and the tools of the request before, and leaves them out
    obstacle: str | None = None  # why no call could be hidden from the answer to this request

    @property
    def instructions(self) -> str:
        return "\n".join(filter(None, [self.system, *(item.text for item in self.items if item.role == "system")]))

    def as_chat(self) -> list[Json]:
        return [message for item in (Item("system", self.system), *self.items) for message in item.as_chat()]


class ModelApi(ABC):
    """A "response" is always a whole one, as a request without streaming gets it."""

    name: ClassVar[str]
    items_key: ClassVar[str]
    parts_key: ClassVar[str | None] = None  # set where one message holds all the results of a round, under this key

    @abstractmethod
    def serves(self, path: str) -> bool:
        """Whether a POST to this path asks a model for an answer in this API."""

    @abstractmethod
    def read_request(self, path: str, body: Json) -> ModelRequest: ...

    @abstractmethod
    def read_item(self, item: Json) -> Item: ...

    @abstractmethod
    def reply_items(self, response: Json) -> list[Json]:
        """What the model wrote, in the form in which a later request sends it back."""

    @abstractmethod
    def assembler(self) -> StreamAssembler: ...

    @abstractmethod
    def events(self, response: Json, body: Json) -> Iterator[ServerEvent]:
        """The response as the stream that the request `body` asked for."""

    def replayed_events(self, response: Json, body: Json, layout: StreamLayout) -> Iterator[ServerEvent]:
        """Like `events`. `layout` is what this API's assembler noted when the provider streamed the response."""
        return self.events(response, body)

    @abstractmethod
    def saying(self, text: str, model: str) -> Json:
        """A response that holds only this text."""

    @abstractmethod
    def without_calls(self, response: Json, positions: Collection[int]) -> Json:
        """The response without these of its tool calls, counted from 0. At least one call stays."""

    @abstractmethod
    def result_part(self, request: ToolRequest, call: ToolCall, response: Json) -> Json:
        """The result or the error of `call`, as the answer to this request of the response."""

    def free_to_answer(self, body: Json) -> Json:
        """The request without a demand for a tool call, which the model has met by now."""
        return body if body.get("tool_choice") in (None, "auto") else body | {"tool_choice": "auto"}

    def items_of(self, body: Json) -> list[Json]:
        return list(body[self.items_key])

    def with_items(self, body: Json, items: Sequence[Json]) -> Json:
        return body | {self.items_key: list(items)}

    def result_items(self, parts: Sequence[Json]) -> list[Json]:
        return [{"role": "user", self.parts_key: list(parts)}] if self.parts_key else list(parts)

    def continued(self, body: Json, response: Json, parts: Sequence[Json]) -> Json:
        """The request that gives the model these results for all the calls in its response."""
        items = [*self.items_of(body), *self.reply_items(response), *self.result_items(parts)]
        return self.free_to_answer(self.with_items(body, items))

    def asking_for_usage(self, body: Json) -> Json | None:
        """The request changed so that its stream counts tokens, or None if it does already."""
        return None

    def streams_events(self, query: Mapping[str, str]) -> bool:
        """Whether a stream comes as server-sent events. If not, it is a JSON list of responses."""
        return True

    def usage(self, response: Json) -> Any:
        return response.get("usage")

    def model(self, response: Json) -> str:
        return as_text(response.get("model") or "")

    def read_reply(self, response: Json) -> Item:
        """All that the model wrote, as one item."""
        items = [self.read_item(item) for item in self.reply_items(response)]
        return Item(
            "assistant",
            "\n".join(item.text for item in items if item.text),
            [call for item in items for call in item.calls],
            hosted_calls=[call for item in items for call in item.hosted_calls],
        )


def result_text(call: ToolCall) -> str:
    return as_text(call.result if call.error is None else {"error": call.error})


def tool_definition(tool: Json, parameters: Any) -> Json:
    return {"name": as_text(tool["name"]), "description": tool.get("description") or "", "parameters": parameters or {}}


def without_keys(data: Json, *keys: str) -> Json:
    return {key: value for key, value in data.items() if key not in keys}


def without_positions(parts: Sequence[Json], are_calls: Sequence[bool], positions: Collection[int]) -> list[Json]:
    """The parts without the calls at these positions among the calls."""
    calls = [index for index, is_call in enumerate(are_calls) if is_call]
    dropped = {calls[position] for position in positions}
    return [part for index, part in enumerate(parts) if index not in dropped]


def in_pieces(text: str) -> list[str]:
    """A stream has a text in two pieces, so that an agent which fails to join them fails as it would live."""
    middle = len(text) // 2
    return [text[:middle], text[middle:]] if middle else [text]


def event(data: Json) -> ServerEvent:
    """An event that is named after its data's type, if that has one."""
    return ServerEvent(data.get("type", ""), as_text(data))
