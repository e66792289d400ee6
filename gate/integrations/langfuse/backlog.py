"""The trials that are still to be sent. They wait in the journal, and only the batches under way are in memory."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

from gate.core.trial import Trial

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Parcel(Generic[T]):
    key: str
    content: T
    size: int


class Backlog:
    def __init__(self, read: Callable[[], Iterator[Trial]]) -> None:
        self._read = read
        self.length = 0  # of the journal, in whole trials
        self.complete = threading.Event()

    def follow(self) -> Iterator[Trial | None]:
        """Every trial, as it is written. Gives None now and then while there is no new one."""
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


def batches(parcels: Iterable[Parcel[T] | None], most_bytes: int, linger: float) -> Iterator[list[Parcel[T]]]:
    """A batch goes when it is full or has waited `linger` seconds, which keeps a slow run within the rate limits."""
    batch: list[Parcel[T]] = []
    size, due = 0, 0.0
    for parcel in parcels:
        if batch and (size + parcel.size > most_bytes if parcel else time.monotonic() >= due):
            yield batch
            batch, size = [], 0
        if parcel:
            due = due if batch else time.monotonic() + linger
            batch.append(parcel)
            size += parcel.size
    if batch:
        yield batch
