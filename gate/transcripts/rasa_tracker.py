"""Cuts a Rasa tracker into turns, and finds the intent and the tool calls of each."""

from dataclasses import dataclass
from typing import Any

from gate.core.errors import FaultKind, TrialError
from gate.core.events import Event, dig, items, tool_runs
from gate.core.text import as_text
from gate.core.transcript import ToolCall

_BUILT_IN = frozenset(
    f"action_{name}"
    for name in (
        *("listen", "restart", "session_start", "default_fallback", "deactivate_loop", "revert_fallback_events"),
        *("default_ask_affirmation", "default_ask_rephrase", "two_stage_fallback", "unlikely_intent", "back"),
        *("extract_slots", "send_text", "cancel_flow", "correct_flow_slot", "clarify_flows", "run_slot_rejections"),
        *("trigger_search", "trigger_chitchat", "clean_stack", "reset_routing", "hangup", "repeat_bot_messages"),
        *("continue_interrupted_flow", "cancel_interrupted_flows"),
    )
)
_OWN_SLOTS = ("flow_hashes", "requested_slot", "session_started_metadata")


@dataclass(slots=True)
class Call:
    tool: ToolCall
    is_action: bool  # a custom action, which an action server runs; else a skill's tool


def filled(slots: Any) -> dict[str, Any]:
    """The slots that hold a value. They are all that a custom action has by way of arguments."""
    pairs = slots.items() if isinstance(slots, dict) else ()
    return {name: value for name, value in pairs if value is not None and name not in _OWN_SLOTS}


class Tracker:
    """Follows one conversation. Turns are told by position, so a repeated user text is found at its own turn."""

    def __init__(self) -> None:
        self._count = 0
        self._last: Event | None = None
        self._talked = False
        self._slots: dict[str, Any] = {}
        self._forms: set[str] = set()

    def open(self, events: list[Event]) -> list[Event]:
        self._new(events)
        return events

    def turn(self, events: list[Event], text: str) -> tuple[list[Event] | None, list[Event]]:
        """The events of the turn that sent `text`; and, with the first turn, all those before it."""
        start = self._new(events)
        users = [at for at in range(start, len(events)) if events[at].get("event") == "user"]
        if not users:
            cause = "Rasa did not record the message, which is how it hides an exception; see the bot's log"
            raise TrialError(FaultKind.CRASHED, cause)
        if self._talked:
            return None, events[start:]
        self._talked = True
        first = next((at for at in users if events[at].get("text") == text.strip()), users[0])
        return events[:first], events[first:]

    def _new(self, events: list[Event]) -> int:
        """Where the events that we have not seen begin.

        The count alone will not do. Rasa 3.6 does not save the session that reading a tracker starts, and its
        in-memory store drops earlier sessions.
        """
        places = (self._count - 1, *reversed(range(len(events)))) if self._last else ()
        found = next((at for at in places if at < len(events) and _same(events[at], self._last)), -1)
        self._count, self._last = len(events), events[-1] if events else None
        return found + 1

    def calls(self, events: list[Event]) -> list[Call]:
        """The custom actions and tools that ran, in order. Give it each stretch of events once."""
        self._forms |= {as_text(event.get("name")) for event in events if event.get("event") == "active_loop"}
        runs = tool_runs(events)
        calls = []
        for at, event in enumerate(events):
            kind, name = event.get("event"), event.get("name")
            if kind == "slot":
                self._slots[as_text(name)] = event.get("value")
            elif kind in ("restart", "reset_slots", "session_started"):
                self._slots.clear()
            elif kind == "action" and isinstance(name, str) and self._is_custom(name):
                failed = dig(event, "metadata", "execution_success") is False
                error = as_text(dig(event, "metadata", "execution_error_message") or "it failed") if failed else None
                calls.append(Call(ToolCall(name, filled(self._slots), error=error), is_action=True))
            elif run := runs.get(at):
                error = as_text(run.get("error_message") or run.get("result") or "it failed")
                tool = ToolCall(as_text(run.get("tool_name")), run.get("arguments"), run.get("result"))
                tool.error = error if run.get("is_error") else None
                calls.append(Call(tool, is_action=False))
        return calls

    def _is_custom(self, name: str) -> bool:
        return not (name in _BUILT_IN or name in self._forms or name.startswith(("utter_", "flow_", "...")))


def _same(event: Event, other: Event | None) -> bool:
    return all(event.get(key) == dig(other, key) for key in ("event", "timestamp", "name"))


def intent_of(events: list[Event]) -> str:
    """The NLU's intent. A CALM bot may have no NLU, and then it is the flow that the message asked for."""
    parsed = next((event.get("parse_data") for event in events if event.get("event") == "user"), None)
    flows = (
        dig(command, "flow") for command in items(dig(parsed, "commands")) if dig(command, "command") == "start flow"
    )
    return as_text(dig(parsed, "intent", "name") or next(flows, None) or "")
