"""Whether one case that looked worse is worse. Only trials played after it was picked count as evidence."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from math import comb

from gate.core.trial import Outcome
from gate.verdict.evidence import CASE, COMPLETES, Evidence, TrialSummary, rate

# Pass rates (baseline, draft) that the test bets on, with the weight of each. Any choice keeps the bound;
# this one proves a clean break soonest and still gains on a partial one.
ALTERNATIVES = ((1.0, 0.0, 0.4), (0.9, 0.1, 0.3), (1.0, 0.4, 0.1), (0.6, 0.0, 0.1), (0.8, 0.25, 0.1))
# Giving up can only lose a regression, never invent one, so these trade power against cost and nothing else.
GIVE_UP_BELOW = 0.2
MAX_PAIRS = 40
MAX_VOID = 3  # trials in a row that errors made useless
MAX_CLEAN_PROOF = 60  # draft trials to prove a clean break against a record; a record that needs more is too thin


class State(Enum):
    OPEN = auto()
    PROVEN = auto()
    DROPPED = auto()
    UNDECIDED = auto()


@dataclass(frozen=True, slots=True)
class Test:
    state: State
    trials: int  # how many of the case's trials it has used, or, while open, needs next


def suspected(draft: Sequence[TrialSummary], baseline: Sequence[TrialSummary]) -> list[str]:
    """The aspects on which the draft looks worse."""

    if not baseline or all(trial.outcome is Outcome.PASSED for trial in draft):
        return []

    def worse(aspect: str) -> bool:
        ours, theirs = rate(draft, aspect), rate(baseline, aspect)
        return ours is not None and theirs is not None and ours < theirs

    if worse(COMPLETES):
        return [COMPLETES, CASE]  # if the crash passes, a wrong answer may be behind it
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


def against_live(evidence: Evidence, aspects: Sequence[str], start: int, alpha: float) -> Test:
    """Bet on fresh pairs from index `start`. The stake is split among the aspects, so they share `alpha`."""
    wealth = {aspect: [weight for _, _, weight in ALTERNATIVES] for aspect in aspects}
    void = dict.fromkeys(aspects, 0)
    tried: set[str] = set()
    for index in range(start, start + MAX_PAIRS):
        if index not in evidence.draft or index not in evidence.baseline:
            return Test(State.OPEN, index + 1)
        for aspect in aspects:
            baseline, draft = evidence.baseline[index].holds(aspect), evidence.draft[index].holds(aspect)
            if baseline is None or draft is None:
                void[aspect] += 1
                continue
            void[aspect] = 0
            tried.add(aspect)
            wealth[aspect] = [stake * won for stake, won in zip(wealth[aspect], _FACTORS[baseline, draft], strict=True)]
        values = {aspect: sum(stakes) for aspect, stakes in wealth.items()}
        if sum(values.values()) / len(aspects) * alpha >= 1:
            return Test(State.PROVEN, index + 1)
        promising = [aspect for aspect in aspects if values[aspect] >= GIVE_UP_BELOW]
        if not promising:
            return Test(State.DROPPED, index + 1)
        if all(void[aspect] >= MAX_VOID for aspect in promising):
            return Test(State.UNDECIDED, index + 1)
    return Test(State.DROPPED, start + MAX_PAIRS)


@cache
def fisher(recorded_passes: int, recorded: int, passes: int, played: int) -> float:
    """Fisher's exact test, one-sided: the chance of this few passes of the draft, were both sides alike."""
    total = recorded_passes + passes
    tail = sum(comb(played, ours) * comb(recorded, total - ours) for ours in range(passes + 1))
    return tail / comb(recorded + played, total)


@cache
def clean_proof(recorded: int, alpha: float) -> int:
    """The draft trials that prove a fall from always to never. Past ten times the limit, the count is not exact."""
    trials = range(1, 10 * MAX_CLEAN_PROOF)
    return next((played for played in trials if fisher(recorded, recorded, 0, played) <= alpha / 2), trials.stop)


def trials_to_record(cases: int, case_budget: float) -> int:
    """The fewest recorded trials a case with which a regression can be proven."""
    return next(
        recorded for recorded in range(1, 1000) if clean_proof(recorded, case_budget / cases) <= MAX_CLEAN_PROOF
    )


def against_record(
    evidence: Evidence, record: Sequence[TrialSummary], aspects: Sequence[str], start: int, alpha: float
) -> Test:
    """Fisher's test at two sizes that are fixed beforehand, each at half of `alpha`.

    The first size proves a clean break, and the second a case that was or is a little flaky.
    """
    alpha /= len(aspects)
    tests = [_aspect_against_record(evidence, record, aspect, start, alpha) for aspect in aspects]
    return min(tests, key=lambda test: [State.PROVEN, State.OPEN, State.UNDECIDED, State.DROPPED].index(test.state))


def _aspect_against_record(
    evidence: Evidence, record: Sequence[TrialSummary], aspect: str, start: int, alpha: float
) -> Test:
    told = [held for trial in record if (held := trial.holds(aspect)) is not None]
    recorded, recorded_passes = len(told), sum(told)
    early = clean_proof(recorded, alpha)
    if early > 5 * MAX_CLEAN_PROOF:
        return Test(State.UNDECIDED, start)
    late = 3 * early
    played = passes = void = 0
    index = start
    while fisher(recorded_passes, recorded, passes, late) <= alpha / 2 and passes <= 1 + played // 6:
        if played in (early, late) and fisher(recorded_passes, recorded, passes, played) <= alpha / 2:
            return Test(State.PROVEN, index)
        if index not in evidence.draft:
            # Ask for more at once as the failures mount: each round is a wait for the slowest trial.
            return Test(State.OPEN, index + max(1, min(played, (early if played < early else late) - played)))
        held = evidence.draft[index].holds(aspect)
        index += 1
        void = void + 1 if held is None else 0
        if void >= MAX_VOID:
            return Test(State.UNDECIDED, index)
        played += held is not None
        passes += bool(held)
    return Test(State.DROPPED, index)
