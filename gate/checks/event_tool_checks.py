"""Rasa's checks on the tools that a skill ran."""

from collections import defaultdict
from typing import Any

from gate.checks.event_view import View, spell
from gate.checks.scope import Scope
from gate.core.case import Check
from gate.core.events import Event
from gate.core.text import count
from gate.core.trial import CheckResult
from gate.transcripts.rasa_tracker import tool_runs

_MAY_BE_HIDDEN = ("mcp_server", "skill_id", "arguments")


def _runs(view: View) -> dict[int, Event]:
    return {at: run for at, run in tool_runs(view.events).items() if at >= view.start}


def _fits(wanted: dict[str, Any], run: Event, *, hopeful: bool = False) -> bool:
    """With `hopeful`, a field that the event does not carry counts as fitting."""

    def holds(field: str, value: Any) -> bool:
        if hopeful and field in _MAY_BE_HIDDEN and field not in run:
            return True
        actual = run.get(field)
        if field == "arguments":
            given = actual if isinstance(actual, dict) else {}
            return all(key in given and given[key] == value[key] for key in value)
        return bool(value == (bool(actual) if field == "is_error" else actual))

    return all(holds(field, value) for field, value in wanted.items())


def _spell(wanted: dict[str, Any]) -> str:
    return spell({"event": "tool_executed", **wanted})


def _hidden(view: View, calls: list[dict[str, Any]]) -> CheckResult:
    runs = _runs(view).values()
    fields = [
        name for name in _MAY_BE_HIDDEN if any(name in call for call in calls) and any(name not in r for r in runs)
    ]
    return view.unknown(f"the agent's tool events do not show {' or '.join(fields)}, so this cannot be checked")


def tool_executed(check: Check, scope: Scope) -> CheckResult:
    view = View(check, scope)
    runs, wanted = _runs(view), check.value
    for at, run in runs.items():
        if _fits(wanted, run):
            return view.passed([_spell(wanted)], at)
    if any(_fits(wanted, run, hopeful=True) for run in runs.values()):
        return _hidden(view, [wanted])
    name = wanted["tool_name"]
    if near := next((run for run in runs.values() if run.get("tool_name") == name), None):
        fields = [field for field, value in wanted.items() if not _fits({field: value}, near)]
        return view.failed([_spell(wanted)], f"ran the tool {name}, but with other {' and '.join(fields)}")
    return view.failed([_spell(wanted)], f"did not run the tool {name}")


def tools_within_one_turn(check: Check, scope: Scope) -> CheckResult:
    view = View(check, scope)
    calls, ordered = check.value["calls"], check.value.get("ordered", False)
    wanted = [_spell(call) for call in calls]
    turns: defaultdict[int, dict[int, Event]] = defaultdict(dict)
    for at, run in _runs(view).items():
        turns[view.turn_numbers[at]][at] = run
    failure = f"did not run {', '.join(call['tool_name'] for call in calls)} within one turn"
    for hopeful in (False, True):
        for runs in turns.values():
            options = [[at for at, run in runs.items() if _fits(call, run, hopeful=hopeful)] for call in calls]
            if (last := _in_any_order(options)) is None:
                continue
            if ordered and (last := _in_order(options)) is None:
                failure = "ran the tools in another order"
            elif len(runs) > len(calls) and not check.value["allow_extra_calls"]:
                failure = f"made {count(len(runs) - len(calls), 'extra tool call')}"
            else:
                return _hidden(view, calls) if hopeful else view.passed(wanted, last)
    return view.failed(wanted, failure)


def _in_order(options: list[list[int]]) -> int | None:
    """Each call takes the first of its options after the call before it. Gives the last position taken."""
    last = -1
    for positions in options:
        if (last := next((at for at in positions if at > last), -1)) < 0:
            return None
    return last


def _in_any_order(options: list[list[int]]) -> int | None:
    """Gives each call a run of its own, by augmenting paths: a loose call must not take a stricter one's run."""
    taken: dict[int, int] = {}

    def place(call: int, tried: set[int]) -> bool:
        for at in sorted(options[call], key=taken.__contains__):
            if at not in tried:
                tried.add(at)
                if at not in taken or place(taken[at], tried):
                    taken[at] = call
                    return True
        return False

    return max(taken) if all(place(call, set()) for call in range(len(options))) else None
