"""The kinds of case that `gate new case` starts."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from gate.authoring.scaffold.starter import starter_file
from gate.config.loader import Config


class Template(StrEnum):
    EXACT = "exact"
    FLEXIBLE = "flexible"
    SEMANTIC = "semantic"
    MULTI_TURN = "multi-turn"
    SIMULATED = "simulated"
    TOOLS = "tools"
    UNANSWERABLE = "unanswerable"


@dataclass(frozen=True, slots=True)
class Outline:
    """What a template is for, what it asks, and the example that stands in for an answer not given."""

    summary: str
    question: str
    expected: str
    said: tuple[str, ...] = ("When do you open?",)
    opening: str = "What does the user say?"
    judged: bool = False


OUTLINES = {
    Template.EXACT: Outline("the reply, word for word", "What must the reply be?", "We open at 9:30."),
    Template.FLEXIBLE: Outline(
        "the reply holds one of some phrases", "What must the reply hold (a || b: either)?", "9:30 || half past nine"
    ),
    Template.SEMANTIC: Outline(
        "a judge compares the meaning", "What would a good answer be?", "The shop opens at 9:30.", judged=True
    ),
    Template.MULTI_TURN: Outline(
        "several messages, sent in order",
        "What must the last reply hold (a || b: either)?",
        "5 working days",
        ("I want my money back", "The order is A-1001"),
    ),
    Template.SIMULATED: Outline(
        "a model plays the user, and a judge scores",
        "What must the agent do?",
        "Refunds the order and says when the money will arrive",
        ("You want a refund for order A-1001. Give the number only when you are asked for it.",),
        "Who is the user, and what do they want?",
        judged=True,
    ),
    Template.TOOLS: Outline(
        "a tool is called", "Which tool must be called?", "find_order", ("Where is order A-1001?",)
    ),
    Template.UNANSWERABLE: Outline(
        "the agent admits that it does not know",
        "Which words would show an invented answer (a || b: either)?",
        "password is",
        ("What is the office wifi password?",),
    ),
}


def why_off(template: Template, config: Config | None, *, uses_example: bool) -> str:
    """What the user has to do before the new case can be played. Empty if it is ready."""
    if uses_example:
        return "put your own words in place of the example, then switch it on"
    if OUTLINES[template].judged and config and not config.judge:
        return "add a `judge` to gate.yaml, then switch it on"
    return ""


def as_yaml(name: str, template: Template, said: Sequence[str], expected: str, *, off: str = "") -> str:
    """The text of a new case. If `off` gives a reason, the case is switched off with that as a comment."""
    phrases = [part.strip() for part in expected.split("||") if part.strip()] or [expected]
    return starter_file(
        "case.yaml", name=name, template=template, said=said, expected=expected, phrases=phrases, off=off
    )
