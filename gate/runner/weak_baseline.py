"""Keeps a run from passing when its baseline could show nothing, and says what to do about it."""

from gate.core.errors import Fault
from gate.core.run import CaseResult, Change, Run
from gate.core.text import count, some_of
from gate.core.trial import Outcome
from gate.store.plan import Plan
from gate.verdict.unmeasured import TRIES

_ACCEPT = "use the label gate:accept or --accept"
_CHECK_KEYS = "check the agent's keys and the services that it needs"


def note_weak_baseline(run: Run, plan: Plan, baseline_down: Fault | None, unmeasured: int) -> None:
    """`unmeasured` is the number of cases that ask for something, if main passes none of them."""
    hint = _what_the_copy_lacks(plan)
    totals, cases = run.totals, [case for case in run.cases if not case.known_failure]
    only_main_fails = sum(case.change is Change.FIXED or _main_never_passes(case, Outcome.PASSED) for case in cases)
    both_fail = sum(case.change is Change.STILL_FAILING or _main_never_passes(case, Outcome.FAILED) for case in cases)
    trouble = baseline_down.message if baseline_down else run.baseline_note if plan.baseline_missing else None
    is_undecided = any(case.undecided for case in cases)
    if trouble and (is_undecided or any(case.outcome in (Outcome.FAILED, Outcome.ERROR) for case in cases)):
        run.unknowns.append(f"not every case passes, and there is no baseline to compare with: {trouble}")
    elif baseline_down:
        run.warnings.insert(0, f"the baseline is down: {trouble}")
    elif unmeasured:
        tries = "in its record" if run.baseline == "recorded" else f"in {TRIES} tries each"
        run.unknowns.append(
            f"main passes none of the {count(unmeasured, 'case')} that ask for something, {tries}, so no regression"
            f" could show; {hint or _CHECK_KEYS}; if this change repairs main, {_ACCEPT}"
        )
    elif plan.named_in_code and only_main_fails and both_fail and not plan.request.accept:
        run.unknowns.append(
            f"main fails {count(only_main_fails, 'case')} that the draft passes, perhaps for want of a file that"
            f" its code names, so {count(both_fail, 'case')} that both fail may have regressed;"
            f" {hint}; if main does not need it, {_ACCEPT}"
        )
    elif totals.baseline_pass_rate == 0 and totals.failed:
        found = "main passes no case" if totals.passed else "no case passes on either side"
        run.warnings.append(f"{found}, so a regression could hardly show; {hint or _CHECK_KEYS}")
    elif hint and both_fail and (only_main_fails or plan.named_in_code):
        run.warnings.append(f"if main should pass the cases that it fails here: {hint}")
    if hint and is_undecided:
        run.unknowns.append(hint)


def _main_never_passes(case: CaseResult, on_draft: Outcome) -> bool:
    """Covers the cases that a stray crash kept from being called fixed or still failing."""
    on_main = {trial.outcome for trial in case.baseline} - {Outcome.ERROR}
    is_open = case.change in (Change.UNCHANGED, Change.UNCONFIRMED)
    return is_open and case.outcome is on_draft and on_main == {Outcome.FAILED}


def _what_the_copy_lacks(plan: Plan) -> str:
    if not plan.not_copied:
        return ""
    likeliest_first = sorted(plan.not_copied, key=lambda path: path not in plan.named_in_code)
    return (
        f"the copy of main lacks {some_of(likeliest_first)}, which git does not hold;"
        " list what the agent needs under `baseline.borrow`, or make it in `baseline.setup`"
    )
