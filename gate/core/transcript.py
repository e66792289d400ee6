"""What was said and done in one trial. Times are seconds since the epoch."""

from dataclasses import dataclass, field
from typing import Any

from gate.core.codec import NOT_MASKED
from gate.core.errors import Role
from gate.core.spend import Usage


@dataclass(slots=True)
class ToolCall:
    name: str
    arguments: Any = None
    result: Any = None
    error: str | None = None
    mocked: bool = False
    started: float | None = None
    ended: float | None = None


@dataclass(slots=True)
class Reply:
    """An agent's answer to one message. None means that the agent does not show a field; [] that there were none."""

    text: str
    tool_calls: list[ToolCall] | None = None
    intent: str | None = None
    events: list[dict[str, Any]] | None = None  # in the shape of Rasa's tracker events
    first_token_ms: float | None = None
    withheld: str = ""  # what the model said beside a hidden tool call; with the real tool, the user might have seen it


@dataclass(slots=True)
class Exchange:
    """One turn as it was played. `reply` is None where the trial ended in error while waiting for it."""

    user: str
    reply: Reply | None = None
    started: float = 0.0
    latency_ms: float = 0.0
    human_delay_ms: float = 0.0
    span_id: str = field(default="", metadata=NOT_MASKED)


@dataclass(slots=True)
class Generation:
    """One call to a model, which gate made or the model proxy saw."""

    role: Role = field(metadata=NOT_MASKED)
    model: str
    input: Any
    output: Any
    usage: Usage
    started: float
    ended: float
    error: str | None = None
    tools: list[dict[str, Any]] = field(default_factory=list)  # the name, description and parameters of each
    settings: dict[str, Any] = field(default_factory=dict)  # the rest of the request, such as the temperature


@dataclass(slots=True)
class Transcript:
    exchanges: list[Exchange] = field(default_factory=list)
    opening_events: list[dict[str, Any]] = field(default_factory=list)  # before the first user message

    def replies(self, turn: int | None = None) -> list[Reply]:
        """The reply of one turn, or of all."""
        exchanges = self.exchanges if turn is None else self.exchanges[turn : turn + 1]
        return [exchange.reply for exchange in exchanges if exchange.reply is not None]

    def tool_calls(self, turn: int | None = None) -> list[ToolCall]:
        return [call for reply in self.replies(turn) for call in reply.tool_calls or ()]

    @property
    def shows_tools(self) -> bool:
        return any(reply.tool_calls is not None for reply in self.replies())

    @property
    def shows_intents(self) -> bool:
        return any(reply.intent is not None for reply in self.replies())

    @property
    def shows_events(self) -> bool:
        return bool(self.opening_events) or any(reply.events is not None for reply in self.replies())
