"""The output of the processes that gate starts for one side. It is masked, and only its end is kept."""

import asyncio
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from gate.core.errors import FaultKind, TrialError
from gate.core.files import write_atomically, writing
from gate.core.secrets import Redactor
from gate.core.text import CUT, clip, one_line, visible

MAX_LOG_BYTES = 1_000_000
_LEFT_OUT = f"{CUT} earlier output is left out\n".encode()
_LONGEST_SECRET = 16_000  # bytes
_END_BYTES = 8000
_END_LINES = 30
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# The faults that an agent's own output may explain.
_BREAKDOWNS = (FaultKind.CRASHED, FaultKind.BAD_REPLY, FaultKind.TIMEOUT, FaultKind.UNAVAILABLE, FaultKind.UNREACHABLE)


class ProcessLog:
    """The output of one process. It is masked when it is read, since a secret may arrive in several pieces."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._output = bytearray()
        self.size = 0  # of all that was written, including what has been dropped

    def write(self, output: bytes) -> None:
        self._output += output
        self._grew_by(len(output))

    def insert_line(self, line: bytes) -> None:
        """Adds a line from the process's other stream. It goes before an unfinished line, which may hold a secret."""
        at = self._output.rfind(b"\n") + 1
        self._output[at:at] = line if line.endswith(b"\n") else line + b"\n"
        self._grew_by(len(line))

    def _grew_by(self, size: int) -> None:
        self.size += size
        del self._output[:-MAX_LOG_BYTES]

    def text(self, most_bytes: int = MAX_LOG_BYTES) -> str:
        """About the last `most_bytes` of the output."""
        kept = self._output[-most_bytes - _LONGEST_SECRET :]
        # The mark at the end lets the redactor find a secret of which only the start has been written.
        text = self._redactor.reason(_COLOUR.sub("", kept.decode(errors="replace")) + CUT).removesuffix(CUT)
        if len(kept) < self.size:  # the cut may have left the end of a secret, which the redactor cannot recognise
            rest = text.encode()
            text = (_LEFT_OUT + rest[min(_LONGEST_SECRET, len(rest) * 2 // 3) :]).decode(errors="ignore")
        return visible(text)

    def last_lines(self) -> list[str]:
        return [line for line in self.text(_END_BYTES).split("\n") if line.strip()][-_END_LINES:]

    def last_words(self) -> str:
        """The last few lines, as a clause to append to a message. Empty if there are none."""
        lines = [one_line(line, 300) for line in self.last_lines()[-4:]]
        return f"; it last wrote: {' | '.join(lines)}" if lines else ""


class AgentLog:
    """One side's log. Each process has a section of its own, so that their lines are never mixed."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._sections = bytearray()  # of the processes that have ended
        self._used = False
        self.running: list[ProcessLog] = []
        self.explains_errors = True  # False in a load test, which must not pause after an error

    def begin(self) -> ProcessLog:
        self._used = True
        self.running.append(log := ProcessLog(self._redactor))
        return log

    def end(self, log: ProcessLog, title: str) -> None:
        if log not in self.running:  # the process was stopped twice
            return
        self.running.remove(log)
        if log.size:
            self._sections += f"--- {title} ---\n{log.text().rstrip()}\n".encode()
            del self._sections[: -2 * MAX_LOG_BYTES]

    def note(self, text: str) -> None:
        """Adds a line of gate's own, once, ahead of the processes that are still running."""
        if self._used and (line := f"--- {text} ---\n".encode()) not in self._sections:
            self._sections += line

    async def explain(self, error: TrialError, logs: Iterable[ProcessLog], wait: float) -> None:
        """Gives a crash the end of these logs. `wait` is the time that a traceback may need to arrive."""
        logs = list(logs)
        if self.explains_errors and logs and error.fault.source == "agent" and error.fault.kind in _BREAKDOWNS:
            await asyncio.sleep(wait)
            lines = [clip(line, 300) for log in logs for line in log.last_lines()]
            error.fault = replace(error.fault, log="\n".join(lines))

    def save(self, path: Path) -> None:
        """Appends to the file what has not been saved yet. A side for which gate started no process gets no file."""
        if self._used:
            append_to_log(path, bytes(self._sections))
            self._sections.clear()


def append_to_log(path: Path, masked: bytes) -> None:
    with writing(path):
        whole = (path.read_bytes() if path.exists() else b"") + masked
    if len(whole) > MAX_LOG_BYTES:
        whole = _LEFT_OUT + whole[len(_LEFT_OUT) - MAX_LOG_BYTES :].decode(errors="ignore").encode()
    write_atomically(path, whole)
