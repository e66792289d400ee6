"""Plays fewer trials at once after a 429, and more again as they succeed."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator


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
        if started >= self._halved:  # a trial that began before the last halving must not halve it again
            self._limit, self._halved = max(1.0, self._limit / 2), now

    def served(self) -> None:
        self._limit = min(self._most, self._limit + 1 / self._limit)
