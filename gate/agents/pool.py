"""Lends out things that are slow to start and that serve one conversation at a time, such as processes."""

import asyncio
import math
import os
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

from gate.llm.meter import Meter

T = TypeVar("T")

# Eight processes that import a framework at once each take eight times as long, and run into their timeout.
_MOST_STARTING = max(2, os.cpu_count() or 1)


class Pool(Generic[T]):
    def __init__(self, start: Callable[[], Awaitable[T]], limit: float = math.inf) -> None:
        self._start = start
        self.limit = limit
        self.idle: list[T] = []
        self.size = 0  # of those that are idle, lent or starting
        self._starting = 0
        self._changed = asyncio.Event()

    async def take(self, meter: Meter | None = None) -> T:
        """An idle one, or else a new one. The wait for either does not count towards the timeout of `meter`."""
        while not (self.idle or (self.size < self.limit and self._starting < _MOST_STARTING)):
            self._changed.clear()
            await (meter.off_the_clock(self._changed.wait()) if meter else self._changed.wait())
        if self.idle:
            return self.idle.pop()
        self.size += 1
        self._starting += 1
        try:
            return await self._start()
        except BaseException:
            self.size -= 1
            raise
        finally:
            self._starting -= 1
            self._changed.set()

    def give_back(self, member: T) -> None:
        self.idle.append(member)
        self._changed.set()

    def note_stopped(self) -> None:
        """One that was lent will not come back."""
        self.size -= 1
        self._changed.set()
