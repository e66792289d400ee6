"""How long to wait before a failed request is sent again.

This module does not import tenacity, so that a run which retries nothing does not pay for it.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tenacity import RetryCallState

_LONGEST_BACKOFF = 4.0  # seconds


@dataclass(frozen=True, slots=True)
class Backoff:
    """Waits as long as the server asked. If it did not say, waits `first` seconds, then `factor` times longer each try.

    Pass it to tenacity as `wait`. It reads the server's hint from the error's `retry_after`.
    """

    first: float = 0.25
    factor: float = 2

    def seconds(self, earlier_failures: int, retry_after: float | None) -> float:
        if retry_after is not None:
            return retry_after
        return min(self.first * self.factor ** min(earlier_failures, 16), _LONGEST_BACKOFF)

    def __call__(self, state: "RetryCallState") -> float:
        return self.seconds(state.attempt_number - 1, getattr(last_error(state), "retry_after", None))


def last_error(state: "RetryCallState") -> BaseException | None:
    return state.outcome.exception() if state.outcome else None
