"""Tests whether a case that looked worse really is worse. Only trials played after it was suspected count."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from math import comb

from gate.core.trial import Outcome
from gate.verdict.evidence import CASE, COMPLETES, Evidence, TrialSummary, pass_rate
from gate.verdict.track import MAX_ERRORS_IN_A_ROW

# Pass rates (baseline, draft) that the test bets on, with the weight of each. Any choice keeps the bound;
# this one is quickest for a case that now always fails, and still works for one that fails only sometimes.
ALTERNATIVES = ((1.0, 0.0, 0.4), (0.9, 0.1, 0.3), (1.0, 0.4, 0.1), (0.6, 0.0, 0.1), (0.8, 0.25, 0.1))
# Stopping early can miss a regression but cannot cause a false block, so these only trade power against cost.
GIVE_UP_BELOW = 0.2
MAX_PAIRS = 40
MAX_TRIALS_TO_PROVE = 60  # a recorded baseline is too small if a proof against it needs more draft trials


class Proof(Enum):
    """How far a test has got with showing that the draft is worse."""

    OPEN = auto()  # it needs more trials
    PROVEN = auto()
    DISMISSED = auto()  # it stopped without a proof
    UNDECIDED = auto()  # errors, or too small a recorded baseline, kept it from an answer


@dataclass(frozen=True, slots=True)
class Confirmation:
    state: Proof
    trials: int  # how many of the case's trials it has used; while it is open, how many it needs


def worse_aspects(draft: Sequence[TrialSummary], baseline: Sequence[TrialSummary]) -> list[str]:
    """The aspects on which the draft looks worse. `TrialSummary.holds` says what an aspect is."""

    if not baseline or all(trial.outcome is Outcome.PASSED for trial in draft):
        return []

    def worse(aspect: str) -> bool:
        ours, theirs = pass_rate(draft, aspect), pass_rate(baseline, aspect)
        return ours is not None and theirs is not None and ours < theirs

    if worse(COMPLETES):
        return [COMPLETES, CASE]  # if the crashes stop, the answer may still be wrong
    if worse(CASE):
        return [CASE]
    return [key for key in dict.fromkeys(key for trial in draft for key in trial.failed) if worse(key)]


def _factor(baseline_rate: float, draft_rate: float, baseline: bool, draft: bool) -> float:
    """The e-value of one pair for two proportions (Turner, Ly and Grünwald, arXiv:2106.02693).

    With m the mean of the two rates and c = half their gap / (m (1 - m)), it equals
    (1 + c (baseline - m)) (1 - c (draft - m)). For independent sides with one pass rate p its mean is
    1 - (c (p - m))^2, which is at most 1. So, by Ville's inequality, the running product reaches 1 / alpha with
    probability at most alpha, whenever we choose to stop.
    """
    middle = (baseline_rate + draft_rate) / 2
    slope = (baseline_rate - middle) / (middle * (1 - middle))
    return max(0.0, (1 + slope * (baseline - middle)) * (1 - slope * (draft - middle)))


_FACTORS = {
    (baseline, draft): [_factor(high, low, baseline, draft) for high, low, _ in ALTERNATIVES]
    for baseline in (False, True)
    for draft in (False, True)
}


def against_live(evidence: Evidence, aspects: Sequence[str], start: int, alpha: float) -> Confirmation:
    """A sequential betting test on the pairs from index `start`. The aspects split the stake, so they share `alpha`."""
    wealth = {aspect: [weight for _, _, weight in ALTERNATIVES] for aspect in aspects}
    errors_in_a_row = dict.fromkeys(aspects, 0)
    for index in range(start, start + MAX_PAIRS):
        if index not in evidence.draft or index not in evidence.baseline:
            return Confirmation(Proof.OPEN, index + 1)
        for aspect in aspects:
            baseline, draft = evidence.baseline[index].holds(aspect), evidence.draft[index].holds(aspect)
            if baseline is None or draft is None:
                errors_in_a_row[aspect] += 1
                continue
            errors_in_a_row[aspect] = 0
            wealth[aspect] = [stake * won for stake, won in zip(wealth[aspect], _FACTORS[baseline, draft], strict=True)]
        values = {aspect: sum(stakes) for aspect, stakes in wealth.items()}
        if sum(values.values()) / len(aspects) * alpha >= 1:
            return Confirmation(Proof.PROVEN, index + 1)
        promising = [aspect for aspect in aspects if values[aspect] >= GIVE_UP_BELOW]
        if not promising:
            return Confirmation(Proof.DISMISSED, index + 1)
        if all(errors_in_a_row[aspect] >= MAX_ERRORS_IN_A_ROW for aspect in promising):
            return Confirmation(Proof.UNDECIDED, index + 1)
    return Confirmation(Proof.DISMISSED, start + MAX_PAIRS)


@cache
def fisher(recorded_passes: int, recorded: int, passes: int, played: int) -> float:
    """Fisher's exact test, one-sided: the chance of this few passes of the draft, were both sides alike."""
    total = recorded_passes + passes
    tail = sum(comb(played, ours) * comb(recorded, total - ours) for ours in range(passes + 1))
    return tail / comb(recorded + played, total)


@cache
def trials_to_prove(recorded: int, alpha: float) -> int:
    """How many failed draft trials prove a regression of a case that passed all its `recorded` trials.

    The search ends at ten times the limit on such trials, so a result that large is only a lower bound.
    """
    trials = range(1, 10 * MAX_TRIALS_TO_PROVE)
    return next((played for played in trials if fisher(recorded, recorded, 0, played) <= alpha / 2), trials.stop)


def trials_to_record(cases: int, case_budget: float) -> int:
    """The fewest trials to record for each case so that a regression can be proven later."""
    return next(
        recorded for recorded in range(1, 1000) if trials_to_prove(recorded, case_budget / cases) <= MAX_TRIALS_TO_PROVE
    )


def against_record(
    evidence: Evidence, record: Sequence[TrialSummary], aspects: Sequence[str], start: int, alpha: float
) -> Confirmation:
    """Runs Fisher's test at two sample sizes that are fixed in advance, each at half of `alpha`.

    The smaller size proves that a case went from always passing to always failing. The larger one is for a case that
    was, or has become, a little flaky.
    """
    alpha /= len(aspects)
    tests = [_aspect_against_record(evidence, record, aspect, start, alpha) for aspect in aspects]
    return min(tests, key=lambda test: [Proof.PROVEN, Proof.OPEN, Proof.UNDECIDED, Proof.DISMISSED].index(test.state))


def _aspect_against_record(
    evidence: Evidence, record: Sequence[TrialSummary], aspect: str, start: int, alpha: float
) -> Confirmation:
    known = [held for trial in record if (held := trial.holds(aspect)) is not None]
    recorded, recorded_passes = len(known), sum(known)
    early = trials_to_prove(recorded, alpha)
    if early > 5 * MAX_TRIALS_TO_PROVE:
        return Confirmation(Proof.UNDECIDED, start)
    late = 3 * early
    played = passes = errors_in_a_row = 0
    index = start
    while fisher(recorded_passes, recorded, passes, late) <= alpha / 2 and passes <= 1 + played // 6:
        if played in (early, late) and fisher(recorded_passes, recorded, passes, played) <= alpha / 2:
            return Confirmation(Proof.PROVEN, index)
        if index not in evidence.draft:
            # Ask for larger batches as failures add up, because each round waits for its slowest trial.
            return Confirmation(Proof.OPEN, index + max(1, min(played, (early if played < early else late) - played)))
        held = evidence.draft[index].holds(aspect)
        index += 1
        errors_in_a_row = errors_in_a_row + 1 if held is None else 0
        if errors_in_a_row >= MAX_ERRORS_IN_A_ROW:
            return Confirmation(Proof.UNDECIDED, index)
        played += held is not None
        passes += bool(held)
    return Confirmation(Proof.DISMISSED, index)
