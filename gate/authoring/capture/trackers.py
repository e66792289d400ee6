"""Turns the Rasa events of a captured turn into checks."""

from collections.abc import Callable
from typing import Any

from gate.checks.rasa.flows import FlowStarted
from gate.checks.rasa.messages import BotUttered
from gate.checks.rasa.slots import SlotWasSet
from gate.core.events import Event
from gate.transcripts.rasa_tracker import CALM_SLOTS, filled, name_at


def event_checks(events: list[Event], repeats: Callable[[Any], bool]) -> dict[str, Any]:
    """Checks on the bot's flows, slots and responses, but not Rasa's own. A tuple holds several checks of one kind."""

    def named(kind: str, *path: str) -> list[str]:
        names = (name_at(event, *path) for event in events if event.get("event") == kind)
        return list(dict.fromkeys(filter(None, names)))

    slots = {
        name: event.get("value")
        for event in events
        if event.get("event") == "slot" and (name := name_at(event, "name"))
    }
    return {
        FlowStarted.kind: tuple(flow for flow in named("flow_started", "flow_id") if not flow.startswith("pattern_")),
        SlotWasSet.kind: [
            {"name": name} | ({"value": value} if repeats(value) else {})
            for name, value in filled(slots).items()
            if name not in CALM_SLOTS
        ],
        BotUttered.kind: tuple({"utter_name": name} for name in named("bot", "metadata", "utter_action")),
    }
