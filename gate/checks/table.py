"""The table of checks. A class is named as text, so that its module is imported only when a case uses it."""

import pkgutil
from functools import cache

from gate.core.check import Check

RASA_ASSERTIONS = {
    "flow_started": "rasa.flows:FlowStarted",
    "flow_completed": "rasa.flows:FlowCompleted",
    "flow_cancelled": "rasa.flows:FlowCancelled",
    "pattern_clarification_contains": "rasa.flows:ClarificationContains",
    "action_executed": "rasa.flows:ActionExecuted",
    "slot_was_set": "rasa.slots:SlotWasSet",
    "slot_was_not_set": "rasa.slots:SlotWasNotSet",
    "bot_uttered": "rasa.messages:BotUttered",
    "bot_did_not_utter": "rasa.messages:BotDidNotUtter",
    "generative_response_is_relevant": "rasa.generative:ResponseIsRelevant",
    "generative_response_is_grounded": "rasa.generative:ResponseIsGrounded",
    "skill_activated": "rasa.flows:SkillActivated",
    "skill_completed": "rasa.flows:SkillCompleted",
    "skill_cancelled": "rasa.flows:SkillCancelled",
    "skill_interrupted": "rasa.flows:SkillInterrupted",
    "skill_resumed": "rasa.flows:SkillResumed",
    "ordered_block_entered": "rasa.flows:BlockEntered",
    "ordered_block_completed": "rasa.flows:BlockCompleted",
    "ordered_block_cancelled": "rasa.flows:BlockCancelled",
    "ordered_block_interrupted": "rasa.flows:BlockInterrupted",
    "ordered_block_resumed": "rasa.flows:BlockResumed",
    "memory_was_set": "rasa.slots:MemoryWasSet",
    "memory_was_not_set": "rasa.slots:MemoryWasNotSet",
    "memory_was_cleared": "rasa.slots:MemoryWasCleared",
    "tool_executed": "rasa.tools:ToolExecuted",
    "tools_within_one_turn": "rasa.tools:ToolsWithinOneTurn",
}
"""The checks that a Rasa test file may list under `assertions`."""

CHECKS = {
    "contains": "text:Contains",
    "contains_any": "text:ContainsAny",
    "contains_answer": "answers:ContainsAnswer",
    "not_contains": "text:NotContains",
    "equals": "text:Equals",
    "regex": "text:Regex",
    "intent": "text:Intent",
    "tool_called": "tools:ToolCalled",
    "tool_not_called": "tools:ToolNotCalled",
    "tool_order": "tools:ToolOrder",
    "json": "json_reply:Json",
    "json_schema": "json_reply:JsonSchema",
    "python": "python:Python",
    "max_latency_ms": "latency:MaxLatency",
    **RASA_ASSERTIONS,
    "bot": "rasa.messages:Bot",
    "utter": "rasa.messages:Utter",
    "tool_goals": "watsonx:ToolGoals",
    "semantic": "judged:Semantic",
    "relevant": "judged:Relevant",
    "grounded": "judged:Grounded",
}
"""Each key of `expect`, with the module under gate/checks/ and the class that implement it."""


@cache
def check_class(kind: str) -> type[Check]:
    found: type[Check] = pkgutil.resolve_name(f"gate.checks.{CHECKS[kind]}")
    return found
