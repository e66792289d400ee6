"""The queue of trials to send. They are read from the journal, so only the batches being sent are in memory."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

from gate.core.trial import Trial

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class BatchEntry(Generic[T]):
    key: str
    content: T
    size: int


class TrialQueue:
    def __init__(self, read: Callable[[], Iterator[Trial]]) -> None:
        self._read = read
        self.length = 0  # how many trials the journal holds
        self.complete = threading.Event()

    def follow(self) -> Iterator[Trial | None]:
        """Yields every trial as it is written. While there is no new one, it yields None ten times a second."""
        trials = self._read()
        given = 0
        while True:
            complete = self.complete.is_set()
            if given < self.length:
                given += 1
                yield next(trials)
            elif complete:
                return
            elif not self.complete.wait(0.1):
                yield None


def batches(entries: Iterable[BatchEntry[T] | None], most_bytes: int, linger: float) -> Iterator[list[BatchEntry[T]]]:
    """Yields a batch when it is full or has waited `linger` seconds. Waiting saves requests in a slow run."""
    batch: list[BatchEntry[T]] = []
    size, due = 0, 0.0
    for entry in entries:
        if batch and (size + entry.size > most_bytes if entry else time.monotonic() >= due):
            yield batch
            batch, size = [], 0
        if entry:
            due = due if batch else time.monotonic() + linger
            batch.append(entry)
            size += entry.size
    if batch:
        yield batch
