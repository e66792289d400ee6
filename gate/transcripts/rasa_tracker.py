"""Splits a Rasa tracker into turns, and finds each turn's intent and tool calls.

`Tracker` follows a live conversation, and `read` reads a stored one.
"""

import itertools
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from gate.core.errors import FaultKind, TrialError
from gate.core.json_data import Event, dig, items
from gate.core.text import as_text, one_line
from gate.core.transcript import Exchange, Reply, ToolCall, Transcript

_BUILT_IN = frozenset(
    f"action_{name}"
    for name in (
        *("listen", "restart", "session_start", "default_fallback", "deactivate_loop", "revert_fallback_events"),
        *("default_ask_affirmation", "default_ask_rephrase", "two_stage_fallback", "unlikely_intent", "back"),
        *("extract_slots", "send_text", "cancel_flow", "correct_flow_slot", "clarify_flows", "run_slot_rejections"),
        *("trigger_search", "trigger_chitchat", "clean_stack", "reset_routing", "hangup", "repeat_bot_messages"),
        *("continue_interrupted_flow", "cancel_interrupted_flows", "default_capabilities", "handoff_metric"),
        *("agent_request_user_input", "send_text_update"),
    )
)
_INTERNAL_SLOTS = ("flow_hashes", "requested_slot", "session_started_metadata")
CALM_SLOTS = ("dialogue_stack", "return_value")  # Rasa CALM keeps its own state in these
_SESSION_STARTS = ("session_started", "restart")
_FROM_ACTIONS = ("slot", "followup", "reset_slots", "active_loop", "pause", "resume")


@dataclass(slots=True)
class Call:
    tool: ToolCall
    is_action: bool  # a custom action, which an action server runs; else a skill's tool


def filled(slots: Any) -> dict[str, Any]:
    """The slots that hold a value. They serve as a custom action's arguments, since it has no others."""
    pairs = slots.items() if isinstance(slots, dict) else ()
    return {name: value for name, value in pairs if value is not None and name not in _INTERNAL_SLOTS}


class Tracker:
    """Follows one conversation. Turns are found by position, so the user may send the same text twice."""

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
        """Returns the events before the first message (None on later turns), and those of the turn that sent `text`."""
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
        """Returns the index of the first event that we have not seen.

        Counting events is not enough. Rasa 3.6 does not save the session that reading a tracker starts, and its
        in-memory store drops earlier sessions.
        """
        places = (self._count - 1, *reversed(range(len(events)))) if self._last else ()
        found = next((at for at in places if at < len(events) and _same(events[at], self._last)), -1)
        self._count, self._last = len(events), events[-1] if events else None
        return found + 1

    def calls(self, events: list[Event]) -> list[Call]:
        """The custom actions and tools that ran, in order. Pass each event only once: this tracks the slots."""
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


def name_at(node: Any, *path: str) -> str | None:
    """The text under these nested keys, or None if there is no text."""
    found = dig(node, *path)
    return found if isinstance(found, str) and found else None


def tool_runs(events: Sequence[Event]) -> dict[int, Event]:
    """Returns one event for each run of a tool, keyed by its position. Each has a `source`, such as `mcp` or `local`.

    Rasa may record a run of an MCP tool twice, as `tool_executed` and as `mcp_tool_executed`. Such pairs are merged.
    """
    mcp_events: defaultdict[str, deque[int]] = defaultdict(deque)
    labelled: Counter[str] = Counter()
    runs: dict[int, Event] = {}
    for at, event in enumerate(events):
        if event.get("event") == "mcp_tool_executed":
            mcp_events[str(event.get("tool_name"))].append(at)
        elif event.get("event") == "tool_executed":
            runs[at] = _with_metadata(event)
            labelled[str(event.get("tool_name"))] += runs[at].get("source") == "mcp"
    for at, run in runs.items():
        name, source = str(run.get("tool_name")), run.get("source")
        labelled[name] -= source == "mcp"
        if mcp_events[name] and (source == "mcp" or (source is None and len(mcp_events[name]) > labelled[name])):
            runs[at] = _with_metadata(events[mcp_events[name].popleft()]) | run | {"source": "mcp"}
        elif source is None:
            run["source"] = "mcp" if run.get("mcp_server") else "local"
    runs |= {at: _with_metadata(events[at]) | {"source": "mcp"} for unpaired in mcp_events.values() for at in unpaired}
    return dict(sorted(runs.items()))


def _with_metadata(event: Event) -> Event:
    metadata = event.get("metadata")
    return {**metadata, **event} if isinstance(metadata, dict) else dict(event)


def read(events: list[Any]) -> list[Transcript]:
    """Reads a stored tracker into one transcript for each session. Raises ValueError for an unreadable event."""
    sessions: list[list[tuple[str, list[Event]]]] = [[]]
    for number, event in enumerate(events, 1):
        if not isinstance(event, dict) or not isinstance(event.get("event"), str):
            raise ValueError(f'event {number} has no "event": {one_line(as_text(event), 80)}')
        turns = sessions[-1]
        text = as_text(event.get("text") or "")
        if event["event"] in _SESSION_STARTS:
            sessions += [[]] if turns else []
        elif event["event"] == "user" and text.strip() not in ("/session_start", "/restart"):
            turns.append((text, [event]))
        elif turns:
            turns[-1][1].append(event)
    spoken = [turns for turns in sessions if turns] or [[]]
    return [_session(turns) for turns in spoken]


def _session(turns: list[tuple[str, list[Event]]]) -> Transcript:
    tracker = Tracker()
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
    """Reconstructs the action server's response from the events that follow the action."""
    answer: dict[str, list[Any]] = {"events": [], "responses": []}
    for event in itertools.takewhile(lambda event: event["event"] != "action", after):
        if event["event"] == "bot":
            name = name_at(event, "metadata", "utter_action")
            answer["responses"].append({"response": name} if name else {"text": event.get("text")})
        elif event["event"] in _FROM_ACTIONS and name_at(event, "name") not in ("flow_hashes", *CALM_SLOTS):
            answer["events"].append({key: event[key] for key in ("event", "name", "value") if key in event})
    return answer
