"""Checks that the judge decides. Each asks it to score one criterion."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field

from gate.config.validation import Model, Share, Text
from gate.config.yaml_tree import is_null, typed
from gate.core import rounding
from gate.core.check import Check, Demand, Needs, Scope
from gate.core.text import one_line
from gate.core.transcript import Transcript
from gate.core.trial import CheckResult, Outcome

_SOUND = (
    "deals well with what the user asked: it is relevant, follows the user's instructions, makes nothing up "
    "beyond the tool results, and asks back where the request is unclear."
)
_LIKE_REFERENCE = (
    "agrees with the reference, which is either a good answer or a description of what the agent should do. "
    "The wording may differ; facts and numbers may not."
)
_GROUNDED = "says only what {source}, courtesies aside. Any added fact, opinion or personal claim scores 0."


@dataclass(frozen=True, slots=True)
class JudgeTask:
    criterion: str  # a sentence without its subject, which is the text that is judged
    expected: str  # the same demand, worded for reports
    given: dict[str, str] = field(default_factory=dict)  # texts that the criterion refers to, by title


RELEVANCE = JudgeTask(
    "addresses what the user asked, and stays on that subject.", "a reply that addresses the user's message"
)


def grounded_in(source: str) -> JudgeTask:
    return JudgeTask(_GROUNDED.format(source="the source says"), f"a reply that rests on: {source}", {"Source": source})


class JudgedCheck(Check):
    value: dict[str, Any]  # an optional `threshold`, and the fields of the subclass's shape
    needs_judge = True

    async def judge(self, scope: Scope, task: JudgeTask, message: str | None = None) -> CheckResult:
        """Has the judge score one `message`, or else the replies in `scope`."""
        given = task.given
        if message is not None:
            subject, given = "The message to judge", given | {"Message to judge": message}
        elif scope.turn is None and len(scope.replies) > 1:
            subject = "Everything the agent says"
        else:
            subject = "The agent's last reply"
        # Later turns are left out, because they cannot have influenced this reply.
        seen = Transcript(scope.transcript.exchanges[: None if scope.turn is None else scope.turn + 1])
        assert scope.ask_judge is not None
        judgement = await scope.ask_judge(f"{subject} {task.criterion}", seen, self.value.get("threshold"), given)
        why = one_line(judgement.criteria[0].reason or judgement.verdict, 400)
        below = "" if judgement.reached else f", below {rounding.in_full(judgement.threshold)}"
        score = rounding.score(judgement.score, judgement.threshold)
        reason = f"{self.kind} scored {score}{below}" + (f": {why}" if why else "")
        if judgement.reached:
            return CheckResult(self.kind, Outcome.PASSED, reason, task.expected)
        return CheckResult(self.kind, Outcome.FAILED, reason, task.expected, scope.text if message is None else message)

    def is_implied_by(self, other: Self) -> bool:
        old, new = self.value.get("threshold"), other.value.get("threshold")
        is_raised = bool(old and new and new >= old)
        return other.value == (self.value | {"threshold": new} if is_raised else self.value)


class RelevantOptions(Model):
    threshold: Share | None = None


class SemanticOptions(RelevantOptions):
    reference: Text | None = Field(None, description="A good answer, or a description of what the agent should do.")


class GroundedOptions(RelevantOptions):
    source: Text | None = Field(None, description="What the reply must rest on. Default: the results of tool calls.")


def _shape(model: type[Model], text_key: str | None = None) -> Any:
    """Also accepts `true` or no value for the defaults, and a bare text for the field `text_key`."""

    def expand(value: object) -> object:
        if isinstance(value, dict):
            return value
        if is_null(value) or typed(value) is True:
            return {}
        if typed(value) is False:
            raise ValueError("a check cannot be switched off; remove it")
        if text_key and isinstance(value, list) and all(isinstance(item, str) for item in value):
            return {text_key: "\n".join(value)}
        if text_key is None:
            raise ValueError("this check takes no text; write `true`, or `{threshold: 0.9}`")
        return {text_key: value}

    return Annotated[model, BeforeValidator(expand), AfterValidator(lambda options: options.model_dump())]


class Semantic(JudgedCheck):
    kind = "semantic"
    shape = _shape(SemanticOptions, "reference")
    value_optional = True

    async def run_async(self, scope: Scope) -> CheckResult:
        if reference := self.value.get("reference"):
            return await self.judge(scope, JudgeTask(_LIKE_REFERENCE, reference, {"Reference": reference}))
        return await self.judge(scope, JudgeTask(_SOUND, "a relevant and sound reply"))


class Relevant(JudgedCheck):
    kind = "relevant"
    shape = _shape(RelevantOptions)
    value_optional = True

    async def run_async(self, scope: Scope) -> CheckResult:
        return await self.judge(scope, RELEVANCE)


class Grounded(JudgedCheck):
    kind = "grounded"
    shape = _shape(GroundedOptions, "source")
    value_optional = True
    not_shown_remedy = "give the check its source"
    demand = Demand.STAY_GROUNDED

    @property
    def needs(self) -> Needs | None:
        return None if self.value.get("source") else Needs.TOOLS

    async def run_async(self, scope: Scope) -> CheckResult:
        if source := self.value.get("source"):
            return await self.judge(scope, grounded_in(source))
        criterion = _GROUNDED.format(source="the tool results or the user said")
        return await self.judge(scope, JudgeTask(criterion, "a reply that rests on the results of its tools"))
