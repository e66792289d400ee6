"""The shapes of Rasa's event checks. Each normal form reads back as itself."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from gate.config.validation import Data, DataMap, Many, Model, Share, Text
from gate.config.yaml_tree import is_null

Step = Literal["turn", "opening"]
"""Marks a check of Rasa's step mode, which sees its own turn alone, or only what came before the first one."""


def _data(value: Any) -> Any:
    """Models as JSON-like data, without the fields that were left out."""
    if isinstance(value, list):
        return [_data(item) for item in value]
    return value.model_dump(exclude_unset=True)


def _shape(model: Any, bare: str | None = None) -> Any:
    """`model` as data. A text in its place stands for the field `bare`."""
    spell_out = BeforeValidator(lambda value: {bare: value} if bare and isinstance(value, str) else value)
    return Annotated[model, spell_out, AfterValidator(_data)]


def _several(shape: Any) -> Any:
    return Annotated[Many[shape], Field(min_length=1)]


def _pattern(pattern: str) -> str:
    from gate.cases.expect import regex_problem

    if cause := regex_problem(pattern):
        raise ValueError(f"{cause}; put a backslash before a bracket or sign meant as text")
    return pattern


Names = Annotated[Many[Text], Field(min_length=1)]
Operator = Annotated[Literal["any", "all"], BeforeValidator(lambda value: str(value).lower())]


class FlowsStarted(Model):
    operator: Operator
    flow_ids: Names

    @model_validator(mode="after")
    def _one_for_all(self) -> Self:
        if self.operator == "all" and len(self.flow_ids) > 1:
            raise ValueError('the operator "all" takes exactly one flow id; write one flow_started for each flow')
        return self


def _flows_started(value: Any) -> Any:
    return {"operator": "all", "flow_ids": [value]} if isinstance(value, str) else value


class FlowEnded(Model):
    flow_id: Text
    flow_step_id: Text | None = None


class Clarification(Model):
    operator: Operator | None = None
    flow_ids: Names | None = None
    names: Names | None = None

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if self.model_fields_set not in ({"names"}, {"operator", "flow_ids"}):
            raise ValueError('the clarification is not fully described; give "operator" and "flow_ids"')
        return self


def _clarification(value: Any) -> Any:
    return value if isinstance(value, dict) else {"names": value}


class Slot(Model):
    name: Text
    value: Data = None
    step: Step | None = None

    verbatim = frozenset({"value"})


class Memory(Model):
    name: Text
    value: Data = None

    verbatim = frozenset({"value"})

    @model_validator(mode="before")
    @classmethod
    def _not_null(cls, data: Any) -> Any:
        if isinstance(data, dict) and "value" in data and is_null(data["value"]):
            raise ValueError('a memory value cannot be null; leave "value" out, or use memory_was_cleared')
        return data


class ClearedMemory(Model):
    name: Text


class BotStep(Model):
    text: Text
    step: Step | None = None

    verbatim = frozenset({"text"})


class UtterStep(Model):
    name: Text
    step: Step | None = None


class Button(Model):
    title: Text
    payload: str | None = None

    verbatim = frozenset({"title"})


class Utterance(Model):
    utter_name: Text | None = None
    text_matches: Annotated[Text, AfterValidator(_pattern)] | None = None
    buttons: Many[Button] | None = None

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not (self.utter_name or self.text_matches or self.buttons):
            raise ValueError('the check names no message; indent "utter_name", "text_matches" or "buttons" under it')
        return self


class Relevant(Model):
    threshold: Share
    utter_name: Text | None = None
    utter_source: Text | None = None


class Grounded(Relevant):
    ground_truth: Text | None = None


class Skill(Model):
    skill_id: Text


class SkillAtStep(Skill):
    step_id: Text | None = None


class Block(Skill):
    block_id: Text


class BlockAtStep(Block):
    step_id: Text | None = None


class ToolRun(Model):
    tool_name: Text
    source: Literal["local", "mcp"]
    mcp_server: Text | None = None
    skill_id: Text | None = None
    arguments: DataMap | None = None
    is_error: bool | None = None

    @model_validator(mode="after")
    def _server_for_mcp(self) -> Self:
        if self.source == "mcp" and not self.mcp_server:
            raise ValueError('"mcp_server" is missing; a tool whose source is mcp needs it')
        if self.source == "local" and self.mcp_server:
            raise ValueError('a local tool has no "mcp_server"; remove it, or make the source mcp')
        return self


class ToolRuns(Model):
    calls: list[ToolRun]
    allow_extra_calls: bool
    ordered: bool = False

    @model_validator(mode="after")
    def _two_or_more(self) -> Self:
        if len(self.calls) < 2:
            raise ValueError('"calls" needs two or more tools; use tool_executed for one')
        return self


ASSERTIONS: dict[str, Any] = {
    "flow_started": Annotated[_shape(FlowsStarted), BeforeValidator(_flows_started)],
    **dict.fromkeys(("flow_completed", "flow_cancelled"), _shape(FlowEnded, "flow_id")),
    "pattern_clarification_contains": Annotated[_shape(Clarification), BeforeValidator(_clarification)],
    "action_executed": Text,
    **dict.fromkeys(("slot_was_set", "slot_was_not_set"), _several(_shape(Slot, "name"))),
    **dict.fromkeys(("bot_uttered", "bot_did_not_utter"), _shape(Utterance)),
    "generative_response_is_relevant": _shape(Relevant),
    "generative_response_is_grounded": _shape(Grounded),
    **dict.fromkeys(("skill_activated", "skill_completed"), _shape(Skill, "skill_id")),
    **dict.fromkeys(("skill_cancelled", "skill_interrupted", "skill_resumed"), _shape(SkillAtStep, "skill_id")),
    "ordered_block_entered": _shape(Block),
    **{f"ordered_block_{end}": _shape(BlockAtStep) for end in ("completed", "cancelled", "interrupted", "resumed")},
    **dict.fromkeys(("memory_was_set", "memory_was_not_set"), _several(_shape(Memory, "name"))),
    "memory_was_cleared": _several(_shape(ClearedMemory, "name")),
    "tool_executed": _shape(ToolRun),
    "tools_within_one_turn": _shape(ToolRuns),
}

KINDS: dict[str, Any] = {**ASSERTIONS, "bot": _shape(BotStep, "text"), "utter": _shape(UtterStep, "name")}
