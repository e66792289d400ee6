"""SIGINT and SIGTERM end the playing, and never the clean-up or the writing of reports."""

import asyncio
import contextlib
import signal
from collections.abc import Callable, Coroutine, Iterator
from typing import Any

from gate.runner.conclusion import Ending


@contextlib.contextmanager
def signals_held(ending: Ending, on_first: Callable[[], object] = lambda: None) -> Iterator[None]:
    """A signal is noted in `ending` instead of ending the process. After one, all later ones are ignored."""

    def note(number: int, _: object) -> None:
        if ending.signal is None:
            ending.signal = number
            on_first()

    handlers = {number: signal.signal(number, note) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, signal.SIG_IGN if ending.signal else handler)


def run_until_signal(play: Callable[[], Coroutine[Any, Any, None]], ending: Ending) -> None:
    async def main() -> None:
        playing = asyncio.create_task(play())
        soon = playing.get_loop().call_soon_threadsafe
        with signals_held(ending, lambda: soon(playing.cancel)), contextlib.suppress(asyncio.CancelledError):
            if ending.signal:
                playing.cancel()
            await playing

    with signals_held(ending):  # also while the loop starts and closes
        asyncio.run(main())
