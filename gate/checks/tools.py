"""Checks on the tools that the agent called."""

import itertools
from collections.abc import Sequence
from typing import Any, ClassVar, Self

from gate.checks import matchers
from gate.checks.assignment import assign
from gate.checks.call_patterns import (
    CallPattern,
    CountedCalls,
    PlainCalls,
    breaks_ban,
    call_matches,
    fewest,
    format_calls,
    format_pattern,
    format_times,
    is_narrower,
    may_match,
    most,
    pattern_problem,
    why_missing,
)
from gate.checks.lists import AllOf, ListCheck
from gate.core.check import Demand, Needs, Scope
from gate.core.errors import Problem
from gate.core.text import count
from gate.core.transcript import ToolCall
from gate.core.trial import CheckDetails, CheckResult


class ToolCheck(ListCheck[CallPattern]):
    shape: ClassVar[Any] = PlainCalls
    needs = Needs.TOOLS

    @property
    def tool_names(self) -> list[str]:
        return [tool["name"] for tool in self.value]

    @property
    def unfilled(self) -> list[str]:
        ranges = (bounds for tool in self.value for bounds in (tool.get("times", {}), *tool.get("where", {}).values()))
        return matchers.unfilled_bounds(*ranges)

    def problem(self) -> Problem | None:
        return next(filter(None, map(pattern_problem, self.value)), None)

    def _arguments_not_shown(self, calls: list[ToolCall]) -> CheckResult | None:
        """An error, if the check names the arguments of a call that the agent reported by its name alone."""
        for call in calls:
            if any(may_match(tool, call) and not call_matches(tool, call) for tool in self.value):
                return self.error(f'the arguments of `{call.name}` were not shown; have each call carry "arguments"')
        return None

    def _not_comparable(self, bans: list[CallPattern], calls: list[ToolCall]) -> CheckResult | None:
        for tool, call in itertools.product(bans, calls):
            if call.name == tool["name"] and (cause := matchers.not_a_number(tool.get("where", {}), call.arguments)):
                return self.error(f"in a call of `{call.name}`, {cause}")
        return None


class ToolCalled(ToolCheck):
    """A tool that is listed twice must be called twice. One with `times` counts all the calls that match it."""

    kind = "tool_called"
    shape = CountedCalls
    demand = Demand.CALL

    @property
    def only_forbids(self) -> bool:
        return not any(map(fewest, self.value))

    def run(self, scope: Scope) -> CheckResult:
        calls = scope.tool_calls
        listed = [tool for tool in self.value if "times" not in tool]
        met = assign([[at for at, call in enumerate(calls) if call_matches(tool, call)] for tool in listed])
        missing = [tool for index, tool in enumerate(listed) if index not in met]
        possible = assign([[at for at, call in enumerate(calls) if may_match(tool, call)] for tool in listed])
        reasons = [why_missing(tool, calls) for tool in missing]
        has_failed, is_open = len(possible) < len(listed), bool(missing)
        for tool in (tool for tool in self.value if "times" in tool):
            surely, perhaps = (sum(fits(tool, call) for call in calls) for fits in (call_matches, may_match))
            surely = surely if most(tool) else sum(breaks_ban(tool, call) for call in calls)
            if surely > most(tool) or perhaps < fewest(tool):
                has_failed = True
                reasons.append(_why_miscounted(tool, surely) if surely else why_missing(tool, calls))
            is_open |= surely < fewest(tool) or perhaps > most(tool)
        if is_open and not has_failed and (error := self._arguments_not_shown(calls)):
            return error
        if not reasons and (error := self._not_comparable([it for it in self.value if not most(it)], calls)):
            return error
        failure = "; ".join(dict.fromkeys(reasons)) or None
        expected = f"calls {', '.join(map(format_pattern, self.value))}"
        demanded = list(filter(fewest, self.value))
        details = CheckDetails([tool["name"] for tool in demanded], calls=demanded if failure else [])
        return self.result(failure, expected, format_calls(calls), details=details)

    def lost_in(self, others: Sequence[Self]) -> list[CallPattern] | None:
        lost: list[CallPattern] = []
        for name in dict.fromkeys(self.tool_names):  # two checks may be met by one call, so one must hold all of a tool
            olds = [tool for tool in self.value if tool["name"] == name and "times" not in tool]
            best = max((_kept_by(other.value, olds) for other in others), key=len, default={})
            lost += [old for index, old in enumerate(olds) if index not in best]
        news = [new for other in others for new in other.value]
        return lost + [old for old in self.value if "times" in old and not _count_is_kept(old, news)] or None


def _why_miscounted(tool: CallPattern, times: int) -> str:
    pattern = format_pattern({key: part for key, part in tool.items() if key != "times"})
    return f"called `{pattern}` {count(times, 'time')}, expected {format_times(tool)}"


def _kept_by(news: list[CallPattern], olds: list[CallPattern]) -> dict[int, int]:
    """Gives as many of the old patterns as possible a call of their own that the new patterns demand."""
    listed = [new for new in news if "times" not in new]
    counted = ([new] * min(fewest(new), len(olds)) for new in news if "times" in new)
    found = (
        assign([[at for at, new in enumerate(demanded) if is_narrower(new, old)] for old in olds])
        for demanded in (listed, *counted)
    )
    return max(found, key=len)


def _count_is_kept(old: CallPattern, news: list[CallPattern]) -> bool:
    floor = not fewest(old) or any(is_narrower(new, old) and fewest(new) >= fewest(old) for new in news)
    ceiling = "max" not in old["times"] or any(is_narrower(old, new) and most(new) <= most(old) for new in news)
    return old in news or (floor and ceiling and not matchers.unfilled_bounds(old["times"]))


class ToolNotCalled(ToolCheck, AllOf[CallPattern]):
    kind = "tool_not_called"
    demand = Demand.NOT_CALL

    def run(self, scope: Scope) -> CheckResult:
        calls = scope.tool_calls
        made = [tool for tool in self.value if any(breaks_ban(tool, call) for call in calls)]
        if not made and (error := self._arguments_not_shown(calls) or self._not_comparable(self.value, calls)):
            return error
        failure = "called " + ", ".join(f"`{format_pattern(tool)}`" for tool in made) if made else None
        expected = f"does not call {', '.join(map(format_pattern, self.value))}"
        return self.result(failure, expected, format_calls(calls), details=CheckDetails(calls=made) if made else None)

    def item_implies(self, new: CallPattern, old: CallPattern) -> bool:
        return is_narrower(old, new)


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
        expected = "\n".join(map(format_pattern, self.value))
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
        return why_missing(tools[reached], calls)

    def is_implied_by(self, other: Self) -> bool:
        remaining = iter(other.value)  # `in` consumes it, so this tests for a subsequence
        return all(tool in remaining for tool in self.value)
