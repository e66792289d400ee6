"""Rasa's assertions on skills and ordered blocks."""

from gate.checks.rasa.events import EventCheck, EventWindow, format_event
from gate.checks.rasa.shapes import as_data
from gate.config.validation import Model, Text
from gate.core.check import Scope
from gate.core.trial import CheckResult


class Skill(Model):
    skill_id: Text


class SkillAtStep(Skill):
    step_id: Text | None = None


class Block(Skill):
    block_id: Text


class BlockAtStep(Block):
    step_id: Text | None = None


class EventHappened(EventCheck):
    """Looks for an event that has the check's name and fields."""

    value: dict[str, str]

    def run(self, scope: Scope) -> CheckResult:
        window = EventWindow(self, scope)
        expected = format_event({"event": self.kind, **self.value})
        if (at := window.find(self.kind, **self.value)) is None:
            return window.failed([expected], f"there was no {expected}")
        return window.passed([expected], at)


class SkillActivated(EventHappened):
    kind = "skill_activated"
    shape = as_data(Skill, "skill_id")


class SkillCompleted(EventHappened):
    kind = "skill_completed"
    shape = as_data(Skill, "skill_id")


class SkillCancelled(EventHappened):
    kind = "skill_cancelled"
    shape = as_data(SkillAtStep, "skill_id")


class SkillInterrupted(EventHappened):
    kind = "skill_interrupted"
    shape = as_data(SkillAtStep, "skill_id")


class SkillResumed(EventHappened):
    kind = "skill_resumed"
    shape = as_data(SkillAtStep, "skill_id")


class BlockEntered(EventHappened):
    kind = "ordered_block_entered"
    shape = as_data(Block)


class BlockCompleted(EventHappened):
    kind = "ordered_block_completed"
    shape = as_data(BlockAtStep)


class BlockCancelled(EventHappened):
    kind = "ordered_block_cancelled"
    shape = as_data(BlockAtStep)


class BlockInterrupted(EventHappened):
    kind = "ordered_block_interrupted"
    shape = as_data(BlockAtStep)


class BlockResumed(EventHappened):
    kind = "ordered_block_resumed"
    shape = as_data(BlockAtStep)
