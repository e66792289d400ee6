"""trials.jsonl: every trial on a line of its own, appended as it ends."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from gate.core import codec
from gate.core.errors import refuse
from gate.core.files import writing
from gate.core.trial import Trial


class Journal:
    """Reads and appends trials. A trial is found by its offset in the file."""

    def __init__(self, folder: Path, *, write: bool = False) -> None:
        self.path = folder / "trials.jsonl"
        if write:
            with writing(self.path):
                self._writer = self.path.open("ab", buffering=0)
        try:
            self._reader = self.path.open("rb")
        except OSError as error:
            remedy = "name a folder that `gate run` wrote"
            raise refuse(f"cannot be read ({error.strerror})", remedy, str(self.path)) from error
        self._writes = write
        self._end = os.fstat(self._reader.fileno()).st_size

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._reader.close()
        if self._writes:
            self._writer.close()

    def __iter__(self) -> Iterator[tuple[int, Trial]]:
        """Every trial with its offset. A half-written last line is skipped, and removed if we are writing."""
        offset = 0
        with self.path.open("rb") as file:
            for number, line in enumerate(file, 1):
                if not line.endswith(b"\n"):
                    if self._writes:
                        self._writer.truncate(offset)
                        self._end = offset
                    return
                if line.strip():
                    yield offset, self._parse(line, number)
                offset += len(line)

    def append(self, trial: Trial) -> int:
        line = memoryview(codec.dump(trial) + b"\n")
        offset, size = self._end, len(line)
        with writing(self.path):
            try:
                while line:
                    line = line[self._writer.write(line) :]
            except OSError:
                self._writer.truncate(offset)
                raise
        self._end += size
        return offset

    def read(self, offset: int) -> Trial:
        self._reader.seek(offset)
        return self._parse(self._reader.readline(), None)

    def _parse(self, line: bytes, number: int | None) -> Trial:
        try:
            return codec.load(Trial, line)
        except ValueError as error:
            raise refuse(
                "holds a line that is not a trial", "run again to replace it", str(self.path), number
            ) from error
