"""The work of a delivery: the trials to send, their batches, the threads that send them, and what was accepted."""

import contextlib
import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import wait
from dataclasses import dataclass
from typing import Generic, TypeVar

from gate.core.errors import CannotTell, InputError
from gate.core.trial import Trial
from gate.integrations.background import in_background
from gate.integrations.langfuse.pacing import ErrorKind, LangfuseError
from gate.integrations.langfuse.receipts import Receipts, RecordKind

T = TypeVar("T")


class DeliveryStatus:
    """Anything without a receipt counts as not accepted, so no failure goes unnoticed."""

    def __init__(self, receipts: Receipts) -> None:
        self.receipts = receipts
        self._lock = threading.Lock()
        self._expected: dict[RecordKind, set[str]] = {kind: set() for kind in RecordKind}
        self._stored: dict[RecordKind, set[str]] = {kind: set() for kind in RecordKind}
        self._unidentified: Counter[RecordKind] = Counter()
        self.sent: Counter[RecordKind] = Counter()  # accepted during this delivery
        self.causes: dict[RecordKind, str] = {}

    def expect(self, kind: RecordKind, keys: Iterable[str]) -> None:
        self._expected[kind].update(keys)

    def mark_already_stored(self, kind: RecordKind, keys: Iterable[str]) -> None:
        """Notes records that the server already had before this delivery."""
        with self._lock:
            self._stored[kind].update(keys)

    def is_pending(self, kind: RecordKind, key: str) -> bool:
        return key not in self._stored[kind]

    def mark_accepted(self, kind: RecordKind, keys: Collection[str], unidentified: int = 0) -> None:
        """Notes accepted records. `unidentified` counts further ones that the server accepted without saying which."""
        self.receipts.accepted(kind, keys)
        with self._lock:
            self._stored[kind].update(keys)
            self._unidentified[kind] += unidentified
            self.sent[kind] += len(keys) + unidentified

    def count(self, kind: RecordKind) -> tuple[int, int]:
        """How many were accepted, and how many were not."""
        with self._lock:
            missing = len(self._expected[kind] - self._stored[kind]) - self._unidentified[kind]
            return len(self._expected[kind]) - missing, missing

    @contextlib.contextmanager
    def recording_errors(self, *kinds: RecordKind) -> Iterator[None]:
        """Catches any error and stores it as the reason why these kinds of record were not sent."""
        try:
            yield
        except Exception as error:
            is_known = isinstance(error, LangfuseError | CannotTell | InputError)
            cause = str(error) if is_known else f"gate itself crashed ({error!r}); please report this as a bug"
            for kind in kinds:
                self.causes.setdefault(kind, cause)

    def run_jobs(self, kind: RecordKind, jobs: Iterator[T], do: Callable[[T], object], workers: int) -> None:
        """Runs the jobs on daemon threads. A thread stops at a fatal error, and leaves the rest to the others."""
        lock = threading.Lock()

        def work() -> None:
            with self.recording_errors(kind):
                while True:
                    with lock:
                        job = next(jobs, None)
                    if job is None:
                        return
                    try:
                        do(job)
                    except LangfuseError as error:
                        self.causes.setdefault(kind, str(error))
                        if error.kind is ErrorKind.FATAL:
                            return

        wait([in_background(work) for _ in range(workers)])


@dataclass(frozen=True, slots=True)
class BatchEntry(Generic[T]):
    key: str
    content: T
    size: int


class TrialQueue:
    """The trials to send. They are read from the journal, so only the batches being sent are in memory."""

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


def batches(
    entries: Iterable[BatchEntry[T] | None], most_bytes: int, linger: float, most_entries: float = math.inf
) -> Iterator[list[BatchEntry[T]]]:
    """Yields a batch when it is full or has waited `linger` seconds. Waiting saves requests in a slow run."""
    batch: list[BatchEntry[T]] = []
    size, due = 0, 0.0
    for entry in entries:
        if batch and (
            size + entry.size > most_bytes or len(batch) >= most_entries if entry else time.monotonic() >= due
        ):
            yield batch
            batch, size = [], 0
        if entry:
            due = due if batch else time.monotonic() + linger
            batch.append(entry)
            size += entry.size
    if batch:
        yield batch
