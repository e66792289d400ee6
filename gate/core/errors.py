"""The exit codes, and the errors for bad input, for a run that cannot measure, and for a single trial."""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import IntEnum, StrEnum
from typing import Literal

Role = Literal["agent", "simulator", "judge"]


class ExitCode(IntEnum):
    PASS = 0
    BLOCK = 1
    BAD_INPUT = 2
    CANNOT_TELL = 3


def with_remedy(cause: str, remedy: str) -> str:
    """An error's message: what went wrong, then what to do about it, if that is known."""
    return f"{cause}; {remedy}" if remedy else cause


@dataclass(frozen=True, slots=True)
class Problem:
    """One thing wrong with the input: where it is, its cause and its remedy."""

    cause: str
    remedy: str = ""
    file: str | None = None
    line: int | None = None
    column: int | None = None
    variable: str = ""  # set where the only fault is that this variable is not set

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line, self.column) if part)
        text = with_remedy(self.cause, self.remedy)
        return f"{place}: {text}" if place else text


class InputError(Exception):
    """Bad config, case file or usage: exit 2, and nothing is played."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = tuple(dict.fromkeys(problems))

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))

    def at(self, file: str, line: int | None) -> "InputError":
        """The same error, with this place for each problem that has none."""
        return InputError(*(it if it.file else replace(it, file=file, line=line) for it in self.problems))


def refuse(cause: str, remedy: str = "", file: str | None = None, line: int | None = None) -> InputError:
    """Builds an InputError with one problem, for the caller to raise."""
    return InputError(Problem(cause, remedy, file, line))


def raise_any(problems: Iterable[Problem]) -> None:
    if found := tuple(problems):
        raise InputError(*found)


@contextlib.contextmanager
def prefixing(place: str) -> Iterator[None]:
    """Keeps only the first problem of an InputError, and starts its cause with `place`."""
    try:
        yield
    except InputError as error:
        raise refuse(place + error.problems[0].cause, error.problems[0].remedy) from error


class CannotTell(Exception):
    """The run cannot measure anything, though the input is fine: exit 3. The message includes the remedy."""


class FaultKind(StrEnum):
    UNREACHABLE = "unreachable"  # no connection was made
    UNAVAILABLE = "unavailable"  # 502 to 504, or the connection was lost
    TIMEOUT = "timeout"
    RATE_LIMITED = "rate_limited"
    QUOTA = "quota"  # a 429 that waiting will not cure
    REJECTED = "rejected"  # any other 3xx or 4xx
    BAD_REPLY = "bad_reply"
    CRASHED = "crashed"  # raised, exited or answered 500
    MAX_MESSAGES = "max_messages"
    MAX_COST = "max_cost"
    MAX_RUN_COST = "max_run_cost"
    NOT_SHOWN = "not_shown"  # a check needs something that the agent did not show
    NO_MOCK = "no_mock"
    CHECK = "check"  # a check could not be evaluated
    HOOK = "hook"  # `before_trial` or `after_trial` failed


@dataclass(frozen=True, slots=True)
class Fault:
    """Why a trial ended in error. `source` says whose call went wrong."""

    kind: FaultKind
    message: str
    source: Role = "agent"
    log: str = ""  # the last lines that the agent's process wrote, if gate started it
    routine: bool = False  # a working agent causes this too, so starting afresh after it deserves no warning

    @property
    def is_agent_failure(self) -> bool:
        """Whether this is the agent's own fault. It is a regression if it recurs while the baseline completes."""
        return self.source == "agent" and self.kind in (FaultKind.CRASHED, FaultKind.MAX_MESSAGES)


class TrialError(Exception):
    """Ends one trial with the outcome `error`."""

    def __init__(
        self, kind: FaultKind, message: str, *, source: Role = "agent", retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.fault = Fault(kind, message, source)
        self.retry_after = retry_after
