"""Measures gate's own CPU use and lag in a load test, so that its delays are not blamed on the agent."""

import asyncio
import contextlib
import resource
import time
from array import array

from gate.core.errors import refuse
from gate.core.load import Overhead
from gate.load.samples import spread

_TICK = 0.02
_SHORTEST = 0.25  # seconds; CPU use over a shorter test is not reliable
_SATURATED = 0.85
_LEAST_LAG_MS = 10.0
_LAG_SHARE = 0.1  # of the median latency
_FILES_A_USER, _SPARE_FILES = 4, 128


class OverheadMonitor:
    def __init__(self) -> None:
        self._lags = array("d")
        self._began = time.perf_counter()
        self._cpu = time.process_time()
        self._ticking = asyncio.create_task(self._tick())

    async def _tick(self) -> None:
        while True:
            due = time.perf_counter() + _TICK
            await asyncio.sleep(_TICK)
            self._lags.append(max(0.0, time.perf_counter() - due) * 1000)

    def stop(self) -> tuple[float, float]:
        """The share of a core that we used, and the p95 of our lag."""
        self._ticking.cancel()
        seconds = time.perf_counter() - self._began
        return round((time.process_time() - self._cpu) / seconds, 2), spread(self._lags).p95 or 0.0


def overhead(cpu: float, lag_ms: float, seconds: float, p50: float | None) -> Overhead:
    lagged = p50 is not None and lag_ms > max(_LEAST_LAG_MS, _LAG_SHARE * p50)
    return Overhead(cpu, lag_ms, p50 is not None and (lagged or (cpu >= _SATURATED and seconds >= _SHORTEST)))


def allow_files(users: int) -> None:
    """Raise our limit on open files. Running out would look like an agent that cannot be reached."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _FILES_A_USER * users + _SPARE_FILES
    if soft == resource.RLIM_INFINITY or soft >= wanted:
        return
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted if hard < 0 else min(wanted, hard), hard))
    if (most := resource.getrlimit(resource.RLIMIT_NOFILE)[0]) < users + _SPARE_FILES // 2:
        cause = f"{users:,} users need more than the {most:,} open files that this process may have"
        raise refuse(cause, "raise `ulimit -n`, or set fewer users")
