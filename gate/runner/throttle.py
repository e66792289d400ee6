"""Slows a run down after a 429, and speeds it up again as trials succeed."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator

_FIRST_GAP, _LONGEST_GAP = 0.55, 30.0  # seconds between two turns


class Throttle:
    """Halves the number of trials at once on a 429, and adds one back for each window of good ones.

    If a single conversation is too fast for the server, turns are spaced out as well.
    """

    def __init__(self, most: int) -> None:
        self._most = most
        self._limit = float(most)
        self._running = 0
        self._halved = 0.0
        self._not_before = 0.0
        self._gap = 0.0
        self._widened = 0.0
        self._last_turn = 0.0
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

    async def wait_for_turn(self) -> None:
        while (wait := max(self._not_before, self._last_turn + self._gap) - time.time()) > 0:
            await asyncio.sleep(wait)
        self._last_turn = time.time()

    def space_turns(self, started: float) -> bool:
        """A conversation was refused half way. Gives False if turns are already as far apart as they get."""
        if self._gap >= _LONGEST_GAP:
            return False
        if started >= self._widened and (self._gap or self._running == 1):
            self._gap, self._widened = max(_FIRST_GAP, 2 * self._gap), time.time()
        return True

    def refused(self, started: float, wait: float) -> None:
        now = time.time()
        self._not_before = max(self._not_before, now + wait)
        if started >= self._halved:  # a trial that began before the last halving must not halve it again
            self._limit, self._halved = max(1.0, self._limit / 2), now

    def served(self) -> None:
        self._limit = min(self._most, self._limit + 1 / self._limit)
        self._gap = 0.9 * self._gap if self._gap > _FIRST_GAP / 4 else 0.0
