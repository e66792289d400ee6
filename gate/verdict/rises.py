"""Whether the draft is dearer or slower than main."""

import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from gate.verdict.evidence import TrialSummary
from gate.verdict.graded import MAX_ROUNDS, next_round, unpaired
from gate.verdict.track import Stages, Track
from gate.verdict.wealth import graded_wealth

WARN_ABOVE = 0.5
WARNING_ALPHA = 0.05
NEGLIGIBLE_MS = 25  # a busy machine adds this much to a reply

Measure = Literal["cost", "tokens", "latency_ms"]


@dataclass(frozen=True, slots=True)
class Levels:
    """Means over the cases."""

    main: float
    draft: float

    @property
    def rise(self) -> float:
        return self.draft / self.main - 1 if self.main else float("inf") if self.draft else 0.0


@dataclass(slots=True)
class RiseTest:
    tracks: Sequence[Track]  # the cases that are played live and compared with main
    same_as_main: Sequence[Track]
    measure: Measure
    limit: float | None  # a proven rise above this blocks
    alpha: float
    undecided: bool = False  # errors or a limit kept it from the pairs that it needed
    _rounds: int = 0

    def stages(self) -> Stages:
        while self._rounds < MAX_ROUNDS:
            if not self.looks_worse() or self.is_proven(self.alpha if self.is_above_limit() else WARNING_ALPHA):
                return
            higher = [track for track in self.tracks if self._is_notable(self._levels_of(track))]
            if not ((stage := next_round(self.tracks, higher)) and (yield stage)):
                self.undecided = True
                return
            self._rounds += 1

    def looks_worse(self) -> bool:
        return self._is_notable(self.levels()) and self._is_notable(self._over_cases(self._usual_levels_of))

    def is_above_limit(self) -> bool:
        return self.limit is not None and self.looks_worse() and self._is_above(self.levels(), self.limit)

    def is_proven(self, alpha: float) -> bool:
        """That there is a rise. How large it is comes from `levels`, once every case has had a pair."""
        values = [values for track in self.tracks for values in self._pairs_of(track)]
        rises = ((draft - main) / (draft + main) for main, draft in values if draft + main)
        return graded_wealth(rises) * alpha >= 1 and not unpaired(self.tracks)

    def levels(self) -> Levels | None:
        """None if no case has this measure on both sides."""
        return self._over_cases(self._levels_of)

    def is_hidden_by_draft(self) -> bool:
        """Whether main shows this measure, and the draft completes its trials without it."""
        on_main = self._usual(trial for track in self.tracks for trial in (*track.history, *track.main))
        completed = [trial for track in self.tracks for trial in track.draft if trial.has_result]
        return bool(on_main and completed) and self._usual(completed) is None

    def _is_notable(self, levels: Levels | None) -> bool:
        return self._is_above(levels, WARN_ABOVE if self.limit is None else min(WARN_ABOVE, self.limit))

    def _is_above(self, levels: Levels | None, rise: float) -> bool:
        if levels is None or (self.measure == "latency_ms" and levels.draft - levels.main < NEGLIGIBLE_MS):
            return False
        return levels.rise > rise + 1e-9

    def _over_cases(self, levels_of: Callable[[Track], Levels | None]) -> Levels | None:
        """A case that is the same as main counts alike on both sides."""
        known = [levels for track in self.tracks if (levels := levels_of(track))]
        same = (self._usual(track.main or track.history) for track in self.same_as_main)
        known += [Levels(usual, usual) for usual in same if usual is not None]
        if not known:
            return None
        return Levels(statistics.fmean(it.main for it in known), statistics.fmean(it.draft for it in known))

    def _levels_of(self, track: Track) -> Levels | None:
        """From the case's pairs. Until it has any, from its other trials and its history."""
        if pairs := self._pairs_of(track):
            return Levels(*map(statistics.fmean, zip(*pairs, strict=True)))
        return None if track.pairs else self._usual_levels_of(track)

    def _usual_levels_of(self, track: Track) -> Levels | None:
        main, draft = self._usual(track.main or track.history), self._usual(track.draft)
        return None if main is None or draft is None else Levels(main, draft)

    def _pairs_of(self, track: Track) -> list[tuple[float, float]]:
        values = ((getattr(main, self.measure), getattr(draft, self.measure)) for main, draft in track.pairs)
        return [(main, draft) for main, draft in values if main is not None and draft is not None]

    def _usual(self, trials: Iterable[TrialSummary]) -> float | None:
        """For latency it is the median, since one slow trial is often just an agent that is warming up."""
        if not (values := [value for trial in trials if (value := getattr(trial, self.measure)) is not None]):
            return None
        return float(statistics.median(values) if self.measure == "latency_ms" else statistics.fmean(values))
