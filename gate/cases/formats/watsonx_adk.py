"""Reads the ground truth of IBM's watsonx Orchestrate ADK: a story for a simulated user, and goals for the agent."""

import json
from collections.abc import Iterator
from typing import Any, Literal

from pydantic import ConfigDict, Field

from gate.cases.source import Source
from gate.checks.judged import Semantic
from gate.checks.watsonx import MAX_GOALS, Matching, ToolGoals, argument_paths, sort_goals
from gate.config.validation import Count, DataMap, Many, Model, Path, Text, validate
from gate.config.yaml_tree import locate, problem_at, typed
from gate.core.case import Case, CaseLimits, Turn
from gate.core.check import Check
from gate.core.errors import InputError, raise_any
from gate.core.text import did_you_mean, one_line

AGENT_TAG = "agent:"
_KEYWORDS = "The answer must give each of these, in any wording: "


class _LenientModel(Model):
    """IBM ignores the keys that it does not know, so real files hold some."""

    model_config = ConfigDict(extra="ignore")


class GoalDetail(_LenientModel):
    type: Literal["tool_call", "text", "tool_response", "conversational_search", "interaction", "assert_llm"]
    name: Text | None = None
    tool_name: Text | None = None
    args: DataMap | None = None
    arg_matching: dict[str, Matching] = Field(default_factory=dict)
    response: str = ""
    keywords: Many[str] = Field(default_factory=list)
    summary: str = ""
    check: str = ""

    @property
    def reference(self) -> str:
        """The text that the judge compares the conversation with."""
        return join_reference(self.check or self.response or self.summary, self.keywords)


class GroundTruth(_LenientModel):
    story: Text
    goals: dict[str, Many[Text]]
    goal_details: list[GoalDetail] = Field(max_length=MAX_GOALS)
    agent: str = ""
    starting_sentence: str = ""
    user_prompts: list[Text] | None = None
    dataset_name: str = ""
    max_user_turns: Count | None = None
    runtime_context: DataMap = Field(default_factory=dict)
    file_upload: DataMap = Field(default_factory=dict)


def join_reference(response: str, keywords: list[str]) -> str:
    listed = _KEYWORDS + json.dumps(keywords, ensure_ascii=False) if keywords else ""
    return "\n\n".join(part for part in (response, listed) if part.strip())


def split_reference(reference: str) -> tuple[str, list[str]]:
    """The response and the keywords that `join_reference` was given."""
    response, found, listed = reference.rpartition(_KEYWORDS)
    try:
        keywords = [str(keyword) for keyword in json.loads(listed)] if found else []
    except (ValueError, TypeError, RecursionError):
        keywords = []
    return (response.removesuffix("\n\n"), keywords) if keywords else (reference, [])


def read(document: Any, source: Source) -> list[Case]:
    raw = validate(GroundTruth, document, source.shown)
    raise_any(problem_at(source.shown, document, *fault) for fault in _problems(raw))
    checks = _tool_goals(raw, document, source)
    # Unsupported parts go into `setup`. The case is then refused only if it is selected, and the others still run.
    setup: dict[str, Any] = {"file_upload": raw.file_upload} if raw.file_upload else {}
    for index, detail in enumerate(raw.goal_details):
        if detail.type != "tool_call" and detail.type != "interaction" and detail.reference:
            line = locate(document, ["goal_details", index])[0]
            checks.append(Semantic({"reference": detail.reference, "threshold": None}, line))
        elif detail.type != "tool_call":
            setup.setdefault(f"{detail.type} goals", []).append(typed(document["goal_details"][index]))
    opening = [raw.starting_sentence] if raw.starting_sentence.strip() else []
    scripted = bool(opening) and raw.user_prompts is not None
    said = [*opening, *(raw.user_prompts or ())][: raw.max_user_turns]
    left = raw.max_user_turns and raw.max_user_turns - len(said)
    simulated = not scripted and left != 0
    case = Case(
        name=raw.dataset_name.strip() or source.path.stem,
        file=source.file,
        line=locate(document)[0],
        format="adk",
        description="" if simulated else raw.story,
        tags=(AGENT_TAG + raw.agent,) if raw.agent else (),
        variables=raw.runtime_context,
        limits=CaseLimits(max_turns=left if simulated else None),
        turns=tuple(map(Turn, said)),
        script=raw.story if simulated else None,
        checks=tuple(checks),
        setup=setup,
    )
    return [case]


def _problems(raw: GroundTruth) -> Iterator[tuple[Path, str, str]]:
    if not raw.goal_details:
        cause = '"goal_details" is empty, so the case tests nothing'
        yield ["goal_details"], cause, "add a goal, or leave the file out"
    if raw.user_prompts and not raw.starting_sentence.strip():
        yield ["user_prompts"], '"user_prompts" follow a "starting_sentence", which is missing', "add it"
    linked = {name: key for key, later in raw.goals.items() for name in (key, *later)}
    named: set[str] = set()
    for index, detail in enumerate(raw.goal_details):
        at = ("goal_details", index)
        if detail.type in ("text", "assert_llm") and not detail.reference:
            remedy = 'give it a "response" or "keywords"' if detail.type == "text" else 'give it a "check"'
            yield at, "the goal tests nothing", remedy
        if detail.type == "tool_call" and not detail.tool_name:
            yield at, '"tool_name" is missing', "add it"
        if detail.type == "assert_llm":
            continue
        if detail.name is None:
            yield at, '"name" is missing', "add it"
            continue
        if detail.name in named:
            yield at, f'two goals are named "{detail.name}"', "number them"
        elif detail.name not in linked:
            yield at, f'"{detail.name}" is not in "goals"', "add it there, with [] if nothing comes after it"
        named.add(detail.name)
    for name in [name for name in linked if name not in named][:20]:
        remedy = did_you_mean(one_line(name), named, "add it there")
        yield ["goals", linked[name]], f'"{one_line(name)}" is not in "goal_details"', remedy


def _tool_goals(raw: GroundTruth, document: Any, source: Source) -> list[Check]:
    tools = {str(detail.name): detail for detail in raw.goal_details if detail.type == "tool_call"}
    earlier: dict[str, list[str]] = {name: [] for name in (*raw.goals, *tools)}
    for name, later in raw.goals.items():
        for other in later:
            earlier.setdefault(other, []).append(name)
    try:
        order = sort_goals(earlier)
    except InputError as error:
        raise source.refuse(document, ["goals"], error.problems[0].cause, error.problems[0].remedy) from error
    after: dict[str, set[str]] = {}  # for each goal, the nearest tool goals before it, skipping other goals
    for name in order:
        after[name] = {tool for other in earlier[name] for tool in ([other] if other in tools else after[other])}
    value = []
    for index, detail in enumerate(raw.goal_details):
        if detail.type != "tool_call":
            continue
        arguments = {} if detail.args == {"IGNORE": None} else detail.args
        paths = set(argument_paths(arguments or {}))
        for path in detail.arg_matching if arguments else ():
            if path not in paths:
                at = ("goal_details", index, "arg_matching", path)
                raise source.refuse(document, at, f'"{path}" is not in "args"', did_you_mean(path, sorted(paths)))
        goal = {"name": detail.name, "tool": detail.tool_name, "arguments": arguments}
        value.append(goal | {"matching": detail.arg_matching, "after": sorted(after[str(detail.name)])})
    return [ToolGoals(value, locate(document, ["goals"])[0])] if value else []
