"""How long to wait before a failed request is sent again.

This module does not import tenacity, so that a run which retries nothing does not pay for it.
"""

import time
from dataclasses import dataclass
from typing import TYPE_CHECKING

from gate.core.errors import FaultKind, TrialError

if TYPE_CHECKING:
    from tenacity import RetryCallState

_LONGEST_BACKOFF = 4.0  # seconds
RATE_LIMIT_PATIENCE = 65.0  # seconds; most limits count the requests of a minute


@dataclass(frozen=True, slots=True)
class Backoff:
    """Waits as long as the server asked. If it did not say, waits `first` seconds, then `factor` times longer each try.

    Pass it to tenacity as `wait`. It reads the server's hint from the error's `retry_after`.
    """

    first: float = 0.25
    factor: float = 2
    longest: float = _LONGEST_BACKOFF

    def seconds(self, earlier_failures: int, retry_after: float | None) -> float:
        if retry_after is not None:
            return retry_after
        return min(self.first * self.factor ** min(earlier_failures, 16), self.longest)

    def __call__(self, state: "RetryCallState") -> float:
        return self.seconds(state.attempt_number - 1, getattr(last_error(state), "retry_after", None))


class StillRateLimited(TrialError):
    """A rate limit that gate has waited for in vain."""


class RateLimit:
    """One server's rate limit. It is waited out until the server has refused everything for over a minute."""

    _BACKOFF = Backoff(longest=8.0)

    def __init__(self) -> None:
        self._refusing_since: float | None = None

    def answered(self) -> None:
        self._refusing_since = None

    def refused(self, error: TrialError, earlier_refusals: int) -> float:
        """Note a 429. Gives the seconds to wait before that request is sent again, or raises StillRateLimited."""
        now, retry_after = time.monotonic(), error.retry_after
        self._refusing_since = self._refusing_since or now
        if now - self._refusing_since > RATE_LIMIT_PATIENCE:
            message = f"{error}; waiting for over a minute did not help, so check its rate limit"
            raise StillRateLimited(FaultKind.RATE_LIMITED, message, source=error.fault.source) from error
        backoff = self._BACKOFF.seconds(earlier_refusals, None)
        return max(retry_after, backoff / 8) if retry_after else backoff  # a tiny hint must not cause a flood


def last_error(state: "RetryCallState") -> BaseException | None:
    return state.outcome.exception() if state.outcome else None
