"""A request to stop a run early. It may come from a signal handler or from another thread."""

import contextlib
from collections.abc import Callable, Iterator


class Interrupt:
    """Only the first request counts, so that a second Ctrl-C cannot cut the clean-up or the reports short."""

    def __init__(self) -> None:
        self.signal: int | None = None  # the number of the signal that asked, once one has
        self._handlers: list[Callable[[], object]] = []

    @property
    def is_handled(self) -> bool:
        """Whether the run will stop by itself on a request. If not, a command should exit at once."""
        return bool(self._handlers) or self.signal is not None

    def request(self, signal: int) -> None:
        if self.signal is None:
            self.signal = signal
            for handler in list(self._handlers):
                handler()

    def exit_if_requested(self) -> None:
        """For commands only: exit with the code that a shell gives for the signal."""
        if self.signal is not None:
            raise SystemExit(128 + self.signal)

    @contextlib.contextmanager
    def handled(self, handler: Callable[[], object] = lambda: None) -> Iterator[None]:
        """Inside this block a request is only noted, and `handler` is called."""
        self._handlers.append(handler)
        try:
            yield
        finally:
            self._handlers.remove(handler)
