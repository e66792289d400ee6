"""Counts the attempts that broke and were started afresh, since a later success hides them from the verdict."""

from collections import Counter
from dataclasses import dataclass, field

from gate.core.errors import FaultKind
from gate.core.text import count, one_line
from gate.core.trial import Side, Trial

# gate's own pace can cause a 429, and the others say that something cannot be measured.
_NOT_BREAKAGE = (FaultKind.RATE_LIMITED, FaultKind.NOT_SHOWN, FaultKind.NO_MOCK, FaultKind.CHECK, FaultKind.HOOK)


@dataclass(slots=True)
class FreshStarts:
    _attempts: Counter[Side] = field(default_factory=Counter)
    _broken: Counter[Side] = field(default_factory=Counter)
    _unsettled: dict[tuple[str, int], str] = field(default_factory=dict)  # the draft's broken trials, with the cause
    _hidden_cause: str = ""  # of a broken attempt of the draft whose trial then ended without an error

    def add(self, trial: Trial) -> None:
        self._attempts[trial.side] += 1
        fault, key = trial.error, (trial.case_id, trial.index)
        if fault is None:
            if trial.side is Side.DRAFT:
                self._hidden_cause = self._unsettled.pop(key, self._hidden_cause)
        elif fault.source == "agent" and fault.kind not in _NOT_BREAKAGE and not fault.routine:
            self._broken[trial.side] += 1
            if trial.side is Side.DRAFT:
                self._unsettled[key] = one_line(fault.message)

    def warnings(self) -> list[str]:
        """One warning, if fresh starts hid a fault of the draft, and the baseline broke in a smaller share."""
        ours, theirs = (self._broken[side] / (self._attempts[side] or 1) for side in Side)
        if not self._hidden_cause or ours <= theirs:
            return []
        draft = f"{count(self._broken[Side.DRAFT], 'attempt')} of {self._attempts[Side.DRAFT]:,}"
        played = self._attempts[Side.BASELINE]
        baseline = f"{self._broken[Side.BASELINE]:,} of {played:,}" if played else "0, as it was not played"
        return [f"the draft broke in {draft} and had to start afresh (the baseline: {baseline}): {self._hidden_cause}"]
