"""Tracks what is still to be sent and what was accepted, and runs the threads that send it."""

import contextlib
import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import TypeVar

from gate.core.errors import CannotTell, InputError
from gate.integrations.langfuse.client import Refusal, Trouble
from gate.integrations.langfuse.receipts import Kind, Receipts

T = TypeVar("T")


class Ledger:
    """Anything without a receipt counts as not accepted, so no failure goes unnoticed."""

    def __init__(self, receipts: Receipts) -> None:
        self._receipts = receipts
        self._lock = threading.Lock()
        self._pending: dict[Kind, set[str]] = {kind: set() for kind in Kind}
        self._wanted: Counter[Kind] = Counter()
        self._unnamed: Counter[Kind] = Counter()
        self._before: dict[Kind, set[str]] = {}
        self.sent: Counter[Kind] = Counter()  # accepted during this delivery
        self.causes: dict[Kind, str] = {}

    def want(self, kind: Kind, keys: Collection[str]) -> None:
        with self._lock:
            self._wanted[kind] += len(keys)
            self._pending[kind].update(key for key in keys if key not in self._before.get(kind, ()))

    def credit(self, kind: Kind, keys: Iterable[str]) -> None:
        """Notes records that the server already had before this delivery."""
        with self._lock:
            self._before.setdefault(kind, set()).update(keys := set(keys))
            self._pending[kind] -= keys

    def lacks(self, kind: Kind, key: str) -> bool:
        return key in self._pending[kind]

    def accept(self, kind: Kind, keys: Collection[str], unnamed: int = 0) -> None:
        """Notes accepted records. `unidentified` counts further ones that the server accepted without saying which."""
        self._receipts.accepted(kind, keys)
        with self._lock:
            self._pending[kind].difference_update(keys)
            self._unnamed[kind] += unnamed
            self.sent[kind] += len(keys) + unnamed

    def count(self, kind: Kind) -> tuple[int, int]:
        """How many were accepted, and how many were not."""
        with self._lock:
            missing = len(self._pending[kind]) - self._unnamed[kind]
            return self._wanted[kind] - missing, missing

    @contextlib.contextmanager
    def blaming(self, *kinds: Kind) -> Iterator[None]:
        """Catches any error and stores it as the reason why these kinds of record were not sent."""
        try:
            yield
        except Exception as error:
            foreseen = isinstance(error, Refusal | CannotTell | InputError)
            cause = str(error) if foreseen else f"gate itself crashed ({error!r}); please report this as a bug"
            for kind in kinds:
                self.causes.setdefault(kind, cause)

    def work_off(self, kind: Kind, jobs: Iterator[T], do: Callable[[T], object], workers: int) -> None:
        """Runs the jobs on daemon threads. A thread stops at a fatal error, and leaves the rest to the others."""
        lock = threading.Lock()

        def work() -> None:
            with self.blaming(kind):
                while True:
                    with lock:
                        job = next(jobs, None)
                    if job is None:
                        return
                    try:
                        do(job)
                    except Refusal as refusal:
                        self.causes.setdefault(kind, str(refusal))
                        if refusal.trouble is Trouble.BARRED:
                            return

        for thread in [in_background(work) for _ in range(workers)]:
            thread.join()


def in_background(job: Callable[[], object]) -> threading.Thread:
    """Starts a daemon thread, so that a request that hangs cannot keep the process alive."""
    thread = threading.Thread(target=job, daemon=True)
    thread.start()
    return thread
