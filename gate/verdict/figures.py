"""The run's figures. Each is a mean over cases, since repeats of one case are not independent cases."""

import math
import statistics
from collections.abc import Iterable, Sequence

from gate.core.run import Totals
from gate.core.trial import Outcome
from gate.verdict.evidence import CASE, TrialSummary, first_trials, pass_rate
from gate.verdict.track import Track

_T_975 = (12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306)


def mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return round(math.fsum(known) / len(known), 12) if known else None


def mean_score(trials: Iterable[TrialSummary]) -> float | None:
    return mean(trial.score for trial in trials if trial.has_result)


def first_on_main(track: Track, repeat: int) -> Sequence[TrialSummary]:
    """Main's trials at the first look, or what stood in for them."""
    case, live = track.case, first_trials(track.evidence.baseline, repeat)
    if track.history and case.history_stands_in(repeat):
        return [*track.history, *live[: case.played_to_record]]
    return live or case.record


def first_on_draft(track: Track, repeat: int) -> Sequence[TrialSummary]:
    """A case that is the same as main counts with main's figures, since recordings favour trials that passed."""
    if track.case.same_as_main:
        return first_on_main(track, repeat) or list(track.evidence.replays.values())
    return first_trials(track.evidence.draft, repeat)


def all_on_draft(track: Track, repeat: int) -> Sequence[TrialSummary]:
    return first_on_draft(track, repeat) if track.case.same_as_main else list(track.evidence.draft.values())


def totals(tracks: Sequence[Track], repeat: int) -> Totals:
    drafts = [first_on_draft(track, repeat) for track in tracks]
    baselines = [first_on_main(track, repeat) for track in tracks]
    ours, theirs = [mean_score(trials) for trials in drafts], [mean_score(trials) for trials in baselines]
    changes = [new - old for new, old in zip(ours, theirs, strict=True) if new is not None and old is not None]
    sizes = range(1, repeat + 1) if repeat > 1 else ()
    return Totals(
        cases=len(tracks),
        score=mean(ours),
        pass_rate=mean(pass_rate(trials, CASE) for trials in drafts),
        baseline_score=mean(theirs),
        baseline_pass_rate=mean(pass_rate(trials, CASE) for trials in baselines),
        score_change=mean(changes),
        score_change_interval=_interval(changes),
        pass_k={k: chance for k in sizes if (chance := mean(_pass_k(trials, k) for trials in drafts)) is not None},
    )


def _pass_k(trials: Sequence[TrialSummary], k: int) -> float | None:
    """The unbiased estimate of the chance that k trials all pass, as tau-bench defines it."""
    played = sum(trial.has_result for trial in trials)
    passed = sum(trial.outcome is Outcome.PASSED for trial in trials)
    return math.comb(passed, k) / math.comb(played, k) if played >= k else None


def _interval(changes: Sequence[float]) -> tuple[float, float] | None:
    """Student's 95% interval for the mean of paired changes."""
    if len(changes) < 2:
        return None
    freedom = len(changes) - 1
    t = _T_975[freedom - 1] if freedom <= len(_T_975) else 1.96 + 2.372 / freedom + 3.1 / freedom**2
    middle, half = statistics.fmean(changes), t * statistics.stdev(changes) / math.sqrt(len(changes))
    return max(-1.0, round(middle - half, 6)), min(1.0, round(middle + half, 6))
