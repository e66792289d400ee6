"""Checks on the tools that the agent called."""

from typing import Any

from gate.checks.scope import CheckKind, Scope, result
from gate.core.case import Check
from gate.core.matching import matches
from gate.core.text import as_text, one_line
from gate.core.transcript import ToolCall
from gate.core.trial import CheckResult


def spell(name: str, arguments: Any) -> str:
    return f"{name}({one_line(as_text(arguments), 300)})" if arguments else name


def _wanted(tool: dict[str, Any]) -> str:
    return spell(tool["name"], tool.get("arguments"))


def _made(calls: list[ToolCall]) -> str:
    return "\n".join(spell(call.name, call.arguments) for call in calls) or "no tool calls"


def _is(tool: dict[str, Any], call: ToolCall) -> bool:
    return call.name == tool["name"] and ("arguments" not in tool or matches(tool["arguments"], call.arguments))


def _why_missing(tool: dict[str, Any], calls: list[ToolCall]) -> str:
    if near := next((call for call in calls if call.name == tool["name"]), None):
        given = one_line(as_text(near.arguments or {}))
        return f"called `{near.name}` with {given}, not {one_line(as_text(tool['arguments']))}"
    return f"did not call `{tool['name']}`"


def _tool_called(check: Check, scope: Scope) -> CheckResult:
    calls = scope.transcript.tool_calls(scope.turn)
    missing = [tool for tool in check.value if not any(_is(tool, call) for call in calls)]
    failure = "; ".join(_why_missing(tool, calls) for tool in missing) or None
    return result(check, failure, f"calls {', '.join(map(_wanted, check.value))}", _made(calls))


def _tool_not_called(check: Check, scope: Scope) -> CheckResult:
    calls = scope.transcript.tool_calls(scope.turn)
    made = [f"`{_wanted(tool)}`" for tool in check.value if any(_is(tool, call) for call in calls)]
    failure = f"called {', '.join(made)}" if made else None
    return result(check, failure, f"does not call {', '.join(map(_wanted, check.value))}", _made(calls))


def _tool_order(check: Check, scope: Scope) -> CheckResult:
    """The calls occur in this order, with any others between them, and none is made before its turn."""
    calls = scope.transcript.tool_calls(scope.turn)
    tools = check.value
    failure = None
    reached = 0
    for call in calls:
        if reached < len(tools) and _is(tools[reached], call):
            reached += 1
        elif any(_is(tool, call) for tool in tools[reached:]) and not any(_is(tool, call) for tool in tools[:reached]):
            failure = f"called `{call.name}` before `{tools[reached]['name']}`"
            break
    if failure is None and reached < len(tools):
        again = any(_is(tools[reached], call) for call in calls)
        failure = f"did not call `{tools[reached]['name']}` again" if again else _why_missing(tools[reached], calls)
    actual = "\n".join(call.name for call in calls)
    return result(check, failure, "\n".join(map(_wanted, tools)), actual or "no tool calls", diff=bool(actual))


CHECKS = {
    "tool_called": CheckKind(_tool_called, needs="tools"),
    "tool_not_called": CheckKind(_tool_not_called, needs="tools"),
    "tool_order": CheckKind(_tool_order, needs="tools"),
}
