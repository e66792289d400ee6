"""Whether the draft is worse across the selection: it passes less often, or its scores are lower."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from gate.core.trial import Side
from gate.verdict.evidence import CASE
from gate.verdict.graded import MAX_ROUNDS, leans_worse, next_round
from gate.verdict.looks import Look
from gate.verdict.odds import PRIOR_TRIALS, Counts, log_odds_of_loss
from gate.verdict.track import Stages, Steps, Track
from gate.verdict.wealth import graded_wealth, wealth

LOSS = 0.2  # the share of the suite's passes whose loss the run tries to rule out
PAIRS_FROM = 3  # below these odds single trials will do, since they are more likely to settle it than to prove it
AT_A_TIME = 10


@dataclass(slots=True)
class SuiteTest:
    tracks: Sequence[Track]  # the cases that are played live and compared with main
    same_as_main: Sequence[Track]
    look: Look
    alpha: float
    max_score_drop: float
    undecided: bool = False

    def pass_rate_stages(self) -> Stages:
        """Plays the cases that usually pass, a few at a time, until a loss is proven or ruled out."""
        waiting: list[Track] = []
        at_a_time = max(AT_A_TIME, len(self.tracks) // AT_A_TIME)
        while (odds := self.odds()) >= self.look.suite and not self._has_wealth():
            if not (waiting := waiting or self._usually_passing()):
                self.undecided = odds >= PAIRS_FROM and any(track.is_stuck() for track in self.tracks)
                return
            batch, waiting = waiting[:at_a_time], waiting[at_a_time:]
            if not (yield {track.case.id: _one_more(track, odds) for track in batch}):
                return

    def score_stages(self) -> Stages:
        """Plays pairs while scores look lower, even where the outcomes are the same."""
        for rounds in range(MAX_ROUNDS):
            if self.is_proven() or not (lower := self._with_lower_scores(rounds)):
                return
            if not (stage := next_round(self.tracks, lower)):
                self.undecided = True
                return
            if not (yield stage):
                return

    def looks_worse(self) -> bool:
        return self.odds() >= PAIRS_FROM or bool(self._with_lower_scores(0))

    def odds(self) -> float:
        """That a fifth of the suite's passes are lost. Those would all have to be lost in the cases that differ."""
        known = self._known_on_main()
        if self.tracks and not known:
            return 1.0
        if not any(counts.main_passes for counts in known):
            return 0.0
        differing, same = (sum(map(_rate_on_main, tracks)) for tracks in (self.tracks, self.same_as_main))
        kept, rate = round(1 - LOSS * (differing + same) / differing, 2), _suite_rate(known)
        return math.exp(min(50, sum(log_odds_of_loss(counts, rate, kept) for counts in known))) if kept > 0 else 0.0

    def is_proven(self) -> bool:
        return self._has_wealth() and self.drop()[0] > self.max_score_drop + 1e-9

    def drop(self) -> tuple[float, str, int]:
        """In the pairs: the larger of the drops of score and pass rate, its name, and the number of cases."""
        by_case = [[*map(statistics.fmean, zip(*it.losses, strict=True))] for it in self.tracks if it.losses]
        pass_rate, score = map(statistics.fmean, zip(*by_case, strict=True))
        return (score, "score", len(by_case)) if score > self.max_score_drop else (pass_rate, "pass rate", len(by_case))

    def _has_wealth(self) -> bool:
        losses = [loss for track in self.tracks for loss in track.losses]
        passes = [loss.passes for loss in losses]
        both = wealth(passes.count(1), passes.count(-1)) + graded_wealth([loss.score for loss in losses])
        return both / 2 * self.alpha >= 1

    def _known_on_main(self) -> list[Counts]:
        return [track.counts() for track in self.tracks if track.on_main.results]

    def _usually_passing(self) -> list[Track]:
        """Likeliest to pass first. Critical cases stay out, since each further trial is a further chance to block."""
        prior = PRIOR_TRIALS * _suite_rate(self._known_on_main())
        rates = {
            track: (track.on_main.of(CASE)[0] + prior) / (track.on_main.results + PRIOR_TRIALS)
            for track in self.tracks
            if track.on_main.results and track.on_draft.results and not (track.case.critical or track.is_stuck())
        }
        if not any(track.on_main.of(CASE)[0] for track in rates):
            return []
        least = min(0.5, max(rates.values()))
        return sorted((track for track in rates if rates[track] >= least), key=rates.__getitem__, reverse=True)

    def _with_lower_scores(self, rounds: int) -> list[Track]:
        """The cases whose scores look lower, if those of the whole selection do."""
        losses = {track: found for track in self.tracks if (found := _score_losses(track))}
        if not losses:
            return []
        size = statistics.fmean(map(statistics.fmean, losses.values()))
        every_loss = [loss for found in losses.values() for loss in found]
        if size <= self.max_score_drop + 1e-9 or not leans_worse(every_loss, len(losses), rounds):
            return []
        return [track for track, found in losses.items() if sum(found) > 0]


def _one_more(track: Track, odds: float) -> Steps:
    knows_main_well = 2 * track.on_draft.results < track.on_main.results
    return track.play(Side.DRAFT) if odds < PAIRS_FROM and knows_main_well else track.play_pairs()


def _suite_rate(known: Sequence[Counts]) -> float:
    """Main's mean pass rate, kept away from 0 and 1."""
    rates = [counts.main_passes / (counts.main_passes + counts.main_failures) for counts in known]
    return min(0.99, max(0.01, round((sum(rates) + 0.5) / (len(rates) + 1), 2)))


def _rate_on_main(track: Track) -> float:
    return (track.on_main.of(CASE)[0] + 0.5) / (track.on_main.results + 1)


def _score_losses(track: Track) -> list[float]:
    """Between trials with the same outcome, since lost passes have their own test. History stands in for pairs."""
    if track.pairs:
        return [loss.score for loss in track.losses if not loss.passes]
    first = next((trial for trial in track.draft if trial.has_result), None)
    alike = [it.effective_score for it in (*track.history, *track.main) if first and it.outcome is first.outcome]
    return [round(statistics.fmean(alike) - first.effective_score, 9)] if first and alike else []
