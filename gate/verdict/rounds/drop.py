"""Whether the draft's scores are lower across the whole selection. A round is one more trial of every case."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from gate.verdict.evidence import Rules, TrialSummary
from gate.verdict.graded import leans_worse
from gate.verdict.rounds.confirm import Proof
from gate.verdict.track import Track
from gate.verdict.wealth import graded_wealth

MAX_ROUNDS = 6
MIN_PAIRS = 24  # a small selection gets more rounds, up to this many pairs


@dataclass(frozen=True, slots=True)
class ScoreDrop:
    state: Proof
    tracks: Sequence[Track] = ()
    rounds: int = 0  # how many were used; while the test is open, how many it needs
    size: float = 0.0


def check_score_drop(tracks: Sequence[Track], rules: Rules, *, may_play: bool) -> ScoreDrop:
    """Tests for a drop, once every case has had its first trials. It asks for more rounds only if `may_play`."""
    # New cases stay out, or a pull request could dilute a drop by adding some.
    compared = [
        track
        for track in tracks
        if not track.case.new and any(_difference(track, index) is not None for index in range(rules.repeat))
    ]
    if not compared:
        return ScoreDrop(Proof.DISMISSED)
    last = max(rules.repeat, MAX_ROUNDS, math.ceil(MIN_PAIRS / len(compared))) if may_play else rules.repeat
    differences: list[float] = []
    for index in range(last):
        playing = [track for track in compared if track.case.live or index < len(track.case.record)]
        if any(index not in track.evidence.draft or _baseline(track, index) is None for track in playing):
            return ScoreDrop(Proof.OPEN, playing, index + 1)
        found = [value for track in playing if (value := _difference(track, index)) is not None]
        differences += found
        if index + 1 < rules.repeat:
            continue
        size = sum(differences) / len(differences)
        if size <= rules.max_score_drop + 1e-9 or not playing:
            break
        if graded_wealth(differences) * rules.case_budget >= 1:
            return ScoreDrop(Proof.PROVEN, compared, index + 1, size)
        if not leans_worse(differences, len(compared), index + 1 - rules.repeat):
            break
        if index >= rules.repeat and 2 * len(found) < len(playing):
            return ScoreDrop(Proof.UNDECIDED, compared, index + 1, size)
    return ScoreDrop(Proof.DISMISSED)


def _baseline(track: Track, index: int) -> TrialSummary | None:
    record = track.case.record
    return record[index] if index < len(record) else track.evidence.baseline.get(index)


def _difference(track: Track, index: int) -> float | None:
    baseline, draft = _baseline(track, index), track.evidence.draft.get(index)
    if baseline and draft and baseline.has_result and draft.has_result:
        return round(baseline.effective_score - draft.effective_score, 9)
    return None
