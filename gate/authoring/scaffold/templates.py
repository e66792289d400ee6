"""The kinds of case that `gate new case` starts."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from gate.authoring.writing import scalar
from gate.checks.judged import Semantic
from gate.checks.text import Contains, ContainsAny, Equals, NotContains
from gate.checks.tools import ToolCalled

DECLINES = ("don't know", "do not know", "don’t know", "cannot", "can't", "can’t", "could not", "couldn't", "couldn’t",
            "unable", "no information", "don't have", "don’t have", "do not have", "not sure")  # fmt: skip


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


def choices(expected: str) -> list[str]:
    return [part.strip() for part in expected.split("||") if part.strip()] or [expected]


def as_yaml(name: str, template: Template, said: Sequence[str], expected: str, *, off: str = "") -> str:
    """The text of a new case. If `off` gives a reason, the case is switched off with that as a comment."""
    lines = [f"name: {scalar(name)}"] + [f"enabled: false  # {off}"] * bool(off)
    if template is Template.SIMULATED:
        lines += [
            "# A model plays the user from this. Numbered steps work too.",
            f"script: {scalar(' '.join(said))}",
            "# A judge scores each of these. For weights and critical failures, write a `rubric`.",
            "criteria:",
            f"  - {scalar(expected)}",
        ]
    else:
        lines += ["turns:", *(f"  - user: {scalar(text)}" for text in said), "    expect:"]
        lines += [f"      {line}" for line in _checks(template, expected)]
    if template is Template.MULTI_TURN:
        lines.append("# Any turn may have its own `expect`. One here, at the margin, covers the whole conversation.")
    if template is Template.TOOLS:
        lines += [
            "# The real tool is called, unless it is mocked:",
            "# mocks:",
            f"#   - {{tool: {scalar(expected)}, returns: {{status: shipped}}}}",
        ]
    return "\n".join(lines) + "\n"


def _checks(template: Template, expected: str) -> list[str]:
    phrases = choices(expected)
    if template is Template.EXACT:
        return [f"{Equals.kind}: {scalar(expected)}"]
    if template is Template.SEMANTIC:
        return [f"{Semantic.kind}: {{reference: {scalar(expected)}}}"]
    if template is Template.TOOLS:
        return [f"{ToolCalled.kind}:", f"  - name: {scalar(expected)}", "    # arguments: {id: A-1001}"]
    if template is Template.UNANSWERABLE:
        return [
            f"{NotContains.kind}: {_listed(phrases)}",
            f"{ContainsAny.kind}:  # the ways in which it declines",
            *(f"  - {scalar(phrase)}" for phrase in DECLINES),
        ]
    return [f"{(ContainsAny if phrases[1:] else Contains).kind}: {_listed(phrases)}"]


def _listed(texts: Sequence[str]) -> str:
    return f"[{', '.join(map(scalar, texts))}]"
