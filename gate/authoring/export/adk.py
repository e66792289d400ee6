"""Writes cases as the watsonx Orchestrate ADK's ground truth: a story, tool goals and text goals."""

import re
import unicodedata
from collections import Counter
from typing import Any

from gate.cases.formats.watsonx_adk import AGENT_TAG, split_reference
from gate.checks.answers import ContainsAnswer
from gate.checks.call_patterns import fewest
from gate.checks.judged import Semantic
from gate.checks.rasa.tools import ToolExecuted
from gate.checks.text import Contains, ContainsAny, Equals, Intent, NotContains, Regex
from gate.checks.tools import ToolCalled, ToolOrder
from gate.checks.watsonx import ToolGoals
from gate.core.case import Case
from gate.core.check import Check
from gate.core.text import quoted

_DESCRIBED: dict[type[Check], str] = {
    ContainsAny: "Mentions at least one of {}.",
    ContainsAnswer: "Gives one of the answers {}.",
    NotContains: "Does not mention {}.",
    Equals: "Says {}.",
    Regex: "Matches the pattern {}.",
    Intent: "Handles the request as the intent {}.",
}
_UNSUPPORTED = ("mocks", "mock_all", "threshold", "load", "critical", "known_failure", "watch")
_ANY_ANSWER = "A relevant and helpful answer to the user's request."


def file_names(cases: list[Case]) -> list[str]:
    """A unique file name for each case. None ends in agent.json, because the ADK skips such files."""
    taken: set[str] = set()
    repeats: Counter[str] = Counter()
    names = []
    for case in cases:
        plain = unicodedata.normalize("NFKD", case.name).encode("ascii", "ignore").decode().lower()
        stem = re.sub(r"[^a-z0-9_]+", "-", plain)[:80].strip("-") or "case"
        name = stem = stem + "-case" * stem.endswith("agent")
        while name in taken:
            repeats[stem] += 1
            name = f"{stem}-{repeats[stem] + 1}"
        taken.add(name)
        names.append(f"{name}.json")
    return names


def ground_truth(case: Case, agent: str | None) -> tuple[dict[str, Any], list[str]]:
    """Returns the content of the file, and a note for each part of the case that is changed or lost."""
    goals = _GoalBuilder()
    for turn, check in case.all_checks():
        goals.add(check)
        if turn is not None and (case.script or case.turns[1:]):
            goals.losses.append("checks no longer belong to one turn")
    if rubric := case.rubric:
        demands = [item.text for item in rubric.criteria] + [f"Never: {text}" for text in rubric.critical_failures]
        goals.describe("\n".join(demands), "the rubric")
    links, details = goals.finish()
    said = [turn.user for turn in case.turns]
    metadata = case.metadata | (case.turns[0].metadata if case.turns else {})
    simulated = case.script is not None
    data = {
        "agent": agent or next((tag.removeprefix(AGENT_TAG) for tag in case.tags if tag.startswith(AGENT_TAG)), None),
        "dataset_name": case.name,
        "story": _story(case),
        "starting_sentence": said[0] if said else None,
        "user_prompts": said[1:] if said[1:] and not simulated else None,
        "max_user_turns": case.limits.max_turns and case.limits.max_turns + len(said) if simulated else len(said),
        "runtime_context": case.variables | metadata or None,
        "file_upload": case.setup.get("file_upload"),
        "goals": links,
        "goal_details": details,
    }
    losses = goals.losses
    if said[1:] and simulated:
        losses.append("turns after the first become part of the story")
    if not case.enabled:
        losses.append("it is no longer switched off")
    dropped = [part for part in _UNSUPPORTED if getattr(case, part)]
    dropped += [key for key in case.setup if key != "file_upload"]
    dropped += ["limits"] * bool(case.limits.max_messages or case.limits.max_cost)
    dropped += ["the metadata of later turns"] * any(turn.metadata != case.turns[0].metadata for turn in case.turns)
    dropped += ["humanDelayMs"] * any(turn.human_delay_ms for turn in case.turns)
    losses += [f"loses {part}" for part in dropped]
    return {key: value for key, value in data.items() if value is not None}, list(dict.fromkeys(losses))


def _story(case: Case) -> str:
    """The story also lists the later turns, for releases of the evaluator that ignore `user_prompts`."""
    if case.script is None and case.format == "adk":
        return case.description
    if case.script is not None and not case.turns[1:]:
        return case.script
    lines = [f"{number}. {turn.user}" for number, turn in enumerate(case.turns, 1)]
    ending = f"After that: {case.script}" if case.script else "After that, end the conversation."
    return "\n".join(["Send these messages word for word, one at a time:", *lines, ending])


class _GoalBuilder:
    def __init__(self) -> None:
        self.losses: list[str] = []
        self._tools: list[dict[str, Any]] = []
        self._texts: list[tuple[str, list[str]]] = []
        self._described: list[str] = []
        self._keywords: list[str] = []
        self._names: set[str] = {"summarize"}

    def add(self, check: Check) -> None:
        kind, value = check.kind, check.value
        if isinstance(check, ToolGoals):
            names = {goal["name"]: self._name(goal["name"]) for goal in value}
            self._tools += [
                goal | {"name": names[goal["name"]], "after": [names[name] for name in goal["after"]]} for goal in value
            ]
        elif isinstance(check, ToolCalled | ToolOrder):
            self._add_tools(list(filter(fewest, value)), ordered=check.in_order)
            self.losses += [f"loses `{key}` of {kind}" for key in ("times", "where") for tool in value if key in tool]
        elif isinstance(check, Semantic):
            self._texts.append(split_reference(value["reference"] or _ANY_ANSWER))
            self.losses += ["loses the threshold of semantic"] * (value["threshold"] is not None)
        elif isinstance(check, Contains):
            self._keywords += value
            self.losses.append("contains becomes keywords, which a model judges")
        elif type(check) in _DESCRIBED:
            self.describe(_DESCRIBED[type(check)].format(quoted(value).replace('", "', '" or "')), kind)
        elif isinstance(check, ToolExecuted):
            self._add_tools([{"name": value["tool_name"], "arguments": value.get("arguments")}], ordered=False)
            self.losses.append("tool_executed keeps only its tool and arguments")
        else:
            self.losses.append(f"loses {kind}")

    def describe(self, text: str, what: str) -> None:
        self._described.append(text)
        self.losses.append(f"{what} becomes text that a model judges")

    def _name(self, wanted: str, number: int = 0) -> str:
        while (name := f"{wanted}-{number}" if number else wanted) in self._names:
            number += 1
        self._names.add(name)
        return name

    def _add_tools(self, tools: list[dict[str, Any]], *, ordered: bool) -> None:
        """Each goal needs a call of its own, so checks that one call would satisfy share a goal."""
        used: list[dict[str, Any]] = []
        for tool in tools:
            arguments = tool.get("arguments") or {}
            same = (
                goal
                for goal in self._tools
                if goal["tool"] == tool["name"]
                and not (ordered and (goal in used or (used and self._precedes(goal, used[-1]))))
                and all((goal["arguments"] or {}).get(key, item) == item for key, item in arguments.items())
            )
            if (goal := next(same, None)) is None:
                goal = {"name": self._name(tool["name"], 1), "tool": tool["name"], "matching": {}, "after": []}
                self._tools.append(goal)
            goal["arguments"] = (goal.get("arguments") or {}) | arguments
            if ordered and used and used[-1]["name"] not in goal["after"]:
                goal["after"].append(used[-1]["name"])
            used.append(goal)
            self.losses += ["arguments are compared without letter case or list order"] * bool(arguments)

    def _precedes(self, first: dict[str, Any], second: dict[str, Any]) -> bool:
        after = {goal["name"]: goal["after"] for goal in self._tools}
        seen, left = set(), list(second["after"])
        while left:
            if (name := left.pop()) not in seen:
                seen.add(name)
                left += after[name]
        return first["name"] in seen

    def finish(self) -> tuple[dict[str, list[str]], list[dict[str, Any]]]:
        """The values of `goals` and `goal_details`."""
        texts = list(self._texts)
        if self._described or self._keywords:
            response = "\n".join(self._described) or f"An answer that mentions {quoted(self._keywords)}."
            texts.append((response, list(dict.fromkeys(self._keywords))))
        if not texts and not self._tools:
            texts.append((_ANY_ANSWER, []))
            self.losses.append("no check is left, so its one goal asks for a helpful answer")
        details: list[dict[str, Any]] = []
        links: dict[str, list[str]] = {goal["name"]: [] for goal in self._tools}
        for goal in self._tools:
            arguments = {"IGNORE": None} if goal["arguments"] == {} else goal["arguments"]
            detail = {"type": "tool_call", "name": goal["name"], "tool_name": goal["tool"], "args": arguments}
            if goal["matching"] and goal["arguments"]:
                detail["arg_matching"] = goal["matching"]
            details.append(detail)
            for earlier in goal["after"]:
                links[earlier].append(goal["name"])
        last = [name for name, later in links.items() if not later]
        for index, (response, keywords) in enumerate(texts):
            name = self._name("summarize", 2) if index else "summarize"
            details.append({"type": "text", "name": name, "response": response, "keywords": keywords})
            for earlier in last:
                links[earlier].append(name)
            if not last:
                links[name] = []
        return links, details
