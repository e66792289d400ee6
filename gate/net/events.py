"""Splits the pieces of a streamed body into lines or server-sent events, as they arrive."""

from typing import NamedTuple, Protocol, TypeVar

T = TypeVar("T")


class ServerEvent(NamedTuple):
    name: str
    data: str


class Splitter(Protocol[T]):
    @property
    def held_bytes(self) -> int:
        """About the size of the part that is not complete yet."""

    def feed(self, chunk: bytes) -> list[T]:
        """The parts that this piece completes. An empty piece ends the stream."""


class LineSplitter:
    def __init__(self) -> None:
        self._pending = bytearray()

    @property
    def held_bytes(self) -> int:
        return len(self._pending)

    def feed(self, chunk: bytes) -> list[str]:
        searched = max(0, len(self._pending) - 1)
        self._pending += chunk
        # A carriage return at the very end may be followed by a line feed.
        end = max(self._pending.rfind(b"\n", searched), self._pending.rfind(b"\r", searched, -1)) + 1
        complete = self._pending[: end if chunk else None]
        del self._pending[: len(complete)]
        return [line.decode(errors="replace").removeprefix("\ufeff") for line in complete.splitlines()]


class EventParser:
    """With `json_lines`, each line is an event without a name. An event with a name may lack data."""

    def __init__(self, *, json_lines: bool) -> None:
        self._json_lines = json_lines
        self._lines = LineSplitter()
        self._name = ""
        self._data: list[str] = []
        self._size = 0

    @property
    def held_bytes(self) -> int:
        return self._size + self._lines.held_bytes

    def feed(self, chunk: bytes) -> list[ServerEvent]:
        lines = self._lines.feed(chunk)
        if self._json_lines:
            return [ServerEvent("", line) for line in lines if line.strip()]
        events = []
        for line in lines if chunk else [*lines, ""]:
            field, _, value = line.partition(":")
            if field == "data":
                self._data.append(value.removeprefix(" "))
                self._size += len(line)
            elif field == "event":
                self._name = value.strip()
            elif not line and (self._data or self._name):
                events.append(ServerEvent(self._name, "\n".join(self._data)))
                self._name, self._data, self._size = "", [], 0
        return events
