"""How closely a run looks: what it must rule out before it may stop, and how many trials it may spend on that."""

from dataclasses import dataclass, replace
from typing import Literal

from gate.verdict.evidence import Rules
from gate.verdict.odds import Counts, Fall, odds_of_fall

BREAK, DEEP_FALL, SHALLOW_FALL = Fall(0.95, 0.05), Fall(0.9, 0.3), Fall(0.9, 0.5)


@dataclass(frozen=True, slots=True)
class Look:
    """A question is settled once its odds are below the number that is given for it here."""

    falls: tuple[tuple[Fall, float], ...]
    suite: float

    @classmethod
    def named(cls, name: Literal["quick", "close"], cases: int) -> "Look":
        if name == "quick":
            return cls(((BREAK, 0.05),), suite=0.3)
        # Ruling out a loss over a handful of cases takes very many trials, so there it is only followed up.
        return cls(((BREAK, 0.05), (DEEP_FALL, 0.1)), suite=0.1 if cases >= 8 else 2)

    def doubt(self, counts: Counts) -> float:
        """The highest odds among the falls that are not settled, or 0 if all are."""
        return max((odds for fall, settled in self.falls if (odds := odds_of_fall(counts, fall)) >= settled), default=0)


def default_look(cases: int) -> Literal["quick", "close"]:
    return "close" if cases <= 20 else "quick"


def default_max_trials(cases: int) -> int:
    return min(60 * cases, max(600, 12 * cases))


def against_live_baseline(rules: Rules, look: Literal["quick", "close"] | None = None) -> Rules:
    """The rules with a look and a limit on trials. Those that `--repeat` asks for come on top of the default limit."""
    most = default_max_trials(rules.selected) + 2 * (rules.repeat - 1) * rules.selected
    return replace(rules, look=look or default_look(rules.selected), max_trials=rules.max_trials or most)
