"""The interface between gate and an adapter.

An adapter raises TrialError for what spoils one trial, and never sends a message twice.
"""

import time
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

from gate.agents.log import AgentLog
from gate.config.agents import AgentSettings
from gate.core.case import Case, Mock
from gate.core.secrets import Redactor
from gate.core.spend import Usage
from gate.core.transcript import Reply, Transcript
from gate.llm.meter import Meter

if TYPE_CHECKING:
    from gate.net.http import HttpClient

S = TypeVar("S", bound=AgentSettings)


@dataclass(frozen=True, slots=True)
class AgentContext:
    """The checkout, environment and limits with which one side's agent runs."""

    folder: Path  # of gate.yaml, in this side's checkout
    root: Path  # of this side's checkout
    env: Mapping[str, str]
    timeout: float
    redactor: Redactor  # add any secret that the adapter obtains, such as a token
    log: AgentLog  # takes the output of the processes that are started for this side
    config_file: str = "gate.yaml"
    config_lines: Mapping[str, int] = field(default_factory=dict)  # of the keys in the `agent` block
    other_root: Path | None = None  # the other side's checkout, whose code must not be imported
    is_base_copy: bool = False  # this checkout is gate's copy of the base commit
    warnings: list[str] = field(default_factory=list)  # an adapter may add to these warnings of the run
    announce: Callable[[str], None] = lambda _: None  # shows a line of progress
    own_folders: Callable[[], Sequence[Path]] = list  # where the agent lives in this checkout, nearest first

    def line_of(self, key: str) -> int | None:
        return self.config_lines.get(key)

    @property
    def startup_timeout(self) -> float:
        """Seconds for opening a conversation, which may mean starting a process."""
        return max(self.timeout, 30)

    def http_client(self) -> "HttpClient":
        """A new client, for use in `async with`. aiohttp is slow to import, so that waits until one is needed."""
        from gate.net.http import HttpClient

        return HttpClient(self.env)


@dataclass(slots=True)
class Conversation:
    id: str
    case: Case
    meter: Meter
    transcript: Transcript
    max_messages: int
    mocks: tuple[Mock, ...] = ()  # the case's, then those of gate.yaml
    mock_all: bool = False
    mock_calls: Counter[int] = field(default_factory=Counter)  # how often each mock has answered, by its id()
    never_mock: set[str] = field(default_factory=set)  # tools that `mock_all` leaves alone; an adapter may add to them
    is_proxied: bool = False  # the model proxy applies the mocks
    is_greeting: bool = False  # it only finds out whether the agent's calls reach the proxy, so no tool should run

    @property
    def has_mocks(self) -> bool:
        return bool(self.mocks or self.mock_all)

    def mocks_all_of(self, tool: str) -> bool:
        return self.mock_all and tool not in self.never_mock


@dataclass(frozen=True, slots=True)
class Observed:
    """Marks a turn that gate read from a framework. The model proxy may have seen more, such as an inner agent."""

    model_calls: list[Usage]  # behind the proxy, the adapter leaves it to the proxy to charge these
    left_out: frozenset[str]  # calls that count as none in this turn: output tools, and those that wait for approval


@dataclass(slots=True)
class Message:
    text: str
    history: list[dict[str, str]]  # role and content; ends with this message
    metadata: dict[str, Any] = field(default_factory=dict)
    trace_headers: dict[str, str] = field(default_factory=dict)  # traceparent and baggage, if the run is traced
    sent: float = field(default_factory=time.perf_counter)
    latency_ms: float | None = None
    shown_calls: Any = None  # the reply's tool calls as they came, set before an error in the reply is raised
    observed: Observed | None = None

    def elapsed_ms(self) -> float:
        return (time.perf_counter() - self.sent) * 1000

    def stop_clock(self) -> None:
        """Ends the turn's latency now. For an adapter that fetches more after the reply has come."""
        self.latency_ms = self.elapsed_ms()


SendMessage = Callable[[Message], Awaitable[Reply]]


class Agent(Protocol):
    def converse(self, conversation: Conversation) -> AbstractAsyncContextManager[SendMessage]:
        """Opens a conversation, and yields the function that sends a message in it. Opening is not timed."""
        ...


@dataclass(frozen=True)
class Adapter(Generic[S]):
    """One type of agent. Each module that the registry lists has one, under the name ADAPTER."""

    settings: type[S]
    connect: Callable[[S, AgentContext], AbstractAsyncContextManager[Agent]]  # entered once for each side of a run
