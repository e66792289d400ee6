"""What the caller of a job hands in, besides the request."""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gate.core.interrupt import Interrupt
from gate.core.request import RunRequest
from gate.core.secrets import Redactor
from gate.runner.listener import Listener
from gate.runner.pins import OpenSource
from gate.runner.project import Project, open_project


@dataclass(frozen=True, slots=True)
class Invocation:
    env: Mapping[str, str]
    redactor: Redactor
    interrupt: Interrupt
    open_source: OpenSource
    listeners: Sequence[Listener] = ()

    def open_project(self, request: RunRequest) -> contextlib.AbstractContextManager[Project]:
        return open_project(request, self.env, self.redactor, self.open_source)

    def progress(self, text: str) -> None:
        for listener in self.listeners:
            listener.progress(text)

    def run_until_interrupted(self, play: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Run `play` in an event loop of its own. An interrupt cancels it, and its clean-up is waited for."""

        async def main() -> None:
            playing = asyncio.create_task(play())

            def cancel() -> None:
                with contextlib.suppress(RuntimeError):  # asked from another thread, just as the loop closed
                    playing.get_loop().call_soon_threadsafe(playing.cancel)

            with self.interrupt.handled(cancel), contextlib.suppress(asyncio.CancelledError):
                if self.interrupt.signal:
                    playing.cancel()
                await playing

        with self.interrupt.handled():  # also while the loop starts and closes
            asyncio.run(main())
