"""Scores a finished conversation: every check, then the rubric."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from gate.core.case import Case, Criterion, Rubric
from gate.core.check import Needs, Scope
from gate.core.errors import FaultKind, TrialError
from gate.core.transcript import Transcript
from gate.core.trial import CheckResult, Judgement, Outcome, Trial
from gate.core.user_code import CallFunction
from gate.llm.meter import Meter

if TYPE_CHECKING:  # it is slow to import, and most runs need no judge
    from gate.judge.model_judge import ModelJudge

_NOT_SHOWN = {
    Needs.TOOLS: 'its tool calls; have each reply carry "tool_calls", as [] where there are none',
    Needs.INTENT: 'an intent; have each reply carry "intent"',
    Needs.EVENTS: 'its events; have each reply carry "events", as [] where there are none',
}


async def score_trial(
    trial: Trial,
    case: Case,
    judge: "ModelJudge | None",
    threshold: float,
    meter: Meter,
    call_function: CallFunction | None = None,
) -> None:
    """Fills in the trial's checks, judgement, score and outcome. Raises TrialError if the outcome is unknown.

    Called again after an error, it keeps the results that the trial has, so that no judgement is paid for twice.
    """

    async def ask_judge(criterion: str, seen: Transcript, own: float | None, given: Mapping[str, str]) -> Judgement:
        assert judge is not None
        rubric = Rubric((Criterion(criterion, 1.0),))
        return await judge.score(rubric, seen, threshold if own is None else own, meter, given)

    transcript = trial.transcript
    ordered = {None: False} | {index: turn.ordered for index, turn in enumerate(case.turns)}
    scopes = {turn: Scope(transcript, turn, ask_judge, call_function, flag) for turn, flag in ordered.items()}
    remaining = list(case.all_checks())[len(trial.checks) :]
    for turn, check in remaining:
        if check.needs and not _shows(transcript, check.needs):
            result = check.error(f"the agent did not show {_NOT_SHOWN[check.needs]}")
        else:
            result = await check.run_async(scopes[turn])
        result.turn, result.line, result.key = turn, check.line, check.key(turn)
        trial.checks.append(result)
    if remaining and case.format == "rasa":
        _mark_later_failures(trial.checks)

    held = [result.outcome is Outcome.PASSED for result in trial.checks if result.outcome is not Outcome.ERROR]
    for result, (_, check) in zip(trial.checks, case.all_checks(), strict=True):
        if result.outcome is Outcome.ERROR and all(held):  # one failed check fails the trial, whatever the others say
            raise TrialError(FaultKind.CHECK if check.calls else FaultKind.NOT_SHOWN, result.reason)
    scores = [sum(held) / len(held)] if held else []
    passed = all(held)
    if case.rubric:
        assert judge is not None
        trial.judgement = judgement = trial.judgement or await judge.score(case.rubric, transcript, threshold, meter)
        scores.append(judgement.score)
        passed = passed and judgement.reached and not any(failure.happened for failure in judgement.critical_failures)
    trial.score = min(scores, default=1.0)  # only a load case has nothing to test
    trial.outcome = Outcome.PASSED if passed else Outcome.FAILED


def _shows(transcript: Transcript, needs: Needs) -> bool:
    if needs is Needs.TOOLS:
        return transcript.shows_tools
    return transcript.shows_intents if needs is Needs.INTENT else transcript.shows_events


def _mark_later_failures(results: Sequence[CheckResult]) -> None:
    """Rasa stops at a case's first failure. gate goes on, so that both sides are measured alike, and says so."""
    failures = [result for result in results if result.outcome is Outcome.FAILED]
    if not failures or (first := failures[0].turn) is None:
        return
    for result in failures:
        if result.turn != first:
            result.reason += f"; this may only follow from the failure at turn {first + 1}"
