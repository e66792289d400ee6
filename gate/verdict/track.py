"""One case's trials, in the order in which the tests asked for them.

The tests are generators. One that needs a trial which is not stored yet yields an order for it, and goes on once it is
there. So running them again over a resumed run, or over merged shards, takes the same steps to the same result.
"""

from collections import Counter
from collections.abc import Generator, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from gate.core.trial import Outcome, Purpose, Side
from gate.verdict.evidence import CASE, COMPLETES, Evidence, SelectedCase, TrialSummary
from gate.verdict.odds import Counts
from gate.verdict.suspicion import Suspicion

MAX_ERRORS_IN_A_ROW = 3


class PlannedTrial(NamedTuple):
    case_id: str
    side: Side
    number: int  # the trial's index
    purpose: Purpose = Purpose.CONFIRM


class Pair(NamedTuple):
    """Two live trials that were ordered before either was played."""

    main: TrialSummary
    draft: TrialSummary


class Loss(NamedTuple):
    """What the draft lost to main in a pair that has both results. A gain is below 0."""

    passes: int
    score: float

    @classmethod
    def of(cls, main: TrialSummary, draft: TrialSummary) -> "Loss":
        passes = (main.outcome is Outcome.PASSED) - (draft.outcome is Outcome.PASSED)
        return cls(passes, round(main.effective_score - draft.effective_score, 9))


Order: TypeAlias = list[PlannedTrial]  # one trial, or the halves of a pair
Steps: TypeAlias = Generator[list[Order], None, None]  # of one case
# Each stage has steps for some cases, by id, which run side by side. The reply is whether they all got their trials.
Stages: TypeAlias = Generator[dict[str, Steps], bool, None]


@dataclass(slots=True)
class Outcomes:
    """How often each aspect has held on one side. `TrialSummary.holds` says what an aspect is."""

    results: int = 0
    failures: Counter[str] = field(default_factory=Counter)

    def add(self, trials: Iterable[TrialSummary]) -> None:
        for trial in trials:
            if trial.outcome is Outcome.ERROR:
                self.failures[COMPLETES] += trial.broke
                continue
            self.results += 1
            self.failures[CASE] += trial.outcome is Outcome.FAILED
            for key in dict.fromkeys(trial.failed):
                self.failures[key] += 1

    def of(self, aspect: str) -> tuple[int, int]:
        """The trials in which it held, and those in which it did not."""
        failures = self.failures[aspect]
        return self.results - (aspect != COMPLETES) * failures, failures


class Track:
    """`draft` and `main` hold the live trials that the tests have taken from the stored `evidence` so far."""

    def __init__(self, case: SelectedCase, evidence: Evidence) -> None:
        self.case, self.evidence, self.history = case, evidence, case.history
        self.draft: list[TrialSummary] = []
        self.main: list[TrialSummary] = []
        self.pairs: list[Pair] = []
        self.losses: list[Loss] = []
        self.on_draft, self.on_main = Outcomes(), Outcomes()
        self.on_main.add(self.history)
        self.suspicion: Suspicion | None = None  # it sees only later pairs, since earlier ones may have led to it
        self.main_now_fails = False  # it fails every live trial, although its history mostly passes
        self.looked_worse = self.regressed = self.fixed = False
        self.undecided = False  # errors kept it from being compared with main
        self.cut_short = False  # its own test did not get all the trials that it asked for
        self.fails_as_new: bool | None = False  # None while its failures lead, and that is not settled
        self.failed_before_edit = False  # it fails, and so does its old version on main

    def counts(self, aspect: str = CASE) -> Counts:
        return Counts(*self.on_main.of(aspect), *self.on_draft.of(aspect))

    def forget_history(self) -> None:
        self.history, self.on_main = (), Outcomes()
        self.on_main.add(self.main)

    def is_stuck(self, aspect: str = CASE) -> bool:
        """Whether errors have hidden the aspect in each of the last trials of a side."""
        return any(
            len(trials) >= MAX_ERRORS_IN_A_ROW
            and all(trial.holds(aspect) is None for trial in trials[-MAX_ERRORS_IN_A_ROW:])
            for trials in (self.draft, self.main)
        )

    def play(self, side: Side, number: int = 1, purpose: Purpose = Purpose.CONFIRM) -> Steps:
        """That many more trials of one side."""
        yield from self._play((side,), number, purpose)

    def play_pairs(self, number: int = 1, purpose: Purpose = Purpose.CONFIRM) -> Steps:
        yield from self._play((Side.BASELINE, Side.DRAFT), number, purpose)

    def _play(self, sides: tuple[Side, ...], number: int, purpose: Purpose) -> Steps:
        orders = [self._missing(sides, ahead, purpose) for ahead in range(number)]
        try:
            if any(orders):
                yield list(filter(None, orders))
        finally:  # where the run ends early, the trials that it did play still count
            for _ in range(number):
                if self._missing(sides, 0, purpose):
                    break
                taken = [self._take(side) for side in sides]
                if len(taken) == 2:
                    self._add_pair(*taken)

    def _add_pair(self, main: TrialSummary, draft: TrialSummary) -> None:
        self.pairs.append(Pair(main, draft))
        if main.has_result and draft.has_result:
            self.losses.append(Loss.of(main, draft))
        if self.suspicion:
            self.suspicion.add(main, draft)

    def _missing(self, sides: tuple[Side, ...], ahead: int, purpose: Purpose) -> Order:
        return [
            PlannedTrial(self.case.id, side, index, purpose)
            for side in sides
            if (index := len(self.draft if side is Side.DRAFT else self.main) + ahead) not in self.evidence.side(side)
        ]

    def _take(self, side: Side) -> TrialSummary:
        taken, outcomes = (self.draft, self.on_draft) if side is Side.DRAFT else (self.main, self.on_main)
        trial = self.evidence.side(side)[len(taken)]
        taken.append(trial)
        outcomes.add((trial,))
        return trial


def prefer_uncritical(tracks: list[Track]) -> list[Track]:
    """Each further trial of a critical case is a further chance to block, so it plays only if no other case can."""
    return [track for track in tracks if not track.case.critical] or tracks
