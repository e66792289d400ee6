"""What one check looks at."""

from collections.abc import Callable
from dataclasses import dataclass

from gate.core.case import Check
from gate.core.transcript import Reply, Transcript
from gate.core.trial import CheckResult, Outcome


@dataclass(slots=True)
class Scope:
    """One turn, or the whole conversation where `turn` is None. The checks of a turn share one, in their order."""

    transcript: Transcript
    turn: int | None = None
    ordered: bool = False
    cursor: int = 0  # where ordered event checks go on from

    @property
    def replies(self) -> list[Reply]:
        return self.transcript.replies(self.turn)

    @property
    def text(self) -> str:
        return "\n".join(reply.text for reply in self.replies)


CheckFunction = Callable[[Check, Scope], CheckResult]
"""Gives kind, outcome and wording. The scorer adds the turn, the key and the line."""


@dataclass(frozen=True, slots=True)
class CheckKind:
    run: CheckFunction
    needs: str | None = None  # "tools", "intent" or "events": what the agent must show


def result(check: Check, failure: str | None, expected: str, actual: str, *, diff: bool = False) -> CheckResult:
    """A check that held where `failure` is None. One that held does not repeat the transcript."""
    if failure is None:
        return CheckResult(check.kind, Outcome.PASSED, expected=expected)
    return CheckResult(check.kind, Outcome.FAILED, failure, expected, actual, diff=diff, wanted=check.value)
