"""How a case describes tool calls: a name, with `arguments`, `where` and `times`. Reads, matches and prints these."""

import math
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from gate.checks import matchers
from gate.checks.lists import OneOrMore
from gate.config.validation import DataMap, Model, Text
from gate.core.errors import Problem
from gate.core.json_data import as_number, matches
from gate.core.text import as_text, count, one_line
from gate.core.transcript import ToolCall

CallPattern = dict[str, Any]
"""A tool's `name`. It may also hold `arguments` that a call must include, conditions under `where`, and `times`."""


class ToolMatch(Model):
    name: Text
    arguments: DataMap | None = None
    where: matchers.ConditionsShape | None = Field(None, description="Conditions on the arguments.")


class Times(Model):
    min: matchers.Bound = None
    max: matchers.Bound = None


def _from_number(value: object) -> object:
    return value if isinstance(value, dict) else {"min": value, "max": value}


class CountedToolMatch(ToolMatch):
    times: Annotated[Times, BeforeValidator(_from_number)] | None = Field(
        None, description="How many calls must match: a number, or {min, max}."
    )


def _from_name(value: object) -> object:
    return {"name": value} if isinstance(value, str) else value


def _as_patterns(tools: Sequence[ToolMatch]) -> list[CallPattern]:
    patterns = []
    for tool in tools:
        pattern: CallPattern = {key: part for key, part in tool if part}
        if isinstance(times := pattern.get("times"), Times):
            pattern["times"] = times.model_dump(exclude_unset=True)
        patterns.append(pattern)
    return patterns


PlainCalls = Annotated[OneOrMore[Annotated[ToolMatch, BeforeValidator(_from_name)]], AfterValidator(_as_patterns)]
CountedCalls = Annotated[
    OneOrMore[Annotated[CountedToolMatch, BeforeValidator(_from_name)]], AfterValidator(_as_patterns)
]


def pattern_problem(tool: CallPattern) -> Problem | None:
    times = tool.get("times", {})
    if any(number is not None and (number < 0 or number % 1) for number in map(as_number, times.values())):
        return Problem("`times` must be a whole number, from 0 up", "correct it")
    if problem := matchers.range_problem(times) or matchers.conditions_problem(tool.get("where", {})):
        return problem
    if "times" in tool and "max" not in times and not fewest(tool):
        return Problem("any number of calls would meet this `times`", "give it `max`, or a `min` of 1 or more")
    return None


def fewest(tool: CallPattern) -> int:
    """How many calls the pattern demands. A variable that is not filled in yet counts as 1."""
    least = as_number(tool["times"].get("min", 0)) if "times" in tool else None
    return 1 if least is None else int(least)


def most(tool: CallPattern) -> float:
    limit = as_number(tool.get("times", {}).get("max"))
    return math.inf if limit is None else float(limit)


def call_matches(tool: CallPattern, call: ToolCall) -> bool:
    if call.name != tool["name"] or ("arguments" in tool and not matches(tool["arguments"], call.arguments)):
        return False
    return "where" not in tool or (call.arguments is not None and not _mismatches(tool, call))


def breaks_ban(tool: CallPattern, call: ToolCall) -> bool:
    """Like `call_matches`, but one item of a list is enough to meet a condition."""
    plain = {key: part for key, part in tool.items() if key != "where"}
    if not call_matches(plain, call):
        return False
    return "where" not in tool or (call.arguments is not None and matchers.occurs(tool["where"], call.arguments))


def may_match(tool: CallPattern, call: ToolCall) -> bool:
    """Also true of a call whose arguments the agent did not show."""
    return call_matches(tool, call) or (call.name == tool["name"] and call.arguments is None)


def is_narrower(tool: CallPattern, other: CallPattern) -> bool:
    """Whether every call that matches `tool` also matches `other`."""
    arguments = tool.get("arguments", {})
    conditions = {key: {"equals": value} for key, value in arguments.items() if not isinstance(value, dict)}
    conditions |= {key: conditions.get(key, {}) | matcher for key, matcher in tool.get("where", {}).items()}
    return (
        tool["name"] == other["name"]
        and matches(other.get("arguments", {}), arguments)
        and matchers.implies(conditions, other.get("where", {}))
    )


def format_call(name: str, arguments: object) -> str:
    return f"{name}({one_line(as_text(arguments), 300)})" if arguments else name


def format_calls(calls: list[ToolCall]) -> str:
    return "\n".join(format_call(call.name, call.arguments) for call in calls) or "no tool calls"


def format_pattern(tool: CallPattern) -> str:
    text = format_call(tool["name"], tool.get("arguments"))
    text += f" where {matchers.describe(tool['where'])}" if "where" in tool else ""
    return f"{text} ({format_times(tool)})" if "times" in tool else text


def format_times(tool: CallPattern) -> str:
    if most(tool) == math.inf:
        return f"at least {count(fewest(tool), 'time')}"
    limit = count(int(most(tool)), "time")
    if fewest(tool) == most(tool):
        return f"exactly {limit}"
    return f"{fewest(tool)} to {limit}" if fewest(tool) else f"at most {limit}"


def why_missing(tool: CallPattern, calls: list[ToolCall]) -> str:
    if any(call_matches(tool, call) for call in calls):
        return f"did not call `{tool['name']}` again"
    near = next((call for call in calls if call.name == tool["name"]), None)
    if near is None:
        return f"did not call `{tool['name']}`"
    if "arguments" in tool and not matches(tool["arguments"], near.arguments):
        given = one_line(as_text(near.arguments or {}))
        return f"called `{near.name}` with {given}, not {one_line(as_text(tool['arguments']))}"
    return f"called `{near.name}`, but {'; '.join(_mismatches(tool, near)) or 'its arguments were not shown'}"


def _mismatches(tool: CallPattern, call: ToolCall) -> list[str]:
    return list(matchers.mismatches(tool["where"], call.arguments))
