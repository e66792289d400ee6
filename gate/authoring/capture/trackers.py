"""Reads the events of a Rasa tracker into transcripts, and says which of a turn's events are worth checking."""

import itertools
from collections.abc import Callable
from typing import Any

from gate.core.events import Event, dig
from gate.core.text import as_text, one_line
from gate.core.transcript import Exchange, Reply, Transcript
from gate.transcripts.rasa_tracker import Tracker, filled, intent_of

_BREAKS = ("session_started", "restart")
_FROM_ACTIONS = ("slot", "followup", "reset_slots", "active_loop", "pause", "resume")
_OWN_SLOTS = frozenset({"dialogue_stack", "return_value"})


def read(events: list[Any]) -> list[Transcript]:
    """One transcript for each session. Raises ValueError for an event that cannot be read."""
    sessions: list[list[tuple[str, list[Event]]]] = [[]]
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
    return [_session(turns) for turns in spoken]


def _session(turns: list[tuple[str, list[Event]]]) -> Transcript:
    tracker = Tracker()  # the adapter's own, so that a case names calls as a live bot will show them
    return Transcript([Exchange(text, _reply(events, tracker)) for text, events in turns])


def _reply(events: list[Event], tracker: Tracker) -> Reply | None:
    if len(events) == 1:
        return None
    calls = tracker.calls(events)
    actions = ((at, event.get("name")) for at, event in enumerate(events) if event["event"] == "action")
    for call in calls:
        if call.is_action:
            at = next(at for at, name in actions if name == call.tool.name)
            call.tool.result = None if call.tool.error else _answer(events[at + 1 :])
    texts = [as_text(event["text"]) for event in events if event["event"] == "bot" and event.get("text")]
    return Reply("\n".join(texts), [call.tool for call in calls], intent_of(events), events)


def _answer(after: list[Event]) -> dict[str, Any]:
    """What an action server must have sent, told from the events that follow the action."""
    answer: dict[str, list[Any]] = {"events": [], "responses": []}
    for event in itertools.takewhile(lambda event: event["event"] != "action", after):
        if event["event"] == "bot":
            name = _name(event, "metadata", "utter_action")
            answer["responses"].append({"response": name} if name else {"text": event.get("text")})
        elif event["event"] in _FROM_ACTIONS and _name(event, "name") not in ("flow_hashes", *_OWN_SLOTS):
            answer["events"].append({key: event[key] for key in ("event", "name", "value") if key in event})
    return answer


def event_checks(events: list[Event], repeats: Callable[[Any], bool]) -> dict[str, Any]:
    """The user's own flows, slots and responses. A tuple holds several checks of one kind."""

    def named(kind: str, *path: str) -> list[str]:
        names = (_name(event, *path) for event in events if event.get("event") == kind)
        return list(dict.fromkeys(filter(None, names)))

    slots = {
        name: event.get("value") for event in events if event.get("event") == "slot" and (name := _name(event, "name"))
    }
    return {
        "flow_started": tuple(flow for flow in named("flow_started", "flow_id") if not flow.startswith("pattern_")),
        "slot_was_set": [
            {"name": name} | ({"value": value} if repeats(value) else {})
            for name, value in filled(slots).items()
            if name not in _OWN_SLOTS
        ],
        "bot_uttered": tuple({"utter_name": name} for name in named("bot", "metadata", "utter_action")),
    }


def _name(node: Any, *path: str) -> str | None:
    found = dig(node, *path)
    return found if isinstance(found, str) and found else None
