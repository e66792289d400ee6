"""Works through a list with as many trials under way at once as the run allows."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from gate.runner.trials import TrialRunner

T = TypeVar("T")


async def for_each(runner: TrialRunner, items: Sequence[T], work: Callable[[T], Awaitable[object]]) -> None:
    """Items are begun in order, and none is begun once the run has stopped."""
    queue = iter(items)

    async def worker() -> None:
        for item in queue:
            if not runner.ending.stopped:
                await work(item)

    try:
        async with asyncio.TaskGroup() as workers:
            for _ in range(min(len(items), runner.concurrency)):
                workers.create_task(worker())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
