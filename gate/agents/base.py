"""What an adapter is given, and what it gives back.

An adapter is a module with two functions: `abilities(settings)`, and `connect(settings, site)`, an async context
manager that yields an Agent. It reports trouble with a trial as TrialError, and never sends a message twice.
"""

import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from gate.core.case import Case, Mock
from gate.core.secrets import Redactor
from gate.core.transcript import Reply, Transcript
from gate.llm.meter import Meter


@dataclass(frozen=True, slots=True)
class Abilities:
    """What an adapter can do at all. A case that needs more is refused before anything is played."""

    shows: frozenset[str] = frozenset({"tools", "intent", "events"})
    mocks: bool = False
    setup: frozenset[str] = frozenset()  # the keys of Case.setup that it applies


@dataclass(frozen=True, slots=True)
class AgentContext:
    """Where one side's agent lives."""

    folder: Path  # of gate.yaml, in this side's checkout
    root: Path  # of this side's checkout
    env: Mapping[str, str]
    timeout: float
    redactor: Redactor  # tell it of any secret obtained on the way, such as a token
    config_file: str = "gate.yaml"
    config_lines: Mapping[str, int] = field(default_factory=dict)  # of the keys in the `agent` block
    other_root: Path | None = None  # the other side's checkout, whose code must not be imported
    is_copy: bool = False  # this checkout is our copy of the base commit
    notes: list[str] = field(default_factory=list)  # what is added here becomes a warning of the run

    def line_of(self, key: str) -> int | None:
        return self.config_lines.get(key)

    @property
    def startup_timeout(self) -> float:
        """Seconds for opening a conversation, which may mean starting a process."""
        return max(self.timeout, 30)


@dataclass(slots=True)
class Conversation:
    id: str
    case: Case
    meter: Meter
    transcript: Transcript
    max_messages: int
    mocks: tuple[Mock, ...] = ()  # the case's, then those of gate.yaml
    mock_all: bool = False


@dataclass(slots=True)
class Message:
    text: str
    history: list[dict[str, str]]  # role and content; ends with this message
    metadata: dict[str, Any] = field(default_factory=dict)
    trace: dict[str, str] = field(default_factory=dict)  # the traceparent and baggage headers, where we trace
    sent: float = field(default_factory=time.perf_counter)
    latency_ms: float | None = None

    def elapsed_ms(self) -> float:
        return (time.perf_counter() - self.sent) * 1000

    def stop_clock(self) -> None:
        """For an adapter that has more to fetch once the user has the answer."""
        self.latency_ms = self.elapsed_ms()


Talk = Callable[[Message], Awaitable[Reply]]


class Agent(Protocol):
    def converse(self, conversation: Conversation) -> AbstractAsyncContextManager[Talk]:
        """Open one conversation. Opening it is not part of any turn's latency."""
        ...
