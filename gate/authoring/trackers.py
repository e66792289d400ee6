"""Reads the events of a Rasa tracker into transcripts, and says which of a turn's events are worth checking."""

from collections.abc import Callable
from typing import Any

from gate.core.text import as_text, one_line
from gate.core.transcript import Exchange, Reply, ToolCall, Transcript

_BREAKS = ("session_started", "restart")
_OWN_ACTIONS = frozenset(
    f"action_{name}"
    for name in ("listen", "session_start", "restart", "extract_slots", "run_slot_rejections", "unlikely_intent")
)
_OWN_SLOTS = frozenset({"session_started_metadata", "requested_slot", "flow_hashes", "dialogue_stack", "return_value"})


def read(events: list[Any]) -> list[Transcript]:
    """One transcript for each session. Raises ValueError for an event that cannot be read."""
    sessions: list[list[tuple[str, list[dict[str, Any]]]]] = [[]]
    for number, event in enumerate(events, 1):
        if not isinstance(event, dict) or not isinstance(event.get("event"), str):
            raise ValueError(f'event {number} has no "event": {one_line(as_text(event), 80)}')
        turns = sessions[-1]
        text = as_text(event.get("text") or "")
        if event["event"] in _BREAKS:
            sessions += [[]] if turns else []
        elif event["event"] == "user" and text.strip() not in ("/session_start", "/restart"):
            turns.append((text, [event]))
        elif turns:
            turns[-1][1].append(event)
    spoken = [turns for turns in sessions if turns] or [[]]
    return [Transcript([Exchange(text, _reply(events)) for text, events in turns]) for turns in spoken]


def _reply(events: list[dict[str, Any]]) -> Reply | None:
    if len(events) == 1:
        return None
    texts = [as_text(event["text"]) for event in events if event["event"] == "bot" and event.get("text")]
    calls = [
        ToolCall(as_text(event["tool_name"]), event.get("arguments"), event.get("result"))
        for event in events
        if event["event"] in ("tool_executed", "mcp_tool_executed") and event.get("tool_name")
    ]
    return Reply("\n".join(texts), calls, _name(events[0], "parse_data", "intent", "name"), events)


def event_checks(events: list[dict[str, Any]], repeats: Callable[[Any], bool]) -> dict[str, Any]:
    """The user's own flows, actions, slots and responses. A tuple holds several checks of one kind."""

    def named(kind: str, *path: str) -> list[str]:
        names = (_name(event, *path) for event in events if event.get("event") == kind)
        return list(dict.fromkeys(filter(None, names)))

    slots = {
        name: event.get("value") for event in events if event.get("event") == "slot" and (name := _name(event, "name"))
    }
    return {
        "flow_started": tuple(flow for flow in named("flow_started", "flow_id") if not flow.startswith("pattern_")),
        "action_executed": tuple(
            name for name in named("action", "name") if name not in _OWN_ACTIONS and not name.startswith("utter_")
        ),
        "slot_was_set": [
            {"name": name} | ({"value": value} if repeats(value) else {})
            for name, value in slots.items()
            if name not in _OWN_SLOTS and value is not None
        ],
        "bot_uttered": tuple({"utter_name": name} for name in named("bot", "metadata", "utter_action")),
    }


def _name(node: Any, *path: str) -> str | None:
    for key in path:
        node = node.get(key) if isinstance(node, dict) else None
    return node if isinstance(node, str) and node else None
