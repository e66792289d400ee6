"""The tool goals of a watsonx ADK case: the calls that must be made, in which order, and with which arguments."""

import contextlib
import datetime
import difflib
import graphlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, Field, model_validator

from gate.checks.call_patterns import format_call, format_calls
from gate.config.validation import DataMap, Many, Model, Text
from gate.core.check import Check, Demand, Needs, Scope
from gate.core.errors import InputError, refuse
from gate.core.text import as_text, one_line
from gate.core.transcript import ToolCall
from gate.core.trial import CheckDetails, CheckResult

Matching = Literal["strict", "fuzzy", "optional", "ignore"]
GoalData = dict[str, Any]  # the fields of Goal
MAX_GOALS = 500

_ANYTHING = "<IGNORE>"
_ABSENT = object()
_MIN_SIMILARITY = 0.8
_LONGEST_COMPARED = 2000  # characters; the comparison of two texts is quadratic
_NUMBER = re.compile(r"\s*[-+]?(\d{1,100}\.?\d{0,100}|\.\d{1,100})([eE][-+]?\d{1,3})?\s*")
_DATE_FORMATS = ("%Y/%m/%d", "%m/%d/%Y", "%B %d %Y", "%b %d %Y", "%d %B %Y", "%d %b %Y")


def argument_paths(arguments: Mapping[str, Any], above: str = "") -> Iterator[str]:
    """Every key of the arguments. A nested key is written as a.b."""
    for key, value in arguments.items():
        yield above + key
        if isinstance(value, dict):
            yield from argument_paths(value, f"{above}{key}.")


def sort_goals(earlier: Mapping[str, Iterable[str]]) -> list[str]:
    """Puts each goal after those that it waits for. Raises InputError if they wait for each other."""
    try:
        return list(graphlib.TopologicalSorter(earlier).static_order())
    except graphlib.CycleError as error:
        raise refuse(f"the goals wait for each other ({' → '.join(error.args[1])})", "remove one link") from None


class Goal(Model):
    name: Text
    tool: Text
    arguments: DataMap | None = Field(None, description="Left out, the call must have none. {} takes any.")
    matching: dict[str, Matching] = Field(default_factory=dict)
    after: Many[Text] = Field(default_factory=list)

    @model_validator(mode="after")
    def _matching_names_arguments(self) -> Self:
        if self.arguments and (unknown := sorted(self.matching.keys() - set(argument_paths(self.arguments)))):
            raise ValueError(
                f'the goal "{self.name}" has no argument "{unknown[0]}" to match; add it, or drop its rule'
            )
        return self


def _valid_graph(goals: list[Goal]) -> list[GoalData]:
    earlier = {goal.name: goal.after for goal in goals}
    if len(earlier) < len(goals):
        raise ValueError("two goals have the same name; number them")
    try:
        names = sort_goals(earlier)
    except InputError as error:
        raise ValueError(str(error)) from None
    if unknown := [name for name in names if name not in earlier]:
        raise ValueError(f'there is no goal "{unknown[0]}"; add it, or correct "after"')
    return [goal.model_dump() for goal in goals]


class ToolGoals(Check):
    kind = "tool_goals"
    shape = Annotated[Many[Goal], Field(min_length=1, max_length=MAX_GOALS), AfterValidator(_valid_graph)]
    needs = Needs.TOOLS
    demand = Demand.CALL
    value: list[GoalData]

    @property
    def tool_names(self) -> list[str]:
        return [goal["tool"] for goal in self.value]

    def run(self, scope: Scope) -> CheckResult:
        calls = scope.tool_calls
        expected = "\n".join(
            f"{goal['name']}: {format_call(goal['tool'], goal['arguments'])}"
            + (f", after {' and '.join(goal['after'])}" if goal["after"] else "")
            for goal in self.value
        )
        details = CheckDetails(self.tool_names)
        if misses := list(_misses(self.value, calls)):
            called = {call.name for call in calls}
            details.calls = [{"name": tool} for tool in self.tool_names if tool not in called]
            details.early_call, details.wrong_arguments = misses[0].early_call, misses[0].wrong_arguments
        failure = "; ".join(miss.reason for miss in misses) or None
        return self.result(failure, expected, format_calls(calls), details=details)


class _Miss(NamedTuple):
    reason: str
    early_call: str | None = None
    wrong_arguments: str | None = None


def _wrong_arguments(goal: GoalData, call: ToolCall) -> list[str]:
    if goal["arguments"] is None:
        return ["with arguments, where none are expected"] if call.arguments else []
    return list(_differences(goal["arguments"], call.arguments, goal["matching"]))


def _misses(goals: list[GoalData], calls: list[ToolCall]) -> Iterator[_Miss]:
    """Each call meets at most one goal. If several are ready for it, it meets the one with the most arguments."""
    met: dict[str, int] = {}
    early: dict[str, list[str]] = {}
    for index, call in enumerate(calls):
        fitting = [goal for goal in goals if goal["tool"] == call.name and not _wrong_arguments(goal, call)]
        waiting = [goal for goal in fitting if goal["name"] not in met]
        if ready := [goal for goal in waiting if met.keys() >= set(goal["after"])]:
            met[max(ready, key=lambda goal: len(goal["arguments"] or ()))["name"]] = index
        elif waiting and len(waiting) == len(fitting):  # else it only repeats a call that met a goal
            early[waiting[0]["name"]] = [name for name in waiting[0]["after"] if name not in met]
            met[waiting[0]["name"]] = index
    taken = set(met.values())
    spare = [call for index, call in enumerate(calls) if index not in taken]
    tools = {goal["name"]: goal["tool"] for goal in goals}
    for goal in goals:
        name, tool = goal["name"], goal["tool"]
        if name not in met:
            near = [_wrong_arguments(goal, call) for call in spare if call.name == tool]
            if wrong := min(filter(None, near), key=len, default=None):
                yield _Miss(f"called `{tool}` {' and '.join(wrong)}", wrong_arguments=tool)
            else:
                yield _Miss(f"did not call `{format_call(tool, goal['arguments'])}`")
        elif skipped := [other for other in early.get(name, ()) if other in met]:
            yield _Miss(f"called `{tool}` before `{tools[skipped[0]]}`", early_call=tool)


def _normalise(value: Any) -> Any:
    """Removes differences in letter case, in the order of lists and in how numbers are written."""
    if isinstance(value, dict):
        return {key: _normalise(item) for key, item in value.items()}
    if isinstance(value, list):
        return sorted(map(_normalise, value), key=lambda item: json.dumps(item, sort_keys=True))
    if _NUMBER.fullmatch(text := str(value)):
        plain = f"{Decimal(text):f}"
        return plain.rstrip("0").rstrip(".") if "." in plain else plain
    return text.casefold()


def _parse_date(text: str) -> datetime.datetime | None:
    with contextlib.suppress(ValueError):
        return datetime.datetime.fromisoformat(text.upper()).replace(tzinfo=None)
    bare = re.sub(r",|(?<=\d)(st|nd|rd|th)\b", "", text)
    for form in _DATE_FORMATS:
        with contextlib.suppress(ValueError):
            return datetime.datetime.strptime(bare, form)
    return None


def _is_similar(wanted: Any, actual: Any) -> bool:
    """The rule "fuzzy": the same number or date, or texts with the same numbers and mostly the same words."""
    one, other = (as_text(_normalise(value))[:_LONGEST_COMPARED] for value in (wanted, actual))
    if _NUMBER.fullmatch(one) and _NUMBER.fullmatch(other):
        return abs(Decimal(one) - Decimal(other)) <= Decimal("0.001")
    if (first := _parse_date(one)) and (second := _parse_date(other)):
        return first == second
    if set(re.findall(r"\d+", one)) - set(re.findall(r"\d+", other)):
        return False
    ours, theirs = (set(re.findall(r"\w+", text)) for text in (one, other))
    if ours and (ours <= theirs or (theirs <= ours and 2 * len(theirs) >= len(ours))):
        return True
    return difflib.SequenceMatcher(None, one, other, autojunk=False).ratio() >= _MIN_SIMILARITY


def _differences(
    wanted: Any, actual: Any, rules: dict[str, str], path: str = "", rule: str = "strict"
) -> Iterator[str]:
    """Compares arguments as the ADK does. A rule also applies to nested values. Extra arguments are allowed."""
    if isinstance(wanted, dict):
        for key, value in wanted.items():
            inner = f"{path}.{key}" if path else key
            given = actual.get(key, _ABSENT) if isinstance(actual, dict) else _ABSENT
            yield from _differences(value, given, rules, inner, rules.get(inner, rule))
    elif rule == "ignore" or wanted == _ANYTHING:
        return
    elif actual is _ABSENT:
        if rule != "optional":
            yield f"without {path}"
    elif _normalise(wanted) != _normalise(actual) and not (rule == "fuzzy" and _is_similar(wanted, actual)):
        yield f"with {path} {_as_json(actual)}, not {_as_json(wanted)}"


def _as_json(value: Any) -> str:
    return one_line(json.dumps(value, ensure_ascii=False, default=str), 80)
