"""How hard to press the other side: fewer trials at once after a 429, and none once it is down."""

import asyncio
import contextlib
import time
from collections import Counter
from collections.abc import AsyncIterator

from gate.core.errors import Fault, FaultKind

_OUTAGES = (FaultKind.UNREACHABLE, FaultKind.UNAVAILABLE, FaultKind.TIMEOUT, FaultKind.RATE_LIMITED, FaultKind.REJECTED)


class Throttle:
    """Halves the number of trials at once on a 429, and adds one back for each window of good ones."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._limit = float(most)
        self._running = 0
        self._halved = 0.0
        self._not_before = 0.0
        self._changed = asyncio.Condition()

    @property
    def limit(self) -> int:
        return int(self._limit)

    @contextlib.asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        async with self._changed:
            await self._changed.wait_for(lambda: self._running < self.limit)
            self._running += 1
        try:
            while (wait := self._not_before - time.time()) > 0:
                await asyncio.sleep(wait)
            yield
        finally:
            self._running -= 1
            async with self._changed:
                self._changed.notify(self.limit - self._running)

    def refused(self, started: float, wait: float) -> None:
        now = time.time()
        self._not_before = max(self._not_before, now + wait)
        if started >= self._halved:  # trials already under way when we halved say nothing new
            self._limit, self._halved = max(1.0, self._limit / 2), now

    def served(self) -> None:
        self._limit = min(self._most, self._limit + 1 / self._limit)


class OutageDetector:
    """Tells when a party is down, from trials in a row that ended in an outage after all their fresh starts."""

    def __init__(self) -> None:
        self._in_a_row: Counter[str] = Counter()
        self._has_answered: set[str] = set()

    def answered(self, party: str) -> None:
        self._in_a_row[party] = 0
        self._has_answered.add(party)

    def is_down(self, party: str, fault: Fault) -> bool:
        if fault.kind is FaultKind.QUOTA:
            return True
        if fault.kind not in _OUTAGES and not (fault.kind is FaultKind.CRASHED and fault.source != "agent"):
            return False
        self._in_a_row[party] += 1
        # Quick errors overtake slow answers, so a party that has answered gets more rope.
        hopeless = party not in self._has_answered or fault.kind is FaultKind.UNREACHABLE
        return self._in_a_row[party] >= (8 if hopeless else 24)
