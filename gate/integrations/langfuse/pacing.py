"""How a call to Langfuse can fail, and the rate limits, retries and deadline of such calls."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Literal, TypeVar, cast

from tenacity import RetryCallState, Retrying, retry_if_exception

from gate.config.langfuse import CloudPlan
from gate.net.retries import Backoff, last_error
from gate.net.statuses import LONGEST_WAIT

T = TypeVar("T")
Bucket = Literal["tracing", "datasets", "other"]

PER_MINUTE: dict[CloudPlan, dict[Bucket, int]] = {
    "hobby": {"tracing": 1_000, "datasets": 100, "other": 30},
    "core": {"tracing": 4_000, "datasets": 200, "other": 100},
    "pro": {"tracing": 20_000, "datasets": 1_000, "other": 1_000},
    "unlimited": {},
}
_WINDOW = 61.0  # the server's minute, and a second for requests that took longer to arrive
_LAST_TRIES = 4
_LAST_TRIES_ON_429 = 8
NO_SUCH_ROUTE = (404, 405, 501)


class ErrorKind(Enum):
    TRANSIENT = auto()  # it was not stored, and another try may succeed
    UNANSWERED = auto()  # it may have been stored
    RATE_LIMITED = auto()
    TOO_LARGE = auto()
    REJECTED = auto()  # this request will never succeed
    FATAL = auto()  # no request of this kind will succeed


_RETRIED = (ErrorKind.TRANSIENT, ErrorKind.UNANSWERED, ErrorKind.RATE_LIMITED)


class LangfuseError(Exception):
    def __init__(
        self,
        kind: ErrorKind,
        message: str,
        status: int | None = None,
        retry_after: float | None = None,
        *,
        no_such_record: bool = False,
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.status = status
        self.retry_after = retry_after
        self.no_such_record = no_such_record

    @property
    def no_such_route(self) -> bool:
        """Whether the server lacks this route: it said so, or its answer had the wrong shape."""
        return self.status in (200, *NO_SUCH_ROUTE)


@dataclass(slots=True)
class _RateLimit:
    starts: deque[float] = field(default_factory=deque)
    paused_until: float = 0.0
    successes: int = 0


class Pacer:
    """Retries a call without limit while trials are played, since nobody waits for it. `close` sets the limits."""

    def __init__(self, plan: CloudPlan) -> None:
        self._plan = plan
        self._rate_limits = {bucket: _RateLimit() for bucket in PER_MINUTE["hobby"]}
        self._lock = threading.Lock()
        self.closed_at: float | None = None  # when the run ended and began to wait for Langfuse
        self.deadline = math.inf
        self.unresolved_error: str | None = None  # the latest error that a retry has not yet cured

    @property
    def has_few_requests(self) -> bool:
        """Whether the plan allows so few requests that a large run's scores only fit into large batches."""
        return self._plan in ("hobby", "core")

    def close(self, seconds: float = math.inf) -> None:
        self.closed_at = time.monotonic()
        self.deadline = self.closed_at + seconds

    def deadline_set_for(self, seconds: float) -> bool:
        """Whether a deadline was set at least `seconds` ago."""
        return self.deadline < math.inf and time.monotonic() - (self.closed_at or 0.0) >= seconds

    def call(self, bucket: Bucket, request: Callable[[], T]) -> T:
        """Makes the request, with retries. Raises an error that no retry can cure, or a FATAL one when it gives up."""
        rate_limit = self._rate_limits[bucket]
        successes, last_tries, cause = rate_limit.successes, 0, ""

        def give_up_or_pause(state: RetryCallState) -> None:
            nonlocal successes, last_tries, cause
            error, wait = cast(LangfuseError, last_error(state)), state.upcoming_sleep
            self.unresolved_error = cause = str(error)
            limited = error.kind is ErrorKind.RATE_LIMITED
            if limited and successes != rate_limit.successes:  # other calls get through, so this one will too
                successes, last_tries = rate_limit.successes, 0
            last_tries += self.closed_at is not None
            if wait > LONGEST_WAIT:
                raise LangfuseError(ErrorKind.FATAL, f"{cause}; it asks us to wait {wait:,.0f} s") from error
            if last_tries >= (_LAST_TRIES_ON_429 if limited else _LAST_TRIES):
                raise LangfuseError(ErrorKind.FATAL, cause) from error
            if limited:  # the other threads wait too
                rate_limit.paused_until = max(rate_limit.paused_until, time.monotonic() + wait)

        def attempt() -> T:
            self._wait_for_slot(bucket)
            return request()

        result = Retrying(
            retry=retry_if_exception(lambda error: isinstance(error, LangfuseError) and error.kind in _RETRIED),
            wait=Backoff(),
            before_sleep=give_up_or_pause,
            sleep=lambda seconds: self._wait(time.monotonic() + seconds, cause),
        )(attempt)
        rate_limit.successes += 1
        if cause:  # it failed before, and has now recovered
            self.unresolved_error = None
        return result

    def _wait_for_slot(self, bucket: Bucket) -> None:
        rate_limit, limit = self._rate_limits[bucket], PER_MINUTE[self._plan].get(bucket)
        self._wait(rate_limit.paused_until, self.unresolved_error or "the time for it ran out")
        if limit:
            with self._lock:
                starts = rate_limit.starts
                start = max(time.monotonic(), starts.popleft() + _WINDOW if len(starts) >= limit else 0.0)
                starts.append(start)
            cause = f"the {self._plan} plan allows {limit:,} such requests a minute; set langfuse.plan if yours differs"
            self._wait(start, cause)

    def _wait(self, until: float, cause: str) -> None:
        """Sleeps until that time. Raises at once if it lies after the deadline."""
        while max(until, now := time.monotonic()) < self.deadline:
            if now >= until:
                return
            time.sleep(min(0.05, until - now))
        raise LangfuseError(ErrorKind.FATAL, cause)
