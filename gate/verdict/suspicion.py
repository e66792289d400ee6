"""The bet against one suspected case."""

from collections.abc import Iterable
from itertools import count

from gate.verdict.evidence import TrialSummary
from gate.verdict.wealth import wealth


class Suspicion:
    """The suspected aspects split the stake, so they share one chance of error."""

    def __init__(self, aspects: Iterable[str]) -> None:
        self.scores = dict.fromkeys(aspects, (0, 0))  # for each aspect, the pairs that were worse, and better
        self.pairs = 0
        self._peak = 1.0

    def add(self, main: TrialSummary, draft: TrialSummary) -> None:
        self.pairs += 1
        for aspect, (worse, better) in self.scores.items():
            held = main.holds(aspect), draft.holds(aspect)
            self.scores[aspect] = worse + (held == (True, False)), better + (held == (False, True))
        self._peak = max(self._peak, _mean_wealth(list(self.scores.values())))

    def is_proven(self, alpha: float) -> bool:
        return self._peak * alpha >= 1

    def is_clean(self) -> bool:
        """Whether every pair so far was worse."""
        return (self.pairs, 0) in self.scores.values()

    def pairs_to_prove(self, alpha: float) -> int:
        """If from now on they are all worse, in the aspects that lead."""
        leader = max(self.scores.values(), key=lambda score: wealth(*score))

        def after(pairs: int) -> list[tuple[int, int]]:
            return [(score[0] + pairs, score[1]) if score == leader else score for score in self.scores.values()]

        return next(pairs for pairs in count(1) if _mean_wealth(after(pairs)) * alpha >= 1)


def _mean_wealth(scores: list[tuple[int, int]]) -> float:
    return sum(wealth(*score) for score in scores) / len(scores)
