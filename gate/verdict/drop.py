"""Whether the draft's scores are lower across the whole selection.

A round is one pair of trials of every case. For an unchanged agent the two scores of a pair are exchangeable, so
their difference is symmetric about 0 and any odd function of it has mean 0. Each bet below multiplies its stake by
1 plus such a function, which makes the sum of the stakes a martingale; Ville's inequality gives the bound.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from gate.verdict.confirm import Proof
from gate.verdict.evidence import CRITICAL_FAILURE, Evidence, Rules, SelectedCase, TrialSummary

# Each bet is: the share of the stake at risk, the score difference at which all of that share is risked, its weight.
BETS = ((0.3, 0.05, 0.2), (0.55, 0.05, 0.4), (0.9, 0.05, 0.2), (0.6, 1.0, 0.2))
MAX_ROUNDS = 6
MIN_PAIRS = 24  # a small selection gets more rounds, up to this many pairs


@dataclass(frozen=True, slots=True)
class ScoreDrop:
    state: Proof
    cases: Sequence[SelectedCase] = ()
    rounds: int = 0  # how many were used; while the test is open, how many it needs
    size: float = 0.0


def _effective_score(trial: TrialSummary) -> float:
    """The trial's score, or 0 if it had a critical failure."""
    if trial.failed and any(key.startswith(CRITICAL_FAILURE) for key in trial.failed):
        return 0.0
    return trial.score or 0.0


def _baseline(case: SelectedCase, evidence: Evidence, index: int) -> TrialSummary | None:
    return evidence.baseline.get(index) if case.live else case.record[index]


def _difference(case: SelectedCase, evidence: Evidence, index: int) -> float | None:
    baseline, draft = _baseline(case, evidence, index), evidence.draft[index]
    if baseline and baseline.has_result and draft.has_result:
        return round(_effective_score(baseline) - _effective_score(draft), 9)
    return None


def check_score_drop(
    selected: Sequence[SelectedCase], evidence_of: Mapping[str, Evidence], rules: Rules, *, may_play: bool
) -> ScoreDrop:
    """Tests for a drop, once every case has had its first trials. It asks for more rounds only if `may_play`."""
    # New cases stay out, or a pull request could dilute a drop by adding some.
    cases = [
        case
        for case in selected
        if (case.live or case.record)
        and not case.new
        and any(_difference(case, evidence_of[case.id], index) is not None for index in _rounds(case, rules.repeat))
    ]
    if not cases:
        return ScoreDrop(Proof.DISMISSED)
    last = max(rules.repeat, MAX_ROUNDS, math.ceil(MIN_PAIRS / len(cases))) if may_play else rules.repeat
    logs = [math.log(weight) for _, _, weight in BETS]
    differences: list[float] = []
    for index in range(last):
        playing = [case for case in cases if case.live or index < len(case.record)]
        if any(index not in evidence_of[s.id].draft or _baseline(s, evidence_of[s.id], index) is None for s in playing):
            return ScoreDrop(Proof.OPEN, playing, index + 1)
        found = [value for s in playing if (value := _difference(s, evidence_of[s.id], index)) is not None]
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
            return ScoreDrop(Proof.PROVEN, cases, index + 1, size)
        if not _worth_another_round(differences, len(cases), index + 1 - rules.repeat):
            break
        if index >= rules.repeat and 2 * len(found) < len(playing):
            return ScoreDrop(Proof.UNDECIDED, cases, index + 1, size)
    return ScoreDrop(Proof.DISMISSED)


def _rounds(case: SelectedCase, repeat: int) -> range:
    return range(repeat if case.live else min(repeat, len(case.record)))


def _worth_another_round(differences: Sequence[float], cases: int, extra_rounds: int) -> bool:
    """Whether another round is worth its cost. This affects only the spending, not the bound on false blocks."""
    signs = [math.copysign(1, value) for value in differences if value]
    lead = sum(signs)
    needed = min(0.5 + 0.5 * extra_rounds, 2.0 if cases >= 10 else 1.5)
    return lead >= min(3, math.ceil(cases / 2)) and lead >= needed * math.sqrt(len(signs))
