"""Whether one case is worse on the draft. Single trials pick the suspects, and only fresh pairs convict them."""

from collections.abc import Iterable

from gate.core.trial import Outcome, Side
from gate.verdict.evidence import CASE, COMPLETES, pass_rate
from gate.verdict.looks import Look
from gate.verdict.odds import Counts
from gate.verdict.suspicion import Suspicion
from gate.verdict.track import Steps, Track

PASSES_TO_BE_FIXED = 4
LOOKS_WORSE_AT, SUSPECT_AT = 3, 10  # odds
MAX_SCREENING_TRIALS = 12
MAX_PAIRS = 40
OPENING_PAIRS = 3  # a suspect plays these while other cases are still screened, and most suspects need no more


def check_for_fix(track: Track) -> Steps:
    """A case that main seldom passes is fixed if the draft passes four times running, and main fails once more."""
    passes, failures = track.on_main.of(CASE)
    if not failures or 4 * passes > passes + failures:
        return
    draft_trials = [Side.DRAFT] * (PASSES_TO_BE_FIXED - len(track.draft))
    # The side that is likelier to end the check goes first. A single failure says little about main.
    for side in [Side.BASELINE, *draft_trials] if failures == 1 else [*draft_trials, Side.BASELINE]:
        if any(trial.outcome is not Outcome.PASSED for trial in track.draft):
            return
        yield from track.play(side)
        if side is Side.BASELINE and track.main[-1].outcome is not Outcome.FAILED:
            return
    track.fixed = all(trial.outcome is Outcome.PASSED for trial in track.draft)


def screen(track: Track, look: Look) -> Steps:
    """Plays single trials until the case is settled or suspected."""
    both_crashed = track.on_main.failures[COMPLETES] and track.on_draft.failures[COMPLETES]
    if not (track.on_main.results or both_crashed):
        track.undecided = track.on_draft.failures[CASE] > 0
        return
    while doubts := _doubts(track, look, _aspects_in_question(track)):
        aspect = max(doubts, key=doubts.__getitem__)
        counts = track.counts(aspect)
        track.looked_worse |= doubts[aspect] >= LOOKS_WORSE_AT and counts.draft_failures > 0
        if counts.draft_failures and (doubts[aspect] >= SUSPECT_AT or len(track.draft) >= MAX_SCREENING_TRIALS):
            track.looked_worse = True
            track.suspicion = Suspicion((CASE, aspect))
            return
        if track.is_stuck(aspect) or len(track.draft) >= MAX_SCREENING_TRIALS:
            track.undecided = counts.draft_failures > 0
            return
        yield from track.play(_side_to_ask(counts))


def confirm(track: Track, look: Look, alpha: float, most_pairs: int = MAX_PAIRS) -> Steps:
    """Plays pairs of a suspect until it is settled, or proven worse with a chance of error of at most `alpha`."""
    suspicion = track.suspicion
    assert suspicion
    while not suspicion.is_proven(alpha) and suspicion.pairs < most_pairs:
        _forget_history_if_main_now_fails(track)
        in_doubt = list(_doubts(track, look, suspicion.scores))
        if all(track.is_stuck(aspect) for aspect in in_doubt):
            track.undecided = bool(in_doubt)
            return
        pairs = min(suspicion.pairs_to_prove(alpha), most_pairs - suspicion.pairs)
        if suspicion.pairs < OPENING_PAIRS or not suspicion.is_clean():
            pairs = _pairs_to_settle(track, look, in_doubt, pairs)
        yield from track.play_pairs(pairs)


def _side_to_ask(counts: Counts) -> Side:
    """Main, if less is known of it. Also if it has only failed, since one more failure then settles the case."""
    on_main = counts.main_passes + counts.main_failures
    is_mains_turn = on_main < counts.draft_failures or counts.main_failures == on_main == counts.draft_failures
    return Side.BASELINE if is_mains_turn else Side.DRAFT


def _aspects_in_question(track: Track) -> list[str]:
    """Single checks matter only where the draft fails the case. Otherwise they are left to the test of scores."""
    failed = [aspect for aspect, failures in track.on_draft.failures.items() if failures]
    return [CASE, *(aspect for aspect in failed if CASE in failed or aspect == COMPLETES)]


def _doubts(track: Track, look: Look, aspects: Iterable[str]) -> dict[str, float]:
    """The odds of each aspect that both sides have shown, and that is not settled."""
    found = {}
    for aspect in aspects:
        counts = track.counts(aspect)
        if any(counts[:2]) and any(counts[2:]) and (odds := look.doubt(counts)):
            found[aspect] = odds
    return found


def _forget_history_if_main_now_fails(track: Track) -> None:
    """As with an expired key. Outweighing a history of passes would take many pairs in which both sides fail."""
    failures = sum(trial.outcome is Outcome.FAILED for trial in track.main)
    if failures == len(track.main) >= OPENING_PAIRS and (pass_rate(track.history, CASE) or 0) > 0.5:
        track.main_now_fails = True
        track.forget_history()


def _pairs_to_settle(track: Track, look: Look, aspects: list[str], most: int) -> int:
    """If the draft passes from now on. Ordering no more than that wastes nothing on a suspect that is sound."""
    counts = [track.counts(aspect) for aspect in aspects]
    for pairs in range(1, most):
        if not any(look.doubt(it._replace(draft_passes=it.draft_passes + pairs)) for it in counts):
            return pairs
    return most
