"""Tells when an agent or a model is down, so that a run or a load test stops and does not wait for every case."""

import math
import time
from collections.abc import Collection
from dataclasses import dataclass

from gate.core.errors import Fault, FaultKind

_NO_ANSWER = frozenset({FaultKind.UNREACHABLE, FaultKind.REJECTED, FaultKind.TIMEOUT})


@dataclass(frozen=True, slots=True)
class OutageRule:
    """A server is down after so many faults of these kinds in a row, or after so many seconds of nothing else."""

    kinds: frozenset[FaultKind]
    faults: int
    faults_once_answered: int  # quick errors overtake slow answers, so a server that has answered is given longer
    seconds: float = math.inf


IN_A_RUN = OutageRule(_NO_ANSWER | {FaultKind.UNAVAILABLE, FaultKind.RATE_LIMITED}, 8, 24)
UNDER_LOAD = OutageRule(_NO_ANSWER, 100, 100, 30)  # a 429 or a 503 is what a load test is there to count


class OutageDetector:
    """Follows one server."""

    def __init__(self, rule: OutageRule = IN_A_RUN) -> None:
        self._rule = rule
        self._has_answered = False
        self._in_a_row = 0
        self._since = 0.0
        self._awaited: set[int] | None = None

    def answered(self) -> None:
        self._has_answered, self._in_a_row, self._awaited = True, 0, None

    def is_down(self, fault: Fault, under_way: Collection[int] = ()) -> bool:
        """Count a fault. The conversations `under_way` when the rule is first met get their chance to be answered."""
        rule = self._rule
        if fault.kind is FaultKind.QUOTA:
            return True
        if fault.kind not in rule.kinds and not (fault.kind is FaultKind.CRASHED and fault.source != "agent"):
            return False
        self._since = self._since if self._in_a_row else time.monotonic()
        self._in_a_row += 1
        if fault.kind is FaultKind.RATE_LIMITED and self._in_a_row > 1:  # it has already been waited for
            return True
        patient = self._has_answered and fault.kind is not FaultKind.UNREACHABLE
        enough = rule.faults_once_answered if patient else rule.faults
        if self._in_a_row < enough and time.monotonic() - self._since < rule.seconds:
            return False
        self._awaited = set(under_way) if self._awaited is None else self._awaited
        return self._awaited.isdisjoint(under_way)
