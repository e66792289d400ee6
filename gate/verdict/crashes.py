"""Whether the draft crashes more often than main. First attempts count, since fresh starts hide crashes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from gate.core.trial import Outcome
from gate.verdict.evidence import COMPLETES, TrialSummary
from gate.verdict.track import Stages, Track, prefer_uncritical
from gate.verdict.wealth import wealth

FEWEST_CRASHES = 2
EXCESS = 0.1  # of the draft's share of crashes over main's
PAIRS_AT_A_TIME = 8
FEWEST_FAILURES = 3  # of main's on a case, before it is taken to fail every time


@dataclass(slots=True)
class CrashTest:
    tracks: Sequence[Track]
    alpha: float
    undecided: bool = False

    def stages(self) -> Stages:
        """Plays pairs of the cases that crashed, for as long as the draft crashes clearly more."""
        while self.looks_worse() and not self.is_proven():
            crashed = [it for it in self._at_stake() if any(map(_crashed, it.draft)) and not it.is_stuck(COMPLETES)]
            if not crashed:
                self.undecided = True
                return
            chosen = sorted(prefer_uncritical(crashed), key=lambda track: len(track.pairs))[:PAIRS_AT_A_TIME]
            each = math.ceil(PAIRS_AT_A_TIME / 2 / len(chosen))
            if not (yield {track.case.id: track.play_pairs(each) for track in chosen}):
                return

    def looks_worse(self) -> bool:
        tracks = self._at_stake()
        draft = [_crashed(trial) for track in tracks for trial in track.draft if _is_known(trial)]
        if sum(draft) < FEWEST_CRASHES:
            return False
        main = [_crashed(trial) for track in tracks for trial in track.main if _is_known(trial)]
        return sum(draft) / len(draft) - sum(main) / max(1, len(main)) >= EXCESS

    def is_proven(self) -> bool:
        pairs = self.pairs()
        return wealth(pairs.count((False, True)), pairs.count((True, False))) * self.alpha >= 1

    def pairs(self) -> list[tuple[bool, bool]]:
        """Whether main crashed and whether the draft did, in each pair that no outage spoiled.

        A case that main only fails counts for the draft but never against it, so the bound on false blocks holds.
        """
        found = []
        for track in self.tracks:
            at_stake = not _main_only_fails(track)
            for main, draft in track.pairs:
                if _is_known(main) and _is_known(draft) and (at_stake or _crashed(main)):
                    found.append((_crashed(main), _crashed(draft)))
        return found

    def _at_stake(self) -> list[Track]:
        return [track for track in self.tracks if not _main_only_fails(track)]


def _main_only_fails(track: Track) -> bool:
    """Whether every answer of main's was wrong. It may give up before the step that crashes, and is no better."""
    outcomes = [trial.outcome for trial in track.main if trial.has_result]
    return outcomes.count(Outcome.FAILED) == len(outcomes) >= FEWEST_FAILURES


def _crashed(trial: TrialSummary) -> bool:
    return trial.restarted or trial.broke


def _is_known(trial: TrialSummary) -> bool:
    return trial.has_result or _crashed(trial)
