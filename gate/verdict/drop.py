"""Whether the draft's scores are lower across the whole selection.

A round is one pair of trials of every case. For an unchanged agent the two scores of a pair are exchangeable, so
their difference is symmetric about 0 and any odd function of it has mean 0. Each bet below multiplies its stake by
1 plus such a function, which makes the sum of the stakes a martingale; Ville's inequality gives the bound.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from gate.verdict.confirm import State
from gate.verdict.evidence import CRITICAL_FAILURE, Evidence, Rules, SelectedCase, TrialSummary

# Each bet is: the share of the stake at risk, the score difference at which all of that share is risked, its weight.
BETS = ((0.3, 0.05, 0.2), (0.55, 0.05, 0.4), (0.9, 0.05, 0.2), (0.6, 1.0, 0.2))
MAX_ROUNDS = 6
MIN_PAIRS = 24  # a small selection gets more rounds, up to this many pairs


@dataclass(frozen=True, slots=True)
class Drop:
    state: State
    cases: Sequence[SelectedCase] = ()
    rounds: int = 0  # how many were used; while the test is open, how many it needs
    size: float = 0.0


def _worth(trial: TrialSummary) -> float:
    """The trial's score, or 0 if it had a critical failure."""
    if trial.failed and any(key.startswith(CRITICAL_FAILURE) for key in trial.failed):
        return 0.0
    return trial.score or 0.0


def _baseline(subject: SelectedCase, evidence: Evidence, index: int) -> TrialSummary | None:
    return evidence.baseline.get(index) if subject.live else subject.record[index]


def _difference(subject: SelectedCase, evidence: Evidence, index: int) -> float | None:
    baseline, draft = _baseline(subject, evidence, index), evidence.draft[index]
    return round(_worth(baseline) - _worth(draft), 9) if baseline and baseline.votes and draft.votes else None


def across(subjects: Sequence[SelectedCase], ledger: Mapping[str, Evidence], rules: Rules, *, may_play: bool) -> Drop:
    """Tests for a drop, once every case has had its first trials. It asks for more rounds only if `may_play`."""
    # New cases stay out, or a pull request could dilute a drop by adding some.
    cases = [
        subject
        for subject in subjects
        if (subject.live or subject.record)
        and not subject.new
        and any(_difference(subject, ledger[subject.id], index) is not None for index in _rounds(subject, rules.repeat))
    ]
    if not cases:
        return Drop(State.DROPPED)
    last = max(rules.repeat, MAX_ROUNDS, math.ceil(MIN_PAIRS / len(cases))) if may_play else rules.repeat
    logs = [math.log(weight) for _, _, weight in BETS]
    differences: list[float] = []
    for index in range(last):
        playing = [subject for subject in cases if subject.live or index < len(subject.record)]
        if any(index not in ledger[s.id].draft or _baseline(s, ledger[s.id], index) is None for s in playing):
            return Drop(State.OPEN, playing, index + 1)
        found = [value for s in playing if (value := _difference(s, ledger[s.id], index)) is not None]
        differences += found
        for value in filter(None, found):
            for bet, (share, scale, _) in enumerate(BETS):
                logs[bet] += math.log1p(share * max(-1.0, min(1.0, value / scale)))
        if index + 1 < rules.repeat:
            continue
        size = sum(differences) / len(differences)
        wealth = sum(math.exp(min(log, 700)) for log in logs)
        if size <= rules.max_score_drop + 1e-9 or not playing:
            break
        if wealth * rules.drop_budget >= 1:
            return Drop(State.PROVEN, cases, index + 1, size)
        if not _in_doubt(differences, len(cases), index + 1 - rules.repeat):
            break
        if index >= rules.repeat and 2 * len(found) < len(playing):
            return Drop(State.UNDECIDED, cases, index + 1, size)
    return Drop(State.DROPPED)


def _rounds(subject: SelectedCase, repeat: int) -> range:
    return range(repeat if subject.live else min(repeat, len(subject.record)))


def _in_doubt(differences: Sequence[float], cases: int, extra_rounds: int) -> bool:
    """Whether another round is worth its cost. This affects only the spending, not the bound on false blocks."""
    signs = [math.copysign(1, value) for value in differences if value]
    lead = sum(signs)
    needed = min(0.5 + 0.5 * extra_rounds, 2.0 if cases >= 10 else 1.5)
    return lead >= min(3, math.ceil(cases / 2)) and lead >= needed * math.sqrt(len(signs))
