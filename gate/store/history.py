"""Main's history on disk. Each config and target has a folder of its own, which holds:

    outcomes.jsonl      a header, then a line for each case, which ends in its checksum
    recordings/         a file for each recorded trial, named by a hash of its content

Readers take no lock, since every file is replaced in one step. Writers lock the folder, and then read it again.
In every later format too, the first line of outcomes.jsonl must give `format`, so that this version leaves it alone.
"""

import contextlib
import hashlib
import itertools
import json
import os
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from gate.core import codec
from gate.core.errors import CannotTell
from gate.core.files import shown_path, write_atomically
from gate.core.trial import Trial
from gate.store.history_entry import CaseHistory
from gate.store.runs import make_ignored, take_lock

FORMAT = 1
_OUTCOMES, _RECORDINGS = "outcomes.jsonl", "recordings"
_CASE_ID = re.compile(rb'\{"id":("(?:[^"\\]|\\.)*+"),')
_CHECKSUM = b',"crc32":'
_RECORDING_NAME = r"[0-9a-f]{24}\.json"
_NAMED_RECORDING = re.compile(rf'"file":"({_RECORDING_NAME})"'.encode())
_LOCK_TRIES = 110  # about a minute


class HistoryUnusable(CannotTell):
    """The history cannot be read, or cannot be written. A run goes on without it."""


@dataclass(slots=True)
class Outcomes:
    """The content of outcomes.jsonl. A case's line is parsed only when it is asked for."""

    lines: dict[str, bytes] = field(default_factory=dict)  # by case id
    damaged: bool = False  # some or all of it was lost

    def get(self, case_id: str) -> CaseHistory | None:
        try:
            return codec.load(CaseHistory, self.lines[case_id]) if case_id in self.lines else None
        except ValueError:
            self.damaged = True
            del self.lines[case_id]
            return None

    def put(self, entry: CaseHistory) -> None:
        self.lines[entry.id] = _with_checksum(codec.dump_without_defaults(entry).removesuffix(b"}"))


class HistoryFolder:
    def __init__(self, directory: Path, name: str, target: str | None) -> None:
        """`directory` is `history.dir`, and `name` tells the config from others that share it."""
        self.directory = directory
        self.path = directory / f"history-{codec.digest([name, target])}"

    @property
    def shown(self) -> str:
        return shown_path(self.directory)

    def read(self) -> Outcomes:
        """Raises HistoryUnusable if the file cannot be opened, or has a newer format."""
        try:
            with open(self.path / _OUTCOMES, "rb") as file:
                return self._parse(file)
        except (FileNotFoundError, NotADirectoryError):
            return Outcomes()
        except OSError as error:
            raise HistoryUnusable(f"main's history in {self.shown} cannot be read ({error.strerror})") from error

    def written_at(self) -> int | None:
        """When the outcomes were last replaced, in nanoseconds."""
        with contextlib.suppress(OSError):
            return (self.path / _OUTCOMES).stat().st_mtime_ns
        return None

    def _parse(self, lines: Iterator[bytes]) -> Outcomes:
        """Every line that is whole is kept, even under a damaged header."""
        first = next(lines, b"")
        try:
            header = json.loads(first)
            is_newer = header["format"] > FORMAT
        except (ValueError, TypeError, KeyError, RecursionError):
            header, is_newer = {}, False
        if is_newer:
            raise HistoryUnusable(
                f"main's history in {self.shown} has format {header['format']}, and this gate reads up to {FORMAT};"
                " upgrade gate"
            )
        outcomes = Outcomes()
        for line in itertools.chain([first], lines):
            whole = _with_checksum(line.rpartition(_CHECKSUM)[0])
            if (found := _CASE_ID.match(line)) and line.rstrip() == whole.rstrip():
                with contextlib.suppress(ValueError):
                    outcomes.lines[json.loads(found[1])] = whole
        outcomes.damaged = len(outcomes.lines) != header.get("cases")
        return outcomes

    def read_recording(self, name: str) -> Trial | None:
        """None if it is damaged or gone. Another run may have dropped it since the outcomes were read."""
        if re.fullmatch(_RECORDING_NAME, name):
            with contextlib.suppress(OSError, ValueError):
                data = (self.path / _RECORDINGS / name).read_bytes()
                return codec.load(Trial, data) if _name_of(data) == name else None
        return None

    @contextlib.contextmanager
    def changing(self) -> Iterator[Outcomes]:
        """Give the latest outcomes, and store them afterwards. Other writers wait. Raises HistoryUnusable."""
        try:
            for folder in (self.directory, self.path):
                make_ignored(folder)
            descriptor = os.open(self.path, os.O_RDONLY)
            try:
                if not take_lock(descriptor, _LOCK_TRIES):
                    raise HistoryUnusable(f"another run has kept main's history in {self.shown} locked for a minute")
                yield (outcomes := self.read())
                header = json.dumps({"format": FORMAT, "cases": len(outcomes.lines)}) + "\n"
                write_atomically(self.path / _OUTCOMES, [header, *outcomes.lines.values()])
                self._remove_leftovers(outcomes)
            finally:
                os.close(descriptor)
        except HistoryUnusable:
            raise
        except (OSError, CannotTell) as error:
            cause = getattr(error.__cause__ or error, "strerror", None) or error
            raise HistoryUnusable(f"main's history in {self.shown} cannot be written ({cause})") from error

    def write_recording(self, trial: Trial) -> str:
        """Call this within `changing`. Gives the file's name."""
        data = codec.dump(trial) + b"\n"
        (self.path / _RECORDINGS).mkdir(exist_ok=True)
        write_atomically(self.path / _RECORDINGS / (name := _name_of(data)), data)
        return name

    def _remove_leftovers(self, outcomes: Outcomes) -> None:
        """Remove the recordings that were dropped, and the files that a killed writer left half written."""
        used = {name.decode() for line in outcomes.lines.values() for name in _NAMED_RECORDING.findall(line)}
        for folder in (self.path, self.path / _RECORDINGS):
            with contextlib.suppress(OSError):
                for name in set(os.listdir(folder)) - used:
                    if re.fullmatch(rf"{_RECORDING_NAME}|\..*\.tmp", name):
                        (folder / name).unlink()


def _with_checksum(unclosed: bytes) -> bytes:
    """Finish a case's line, given all of it but the last brace."""
    return b"%b%b%d}\n" % (unclosed, _CHECKSUM, zlib.crc32(unclosed))


def _name_of(recording: bytes) -> str:
    return f"{hashlib.sha256(recording).hexdigest()[:24]}.json"
