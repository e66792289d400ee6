"""Checks on the tools that the agent called."""

from collections.abc import Sequence
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator

from gate.checks.assignment import assign
from gate.checks.lists import AllOf, ListCheck, OneOrMore
from gate.config.validation import DataMap, Model, Text
from gate.core.check import Demand, Needs, Scope
from gate.core.json_data import matches
from gate.core.text import as_text, one_line
from gate.core.transcript import ToolCall
from gate.core.trial import CheckDetails, CheckResult

CallPattern = dict[str, Any]
"""A tool's `name` and, optionally, `arguments` that the call must include."""


class ToolMatch(Model):
    name: Text
    arguments: DataMap | None = None


def _from_name(value: object) -> object:
    return {"name": value} if isinstance(value, str) else value


def _as_patterns(tools: list[ToolMatch]) -> list[CallPattern]:
    return [{"name": tool.name} | ({"arguments": tool.arguments} if tool.arguments else {}) for tool in tools]


class ToolCheck(ListCheck[CallPattern]):
    shape = Annotated[OneOrMore[Annotated[ToolMatch, BeforeValidator(_from_name)]], AfterValidator(_as_patterns)]
    needs = Needs.TOOLS

    @property
    def tool_names(self) -> list[str]:
        return [tool["name"] for tool in self.value]

    def _arguments_not_shown(self, calls: list[ToolCall]) -> CheckResult | None:
        """An error, if the check names the arguments of a call that the agent reported by its name alone."""
        for call in calls:
            if any(_may_match(tool, call) and not call_matches(tool, call) for tool in self.value):
                return self.error(f'the arguments of `{call.name}` were not shown; have each call carry "arguments"')
        return None


class ToolCalled(ToolCheck):
    """Each listed call needs a call of its own, so a tool that is listed twice must be called twice."""

    kind = "tool_called"
    demand = Demand.CALL

    def run(self, scope: Scope) -> CheckResult:
        calls = scope.tool_calls
        met = assign([[at for at, call in enumerate(calls) if call_matches(tool, call)] for tool in self.value])
        missing = [tool for index, tool in enumerate(self.value) if index not in met]
        possible = assign([[at for at, call in enumerate(calls) if _may_match(tool, call)] for tool in self.value])
        if missing and len(possible) == len(self.value) and (error := self._arguments_not_shown(calls)):
            return error
        failure = "; ".join(dict.fromkeys(_why_missing(tool, calls) for tool in missing)) or None
        expected = f"calls {', '.join(map(_format_pattern, self.value))}"
        details = CheckDetails(self.tool_names, calls=self.value if failure else [])
        return self.result(failure, expected, format_calls(calls), details=details)

    def lost_in(self, others: Sequence[Self]) -> list[CallPattern] | None:
        lost: list[CallPattern] = []
        for name in dict.fromkeys(self.tool_names):  # two checks may be met by one call, so one must hold all of a tool
            olds = [tool for tool in self.value if tool["name"] == name]
            kept = (
                assign([[at for at, new in enumerate(other.value) if matches(old, new)] for old in olds])
                for other in others
            )
            most = max(kept, key=len, default={})
            lost += [old for index, old in enumerate(olds) if index not in most]
        return lost or None


class ToolNotCalled(ToolCheck, AllOf[CallPattern]):
    kind = "tool_not_called"
    demand = Demand.NOT_CALL

    def run(self, scope: Scope) -> CheckResult:
        calls = scope.tool_calls
        made = [tool for tool in self.value if any(call_matches(tool, call) for call in calls)]
        if not made and (error := self._arguments_not_shown(calls)):
            return error
        failure = "called " + ", ".join(f"`{_format_pattern(tool)}`" for tool in made) if made else None
        expected = f"does not call {', '.join(map(_format_pattern, self.value))}"
        return self.result(failure, expected, format_calls(calls), details=CheckDetails(calls=made) if made else None)

    def item_implies(self, new: CallPattern, old: CallPattern) -> bool:
        return matches(new, old)


class ToolOrder(ToolCheck):
    """The listed calls must come in this order, and none may come early. Other calls may come between them."""

    kind = "tool_order"
    demand = Demand.CALL
    in_order = True

    def run(self, scope: Scope) -> CheckResult:
        calls = scope.tool_calls
        if error := self._arguments_not_shown(calls):
            return error
        failure = self._failure(calls)
        expected = "\n".join(map(_format_pattern, self.value))
        actual = "\n".join(call.name for call in calls)
        details = CheckDetails(self.tool_names, calls=self.value if failure else [])
        return self.result(failure, expected, actual or "no tool calls", diff=bool(actual), details=details)

    def _failure(self, calls: list[ToolCall]) -> str | None:
        tools = self.value
        reached = 0
        for call in calls:
            fits = [call_matches(tool, call) for tool in tools]
            if reached < len(tools) and fits[reached]:
                reached += 1
            elif any(fits[reached:]) and not any(fits[:reached]):
                return f"called `{call.name}` before `{tools[reached]['name']}`"
        if reached == len(tools):
            return None
        return _why_missing(tools[reached], calls)

    def is_implied_by(self, other: Self) -> bool:
        remaining = iter(other.value)  # `in` consumes it, so this tests for a subsequence
        return all(tool in remaining for tool in self.value)


def call_matches(tool: CallPattern, call: ToolCall) -> bool:
    return call.name == tool["name"] and ("arguments" not in tool or matches(tool["arguments"], call.arguments))


def _may_match(tool: CallPattern, call: ToolCall) -> bool:
    return call_matches(tool, call) or (call.name == tool["name"] and call.arguments is None)


def format_call(name: str, arguments: object) -> str:
    return f"{name}({one_line(as_text(arguments), 300)})" if arguments else name


def format_calls(calls: list[ToolCall]) -> str:
    return "\n".join(format_call(call.name, call.arguments) for call in calls) or "no tool calls"


def _format_pattern(tool: CallPattern) -> str:
    return format_call(tool["name"], tool.get("arguments"))


def _why_missing(tool: CallPattern, calls: list[ToolCall]) -> str:
    if any(call_matches(tool, call) for call in calls):
        return f"did not call `{tool['name']}` again"
    if near := next((call for call in calls if call.name == tool["name"]), None):
        given = one_line(as_text(near.arguments or {}))
        return f"called `{near.name}` with {given}, not {one_line(as_text(tool['arguments']))}"
    return f"did not call `{tool['name']}`"
