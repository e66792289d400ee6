"""Finds the check that got worse, in a case where main fails other checks too."""

from collections.abc import Sequence

from gate.core.run import CaseResult
from gate.core.text import one_line
from gate.core.trial import ReadTrial
from gate.verdict.evidence import COMPLETES, TrialSummary, pass_rate


def point_at_new_failure(
    case: CaseResult, draft: Sequence[TrialSummary], main: Sequence[TrialSummary], read: ReadTrial
) -> None:
    """Sets the case's `old_failures`, example and `why`. `draft` has the order of the case's own list of trials."""
    aspects = [*dict.fromkeys(key for trial in draft for key in trial.failed), COMPLETES]
    rates = {aspect: (pass_rate(main, aspect), pass_rate(draft, aspect)) for aspect in aspects}
    falls = {aspect: was - now for aspect, (was, now) in rates.items() if was is not None and now is not None}
    worst = max(falls, key=falls.__getitem__, default=None)
    if worst is None or falls[worst] <= 0:
        return
    # Main fails an old failure at least now and then, and it fell less than half as much as the worst check.
    case.old_failures = [
        key for key, fall in falls.items() if key != COMPLETES and rates[key][0] != 1 and fall < falls[worst] / 2
    ]
    if not case.old_failures:
        return
    case.draft_example = next(place for place, trial in enumerate(draft) if trial.holds(worst) is False)
    if (offset := case.draft[case.draft_example].offset) is not None:
        case.why = one_line(read(offset).why(case.old_failures), 500)
