"""Rasa's checks on the events of a turn."""

from collections.abc import Sequence
from typing import Any

from gate.checks import event_bot_checks, event_tool_checks
from gate.checks.event_bot_checks import generative_target
from gate.checks.event_view import View, literal, spell
from gate.checks.scope import CheckFunction, CheckKind, Scope
from gate.core.case import Case, Check
from gate.core.events import Event, dig, items
from gate.core.text import as_text, one_line
from gate.core.trial import CheckResult, Outcome

__all__ = ["CHECKS", "generative_target", "note_knock_ons", "text_suffices"]

_CLARIFICATION = "pattern_clarification"
_ENDS = ("completed", "cancelled", "interrupted", "resumed")


def text_suffices(check: Check) -> bool:
    """Whether this event check asks only for the text of a reply, which every agent shows."""
    if check.kind == "bot":
        return bool(check.value.get("step") != "opening")
    is_utterance = check.kind in ("bot_uttered", "bot_did_not_utter")
    return is_utterance and not (check.value.get("utter_name") or check.value.get("buttons"))


def note_knock_ons(case: Case, results: Sequence[CheckResult]) -> None:
    """Rasa stops at a case's first failure. We go on, so that both sides are measured alike, and mark what follows."""
    failures = [found for found in results if found.outcome is Outcome.FAILED]
    if case.format != "rasa" or not failures or (first := failures[0].turn) is None:
        return
    for found in failures:
        if found.turn != first:
            found.reason += f"; this may only follow from the failure at turn {first + 1}"


def _where(events: dict[int, Event], **fields: Any) -> list[int]:
    return [at for at, event in events.items() if all(event.get(key) == value for key, value in fields.items())]


def _flow_started(check: Check, scope: Scope) -> CheckResult:
    view = View(check, scope)
    started = view.of("flow_started")
    flows = " or ".join(check.value["flow_ids"])
    for flow in check.value["flow_ids"]:
        if found := _where(started, flow_id=flow):
            return view.passed([f"flow_started: {flows}"], found[0])
    others = one_line(", ".join(as_text(event.get("flow_id")) for event in started.values()), 120)
    failure = f"the flow {flows} did not start" + (f" ({others} did)" if others else "")
    return view.failed([f"flow_started: {flows}"], failure)


def _flow_ended(check: Check, scope: Scope) -> CheckResult:
    view = View(check, scope)
    flow, step = check.value["flow_id"], check.value.get("flow_step_id")
    wanted = [spell({"event": check.kind, "flow_id": flow, "step_id": step})]
    how = check.kind.removeprefix("flow_")
    if not (found := _where(view.of(check.kind), flow_id=flow)):
        return view.failed(wanted, f"the flow {flow} was not {how}")
    if step and (actual := as_text(view.events[found[0]].get("step_id"))) != step:
        return view.failed(wanted, f"the flow {flow} was {how} at the step {one_line(actual)}, not {step}")
    return view.passed(wanted, found[0])


def _clarification(check: Check, scope: Scope) -> CheckResult:
    view = View(check, scope)
    key = "names" if "names" in check.value else "clarification_ids"
    options = check.value.get("names") or check.value["flow_ids"]
    overlap = check.value.get("operator") == "any"
    wanted = [f"flow_started: {_CLARIFICATION} {key}={'any of ' * overlap}{literal(options)}"]
    if not (found := _where(view.of("flow_started"), flow_id=_CLARIFICATION)):
        return view.failed(wanted, "did not ask for clarification")
    offered = [as_text(option) for option in items(dig(view.events[found[0]], "metadata", key))]
    if set(offered) & set(options) if overlap else set(offered) == set(options):
        return view.passed(wanted, found[0])
    return view.failed(
        wanted, f"offered {literal(offered)}, not {'any of' if overlap else 'exactly'} {literal(options)}"
    )


def _action_executed(check: Check, scope: Scope) -> CheckResult:
    view = View(check, scope, opening=True)
    wanted = [f"action: {check.value}"]
    if found := _where(view.of("action"), name=check.value):
        return view.passed(wanted, found[0])
    return view.failed(wanted, f"the action {check.value} did not run")


def _happened(check: Check, scope: Scope) -> CheckResult:
    """A check of a skill or an ordered block, which has the name and the fields of its event."""
    view = View(check, scope)
    wanted = [spell({"event": check.kind, **check.value})]
    if found := _where(view.of(check.kind), **check.value):
        return view.passed(wanted, found[0])
    return view.failed(wanted, f"there was no {wanted[0]}")


class _Store:
    """The writes to slots or to memory that a check can see. Clearing memory writes null."""

    def __init__(self, check: Check, scope: Scope) -> None:
        self.noun = check.kind.partition("_")[0]
        self.step = check.value[0].get("step")
        self.view = View(check, scope, opening=True, step=self.step)
        self._events = self.view.of("slot") if self.noun == "slot" else self.view.of("memory_set", "memory_cleared")
        kind = "slot" if self.noun == "slot" else "memory_cleared" if "cleared" in check.kind else "memory_set"
        self.wanted = [
            f"{'no ' * ('_not_' in check.kind)}{kind}: {entry['name']}"
            + (f" = {literal(entry['value'])}" if "value" in entry else "")
            for entry in check.value
        ]

    def writes(self, name: str) -> dict[int, Any]:
        return {
            at: None if event["event"] == "memory_cleared" else event.get("value")
            for at, event in self._events.items()
            if event.get("name" if self.noun == "slot" else "key") == name
        }


def _fitting(entry: dict[str, Any], writes: dict[int, Any]) -> list[int]:
    return [at for at, value in writes.items() if "value" not in entry or value == entry["value"]]


def _was_set(check: Check, scope: Scope) -> CheckResult:
    store = _Store(check, scope)
    last = None
    for entry in check.value:
        writes = store.writes(entry["name"])
        if store.noun == "memory":
            writes = {at: value for at, value in writes.items() if value is not None}
        if not (found := _fitting(entry, writes)):
            how = f"set to {literal(writes[max(writes)])}, not {literal(entry['value'])}" if writes else "not set"
            return store.view.failed(store.wanted, f"the {store.noun} {entry['name']} was {how}")
        last = found[0]
    return store.view.passed(store.wanted, last)


def _was_not_set(check: Check, scope: Scope) -> CheckResult:
    """In step mode any write counts. As an assertion only the last one does, and a reset to null is no setting."""
    store = _Store(check, scope)
    last = None
    for entry in check.value:
        if (writes := store.writes(entry["name"])) and not store.step:
            last = max(writes)
            writes = {last: writes[last]} if writes[last] is not None or "value" in entry else {}
        if found := _fitting(entry, writes):
            failure = f"the {store.noun} {entry['name']} was set to {literal(writes[found[0]])}"
            return store.view.failed(store.wanted, failure)
    return store.view.passed(store.wanted, last)


def _was_cleared(check: Check, scope: Scope) -> CheckResult:
    store = _Store(check, scope)
    last = None
    for entry in check.value:
        if not (found := _fitting({"value": None}, store.writes(entry["name"]))):
            return store.view.failed(store.wanted, f"the memory {entry['name']} was not cleared")
        last = found[0]
    return store.view.passed(store.wanted, last)


_FUNCTIONS: dict[str, CheckFunction] = {
    "utter": event_bot_checks.utter,
    "bot_uttered": event_bot_checks.bot_uttered,
    "bot_did_not_utter": event_bot_checks.bot_did_not_utter,
    "flow_started": _flow_started,
    "flow_completed": _flow_ended,
    "flow_cancelled": _flow_ended,
    "pattern_clarification_contains": _clarification,
    "action_executed": _action_executed,
    **dict.fromkeys(("slot_was_set", "memory_was_set"), _was_set),
    **dict.fromkeys(("slot_was_not_set", "memory_was_not_set"), _was_not_set),
    "memory_was_cleared": _was_cleared,
    **{f"skill_{how}": _happened for how in ("activated", *_ENDS)},
    **{f"ordered_block_{how}": _happened for how in ("entered", *_ENDS)},
    "tool_executed": event_tool_checks.tool_executed,
    "tools_within_one_turn": event_tool_checks.tools_within_one_turn,
}

CHECKS = {kind: CheckKind(run, needs="events") for kind, run in _FUNCTIONS.items()}
CHECKS["bot"] = CheckKind(event_bot_checks.bot)
