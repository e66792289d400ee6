"""Rasa's assertions on what the agent ran: flows, actions, skills and ordered blocks."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, model_validator

from gate.checks.lists import OneOrMore
from gate.checks.rasa.events import EventCheck, EventWindow, as_data, format_event, literal
from gate.config.validation import Model, Text
from gate.core.check import Scope
from gate.core.json_data import dig, items
from gate.core.text import as_text, one_line
from gate.core.trial import CheckResult

_CLARIFICATION = "pattern_clarification"

Operator = Annotated[Literal["any", "all"], BeforeValidator(lambda value: str(value).lower())]


class FlowsStarted(Model):
    operator: Operator
    flow_ids: OneOrMore[Text]

    @model_validator(mode="after")
    def _all_takes_one_flow(self) -> Self:
        if self.operator == "all" and len(self.flow_ids) > 1:
            raise ValueError('the operator "all" takes exactly one flow id; write one flow_started for each flow')
        return self


def _from_flow_id(value: object) -> object:
    return {"operator": "all", "flow_ids": [value]} if isinstance(value, str) else value


class FlowStarted(EventCheck):
    kind = "flow_started"
    shape: ClassVar[Any] = Annotated[as_data(FlowsStarted), BeforeValidator(_from_flow_id)]
    value: dict[str, Any]

    def run(self, scope: Scope) -> CheckResult:
        window = EventWindow(self, scope)
        flows = " or ".join(self.value["flow_ids"])
        starts = (window.find("flow_started", flow_id=flow) for flow in self.value["flow_ids"])
        others = one_line(", ".join(as_text(event.get("flow_id")) for event in window.of("flow_started").values()), 120)
        failure = f"the flow {flows} did not start" + (f" ({others} did)" if others else "")
        return window.require(next((at for at in starts if at is not None), None), f"flow_started: {flows}", failure)


class FlowEnded(Model):
    flow_id: Text
    flow_step_id: Text | None = None


class FlowEndCheck(EventCheck):
    """Looks for the event that has the same name as the check."""

    shape = as_data(FlowEnded, "flow_id")
    value: dict[str, str]

    def run(self, scope: Scope) -> CheckResult:
        window = EventWindow(self, scope)
        flow, step = self.value["flow_id"], self.value.get("flow_step_id")
        expected = [format_event({"event": self.kind, "flow_id": flow, "step_id": step})]
        how = self.kind.removeprefix("flow_")
        if (at := window.find(self.kind, flow_id=flow)) is None:
            return window.failed(expected, f"the flow {flow} was not {how}")
        if step and (actual := as_text(window.events[at].get("step_id"))) != step:
            return window.failed(expected, f"the flow {flow} was {how} at the step {one_line(actual)}, not {step}")
        return window.passed(expected, at)


class FlowCompleted(FlowEndCheck):
    kind = "flow_completed"


class FlowCancelled(FlowEndCheck):
    kind = "flow_cancelled"


class Clarification(Model):
    operator: Operator | None = None
    flow_ids: OneOrMore[Text] | None = None
    names: OneOrMore[Text] | None = None

    @model_validator(mode="after")
    def _names_or_flow_ids(self) -> Self:
        if self.model_fields_set not in ({"names"}, {"operator", "flow_ids"}):
            raise ValueError('the clarification is not fully described; give "operator" and "flow_ids"')
        return self


def _from_names(value: object) -> object:
    return value if isinstance(value, dict) else {"names": value}


class ClarificationContains(EventCheck):
    kind = "pattern_clarification_contains"
    shape: ClassVar[Any] = Annotated[as_data(Clarification), BeforeValidator(_from_names)]
    value: dict[str, Any]

    def run(self, scope: Scope) -> CheckResult:
        window = EventWindow(self, scope)
        key = "names" if "names" in self.value else "clarification_ids"
        options = self.value.get("names") or self.value["flow_ids"]
        any_of = self.value.get("operator") == "any"
        expected = [f"flow_started: {_CLARIFICATION} {key}={'any of ' * any_of}{literal(options)}"]
        if (at := window.find("flow_started", flow_id=_CLARIFICATION)) is None:
            return window.failed(expected, "did not ask for clarification")
        offered = [as_text(option) for option in items(dig(window.events[at], "metadata", key))]
        if set(offered) & set(options) if any_of else set(offered) == set(options):
            return window.passed(expected, at)
        how = "any of" if any_of else "exactly"
        return window.failed(expected, f"offered {literal(offered)}, not {how} {literal(options)}")


class ActionExecuted(EventCheck):
    kind = "action_executed"
    shape = Text
    value: str

    def run(self, scope: Scope) -> CheckResult:
        window = EventWindow(self, scope, with_opening=True)
        at = window.find("action", name=self.value)
        return window.require(at, f"action: {self.value}", f"the action {self.value} did not run")


class Skill(Model):
    skill_id: Text


class SkillAtStep(Skill):
    step_id: Text | None = None


class Block(Skill):
    block_id: Text


class BlockAtStep(Block):
    step_id: Text | None = None


def _event_check(event: str, fields: Any) -> type[EventCheck]:
    """The class of a check that is named after an event, and looks for one with the fields that the user gave."""

    class EventHappened(EventCheck):
        kind = event
        shape = fields
        value: dict[str, str]

        def run(self, scope: Scope) -> CheckResult:
            window = EventWindow(self, scope)
            expected = format_event({"event": event, **self.value})
            return window.require(window.find(event, **self.value), expected, f"there was no {expected}")

    return EventHappened


SkillActivated = _event_check("skill_activated", as_data(Skill, "skill_id"))
SkillCompleted = _event_check("skill_completed", as_data(Skill, "skill_id"))
SkillCancelled = _event_check("skill_cancelled", as_data(SkillAtStep, "skill_id"))
SkillInterrupted = _event_check("skill_interrupted", as_data(SkillAtStep, "skill_id"))
SkillResumed = _event_check("skill_resumed", as_data(SkillAtStep, "skill_id"))
BlockEntered = _event_check("ordered_block_entered", as_data(Block))
BlockCompleted = _event_check("ordered_block_completed", as_data(BlockAtStep))
BlockCancelled = _event_check("ordered_block_cancelled", as_data(BlockAtStep))
BlockInterrupted = _event_check("ordered_block_interrupted", as_data(BlockAtStep))
BlockResumed = _event_check("ordered_block_resumed", as_data(BlockAtStep))
