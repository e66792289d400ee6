"""Rasa's assertions on the tools that a skill ran."""

from collections import defaultdict
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, model_validator

from gate.checks.assignment import assign
from gate.checks.rasa.events import EventCheck, EventWindow, as_data, format_event
from gate.config.validation import DataMap, Model, Text
from gate.core.check import Check, Scope
from gate.core.json_data import Event, matches
from gate.core.text import count
from gate.core.trial import CheckResult
from gate.transcripts.rasa_tracker import tool_runs

_MAY_BE_HIDDEN = ("mcp_server", "skill_id", "arguments")
_RASAS_OWN_TOOLS = (
    *("activate", "complete", "cancel", "set_fields", "correct", "resolve_tool_confirmation", "listen", "hangup"),
)


class ToolRun(Model):
    tool_name: Text
    source: Literal["local", "mcp"]
    mcp_server: Text | None = None
    skill_id: Text | None = None
    arguments: DataMap | None = None
    is_error: bool | None = None

    @model_validator(mode="after")
    def _server_only_for_mcp(self) -> Self:
        if self.source == "mcp" and not self.mcp_server:
            raise ValueError('"mcp_server" is missing; a tool whose source is mcp needs it')
        if self.source == "local" and self.mcp_server:
            raise ValueError('a local tool has no "mcp_server"; remove it, or make the source mcp')
        return self


class ToolExecuted(EventCheck):
    kind = "tool_executed"
    shape = as_data(ToolRun)
    value: dict[str, Any]

    def run(self, scope: Scope) -> CheckResult:
        window = EventWindow(self, scope)
        runs, wanted = _runs(window), self.value
        expected = [_format_run(wanted)]
        for at, run in runs.items():
            if _matches(wanted, run):
                return window.passed(expected, at)
        if any(_matches(wanted, run, skip_hidden=True) for run in runs.values()):
            return _hidden_fields_error(self, window, [wanted])
        name = wanted["tool_name"]
        if near := next((run for run in runs.values() if run.get("tool_name") == name), None):
            fields = [field for field, value in wanted.items() if not _matches({field: value}, near)]
            return window.failed(expected, f"ran the tool {name}, but with other {' and '.join(fields)}")
        return window.failed(expected, f"did not run the tool {name}")


def _unwrapped(call: object) -> object:
    """Rasa writes each call as `- tool_executed: {...}`."""
    return call["tool_executed"] if isinstance(call, dict) and list(call) == ["tool_executed"] else call


class ToolRuns(Model):
    calls: list[Annotated[ToolRun, BeforeValidator(_unwrapped)]]
    allow_extra_calls: bool
    ordered: bool = False

    @model_validator(mode="after")
    def _two_or_more(self) -> Self:
        if len(self.calls) < 2:
            raise ValueError('"calls" needs two or more tools; use tool_executed for one')
        return self


class ToolsWithinOneTurn(EventCheck):
    kind = "tools_within_one_turn"
    shape = as_data(ToolRuns)
    value: dict[str, Any]

    def run(self, scope: Scope) -> CheckResult:
        window = EventWindow(self, scope)
        calls = self.value["calls"]
        expected = [_format_run(call) for call in calls]
        turns: defaultdict[int, dict[int, Event]] = defaultdict(dict)
        for at, run in _runs(window).items():
            turns[window.turn_numbers[at]][at] = run
        failure = f"did not run {', '.join(call['tool_name'] for call in calls)} within one turn"
        for skip_hidden in (False, True):
            for runs in turns.values():
                options = [
                    [at for at, run in runs.items() if _matches(call, run, skip_hidden=skip_hidden)] for call in calls
                ]
                if len(met := assign(options)) < len(calls):
                    continue
                last = _in_order(options) if self.value.get("ordered") else max(met.values())
                extra = [at for at, run in runs.items() if at not in met.values() and not _is_rasas_own(run)]
                if last is None:
                    failure = "ran the tools in another order"
                elif extra and not self.value["allow_extra_calls"]:
                    failure = f"made {count(len(extra), 'extra tool call')}"
                else:
                    return _hidden_fields_error(self, window, calls) if skip_hidden else window.passed(expected, last)
        return window.failed(expected, failure)


def _runs(window: EventWindow) -> dict[int, Event]:
    return {at: run for at, run in tool_runs(window.events).items() if at >= window.start}


def _is_rasas_own(run: Event) -> bool:
    return run.get("source") != "mcp" and run.get("tool_name") in _RASAS_OWN_TOOLS


def _matches(wanted: dict[str, Any], run: Event, *, skip_hidden: bool = False) -> bool:
    """With `skip_hidden`, a field that the event does not show counts as matching."""

    def field_matches(field: str, value: Any) -> bool:
        if skip_hidden and field in _MAY_BE_HIDDEN and field not in run:
            return True
        actual = run.get(field)
        if field == "arguments":
            given = actual if isinstance(actual, dict) else {}
            return all(key in given and _same_value(value[key], given[key]) for key in value)
        return bool(value == (bool(actual) if field == "is_error" else actual))

    return all(field_matches(field, value) for field, value in wanted.items())


def _same_value(one: Any, other: Any) -> bool:
    """Rasa allows further arguments, but no further keys inside one."""
    return matches(one, other) and matches(other, one)


def _format_run(wanted: dict[str, Any]) -> str:
    return format_event({"event": "tool_executed", **wanted})


def _hidden_fields_error(check: Check, window: EventWindow, calls: list[dict[str, Any]]) -> CheckResult:
    runs = _runs(window).values()
    fields = [
        name for name in _MAY_BE_HIDDEN if any(name in call for call in calls) and any(name not in run for run in runs)
    ]
    return check.error(f"the agent's tool events do not show {' or '.join(fields)}, so this cannot be checked")


def _in_order(options: list[list[int]]) -> int | None:
    """Assigns each call its first matching run after the previous call's. Returns the last position, or None."""
    last = -1
    for positions in options:
        if (last := next((at for at in positions if at > last), -1)) < 0:
            return None
    return last
