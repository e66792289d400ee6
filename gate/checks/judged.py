"""The judge: a model scores each criterion, and code does the rest. No judgement is ever reused."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from gate.checks import event_checks
from gate.checks.scope import Scope
from gate.core.case import Check, Criterion, Rubric
from gate.core.text import one_line
from gate.core.transcript import Transcript
from gate.core.trial import CheckResult, Judgement, Outcome
from gate.judge import prompt
from gate.judge import reply as judge_reply
from gate.llm.client import Client
from gate.llm.meter import Meter

_SOUND = (
    "{reply} deals well with what the user asked: it is relevant, follows the user's instructions, makes nothing up "
    "beyond the tool results, and asks back where the request is unclear."
)
_LIKE_REFERENCE = (
    "{reply} agrees with the reference, which is either a good answer or a description of what the agent should do. "
    "The wording may differ; facts and numbers may not."
)
_RELEVANT = "{reply} addresses what the user asked, and stays on that subject."
_GROUNDED = "{reply} says only what {source}, courtesies aside. Any added fact, opinion or personal claim scores 0."


@dataclass(frozen=True, slots=True)
class Question:
    """A check, put as a rubric of one criterion."""

    criterion: str
    expected: str  # for reports
    given: dict[str, str] = field(default_factory=dict)


class ModelJudge:
    def __init__(self, client: Client) -> None:
        self._client = client

    async def score(
        self,
        rubric: Rubric,
        transcript: Transcript,
        threshold: float,
        meter: Meter,
        given: Mapping[str, str] | None = None,
    ) -> Judgement:
        messages = prompt.messages(rubric, transcript, given)
        return await self._client.structured(
            messages, judge_reply.schema(rubric), lambda data: judge_reply.read(data, rubric, threshold), meter
        )

    async def check(self, check: Check, scope: Scope, threshold: float, meter: Meter) -> CheckResult:
        value = dict(check.value or {})
        if value.get("threshold") is not None:
            threshold = value["threshold"]
        actual, given = scope.text, {}
        reply = (
            "Everything the agent says" if scope.turn is None and len(scope.replies) > 1 else "The agent's last reply"
        )
        if check.kind.startswith("generative_"):
            target = event_checks.generative_target(check, scope)
            if isinstance(target, CheckResult):
                return target
            actual, value["source"] = target
            reply, given = "The message to judge", {"Message to judge": actual}
        question = _question(check.kind, value.get("reference"), value.get("source"), reply)
        # Later turns are left out: they cannot have had a part in this reply.
        seen = Transcript(scope.transcript.exchanges[: None if scope.turn is None else scope.turn + 1])
        rubric = Rubric((Criterion(question.criterion, 1.0),))
        judgement = await self.score(rubric, seen, threshold, meter, question.given | given)
        why = one_line(judgement.criteria[0].reason or judgement.verdict, 400)
        below = "" if judgement.reached else f", below {threshold:.2f}"
        reason = f"{check.kind} scored {judgement.score:.2f}{below}" + (f": {why}" if why else "")
        if judgement.reached:
            return CheckResult(check.kind, Outcome.PASSED, reason, question.expected)
        return CheckResult(check.kind, Outcome.FAILED, reason, question.expected, actual)


def _question(kind: str, reference: str | None, source: str | None, reply: str) -> Question:
    if kind.endswith("relevant"):
        return Question(_RELEVANT.format(reply=reply), "a reply that addresses the user's message")
    if kind.endswith("grounded") and source:
        criterion = _GROUNDED.format(reply=reply, source="the source says")
        return Question(criterion, f"a reply that rests on: {source}", {"Source": source})
    if kind.endswith("grounded"):
        criterion = _GROUNDED.format(reply=reply, source="the tool results or the user said")
        return Question(criterion, "a reply that rests on the results of its tools")
    if reference:
        return Question(_LIKE_REFERENCE.format(reply=reply), reference, {"Reference": reference})
    return Question(_SOUND.format(reply=reply), "a relevant and sound reply")
