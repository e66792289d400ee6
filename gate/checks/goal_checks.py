"""The tool goals of a watsonx ADK case: which calls, with which arguments, in which order."""

import contextlib
import datetime
import difflib
import json
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from gate.checks.scope import CheckKind, Scope, result
from gate.checks.tool_checks import spell
from gate.core.case import Check
from gate.core.text import as_text, one_line
from gate.core.transcript import ToolCall
from gate.core.trial import CheckResult

Goal = dict[str, Any]
_ANYTHING = "<IGNORE>"
_ABSENT = object()
_ALIKE = 0.8
_LONGEST_COMPARED = 2000  # characters; the comparison of two texts is quadratic
_NUMBER = re.compile(r"\s*[-+]?(\d{1,100}\.?\d{0,100}|\.\d{1,100})([eE][-+]?\d{1,3})?\s*")
_DATE_FORMATS = ("%Y/%m/%d", "%m/%d/%Y", "%B %d %Y", "%b %d %Y", "%d %B %Y", "%d %b %Y")


def _normal(value: Any) -> Any:
    """Without letter case, the order of lists or the spelling of numbers."""
    if isinstance(value, dict):
        return {key: _normal(item) for key, item in value.items()}
    if isinstance(value, list):
        return sorted(map(_normal, value), key=lambda item: json.dumps(item, sort_keys=True))
    if _NUMBER.fullmatch(text := str(value)):
        plain = f"{Decimal(text):f}"
        return plain.rstrip("0").rstrip(".") if "." in plain else plain
    return text.casefold()


def _date(text: str) -> datetime.datetime | None:
    with contextlib.suppress(ValueError):
        return datetime.datetime.fromisoformat(text.upper()).replace(tzinfo=None)
    bare = re.sub(r",|(?<=\d)(st|nd|rd|th)\b", "", text)
    for form in _DATE_FORMATS:
        with contextlib.suppress(ValueError):
            return datetime.datetime.strptime(bare, form)
    return None


def _alike(wanted: Any, actual: Any) -> bool:
    """The same number or date, or texts with the same numbers and much the same words."""
    one, other = (as_text(_normal(value))[:_LONGEST_COMPARED] for value in (wanted, actual))
    if _NUMBER.fullmatch(one) and _NUMBER.fullmatch(other):
        return abs(Decimal(one) - Decimal(other)) <= Decimal("0.001")
    if (first := _date(one)) and (second := _date(other)):
        return first == second
    if set(re.findall(r"\d+", one)) - set(re.findall(r"\d+", other)):
        return False
    ours, theirs = (set(re.findall(r"\w+", text)) for text in (one, other))
    if ours and (ours <= theirs or (theirs <= ours and 2 * len(theirs) >= len(ours))):
        return True
    return difflib.SequenceMatcher(None, one, other, autojunk=False).ratio() >= _ALIKE


def _differences(
    wanted: Any, actual: Any, rules: dict[str, str], path: str = "", rule: str = "strict"
) -> Iterator[str]:
    """A rule for an argument also covers what is inside it. Extra arguments pass."""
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
    elif _normal(wanted) != _normal(actual) and not (rule == "fuzzy" and _alike(wanted, actual)):
        yield f"with {path} {_shown(actual)}, not {_shown(wanted)}"


def _shown(value: Any) -> str:
    return one_line(json.dumps(value, ensure_ascii=False, default=str), 80)


def _wrong_arguments(goal: Goal, call: ToolCall) -> list[str]:
    if goal["arguments"] is None:
        return ["with arguments, where none are expected"] if call.arguments else []
    return list(_differences(goal["arguments"], call.arguments, goal["matching"]))


def _failures(goals: list[Goal], calls: list[ToolCall]) -> Iterator[str]:
    """Each call meets at most one goal: of those whose turn has come, the one that names the most arguments."""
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
                yield f"called `{tool}` {' and '.join(wrong)}"
            else:
                yield f"did not call `{spell(tool, goal['arguments'])}`"
        elif skipped := [other for other in early.get(name, ()) if other in met]:
            yield f"called `{tool}` before `{tools[skipped[0]]}`"


def _tool_goals(check: Check, scope: Scope) -> CheckResult:
    calls = scope.transcript.tool_calls(scope.turn)
    expected = "\n".join(
        f"{goal['name']}: {spell(goal['tool'], goal['arguments'])}"
        + (f", after {' and '.join(goal['after'])}" if goal["after"] else "")
        for goal in check.value
    )
    actual = "\n".join(spell(call.name, call.arguments) for call in calls) or "no tool calls"
    return result(check, "; ".join(_failures(check.value, calls)) or None, expected, actual)


CHECKS = {"tool_goals": CheckKind(_tool_goals, needs="tools")}
