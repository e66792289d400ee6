"""Scores a finished conversation: every check, then the rubric."""

from typing import Protocol

from gate.checks import event_checks, goal_checks, reply_checks, tool_checks
from gate.checks.scope import Scope
from gate.core.case import JUDGED_CHECKS, Case, Check, Rubric
from gate.core.codec import digest
from gate.core.errors import FaultKind, TrialError
from gate.core.transcript import Transcript
from gate.core.trial import CheckResult, Judgement, Outcome, Trial
from gate.llm.meter import Meter

CHECKS = reply_checks.CHECKS | tool_checks.CHECKS | event_checks.CHECKS | goal_checks.CHECKS

_NOT_SHOWN = {
    "tools": 'the agent did not show its tool calls; have each reply carry "tool_calls", as [] where there are none',
    "intent": 'the agent did not show an intent; have each reply carry "intent"',
    "events": 'the agent did not show its events; have each reply carry "events", as [] where there are none',
}


class Judge(Protocol):
    """Both methods raise TrialError where the judge could not tell."""

    async def score(self, rubric: Rubric, transcript: Transcript, threshold: float, meter: Meter) -> Judgement: ...

    async def check(self, check: Check, scope: Scope, threshold: float, meter: Meter) -> CheckResult: ...


def needs(check: Check) -> str | None:
    """What an agent must show for this check to be evaluated."""
    if event_checks.text_suffices(check):
        return None
    if check.kind == "bot":  # one that looks at the session's opening
        return "events"
    if check.kind == "grounded" and not (check.value or {}).get("source"):
        return "tools"
    if check.kind in JUDGED_CHECKS:
        return "events" if check.kind.startswith("generative_") else None
    return CHECKS[check.kind].needs


async def score_trial(trial: Trial, case: Case, judge: Judge | None, threshold: float, meter: Meter) -> None:
    """Fill in the trial's checks, judgement, score and outcome. Raises TrialError where it cannot be told."""
    transcript = trial.transcript
    shown = {"tools": transcript.shows_tools, "intent": transcript.shows_intents, "events": transcript.shows_events}
    scopes: dict[int | None, Scope] = {None: Scope(transcript)}
    scopes |= {index: Scope(transcript, index, turn.ordered) for index, turn in enumerate(case.turns)}
    for turn, check in case.all_checks():
        if (needed := needs(check)) and not shown[needed]:
            found = CheckResult(check.kind, Outcome.ERROR, f"{check.kind}: {_NOT_SHOWN[needed]}")
        elif check.kind in JUDGED_CHECKS:
            assert judge is not None
            found = await judge.check(check, scopes[turn], threshold, meter)
        else:
            found = CHECKS[check.kind].run(check, scopes[turn])
        found.turn, found.line, found.key = turn, check.line, digest([turn, check.kind, check.value])[:8]
        trial.checks.append(found)
    event_checks.note_knock_ons(case, trial.checks)

    held = [found.outcome is Outcome.PASSED for found in trial.checks if found.outcome is not Outcome.ERROR]
    unknown = next((found for found in trial.checks if found.outcome is Outcome.ERROR), None)
    if unknown and all(held):  # a check that failed settles the trial, whatever else is unknown
        raise TrialError(FaultKind.NOT_SHOWN, unknown.reason)
    scores = [sum(held) / len(held)] if held else []
    passed = all(held)
    if case.rubric:
        assert judge is not None
        trial.judgement = judgement = await judge.score(case.rubric, transcript, threshold, meter)
        scores.append(judgement.score)
        passed = passed and judgement.reached and not any(failure.happened for failure in judgement.critical_failures)
    trial.score = min(scores, default=1.0)  # only a load case has nothing to test
    trial.outcome = Outcome.PASSED if passed else Outcome.FAILED
