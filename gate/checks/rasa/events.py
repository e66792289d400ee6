"""What Rasa's checks share: the events that a check can see, and how they are shown in a diff."""

import json
from collections.abc import Callable, Iterable
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator

from gate.config.validation import Model
from gate.core.check import Check, Needs, Scope
from gate.core.json_data import Event, dig, items
from gate.core.text import as_text, clip, one_line, visible
from gate.core.transcript import Exchange
from gate.core.trial import CheckResult

StepMode = Literal["turn", "opening"]
"""Marks a check that Rasa writes as a step. It sees only its own turn, or only what came before the first turn."""

FROM_REPLY = "from_reply"
"""Marks a bot event that gate made from the reply's text, because the agent showed no such event."""

_MAX_LINES = 200
_BOOKKEEPING = ("user_featurization", "stack", "entities")
_QUIET_NAMES = ("action_listen", "flow_hashes", "session_started_metadata")
_DETAILS = ("flow_id", "skill_id", "block_id", "step_id", "source", "mcp_server", "arguments", "is_error")


def as_data(model: type[Model], text_key: str | None = None) -> Any:
    """A shape that gives the fields of `model` that the user set. A bare text stands for the field `text_key`."""
    expand = BeforeValidator(lambda value: {text_key: value} if text_key and isinstance(value, str) else value)
    return Annotated[model, expand, AfterValidator(lambda found: found.model_dump(exclude_unset=True))]


class EventCheck(Check):
    needs = Needs.EVENTS


class EventWindow:
    """The events in a check's scope. An ordered check sees only those after the previous check's match.

    `with_opening` lets a check of the first turn also see the start of the session. `step` is the check's StepMode.
    """

    def __init__(self, check: Check, scope: Scope, *, with_opening: bool = False, step: str | None = None) -> None:
        self._check = check
        self._scope = scope
        self._ordered = scope.ordered and step is None
        exchanges = scope.transcript.exchanges
        if scope.turn is not None:
            exchanges = exchanges[scope.turn : scope.turn + 1]
        before = [] if scope.turn else scope.transcript.opening_events
        turns = [] if step == "opening" else [_events_of(exchange) for exchange in exchanges]
        self.events = [*before, *(event for turn in turns for event in turn)]
        self.turn_numbers = [number for number, turn in enumerate([before, *turns]) for _ in turn]
        self._first = 0 if step == "opening" or (with_opening and step is None) else len(before)
        self.start = max(self._first, scope.cursor) if self._ordered else self._first

    def of(self, *kinds: str) -> dict[int, Event]:
        """The events of these kinds, by position."""
        return {at: event for at, event in enumerate(self.events) if at >= self.start and event.get("event") in kinds}

    def find(self, kind: str, **fields: object) -> int | None:
        """The position of the first event of this kind that has these fields."""
        events = self.of(kind).items()
        return next((at for at, event in events if all(event.get(key) == fields[key] for key in fields)), None)

    def find_message(self, fits: Callable[[Event], bool]) -> int | None:
        return next((at for at, event in self.of("bot").items() if fits(event)), None)

    def advance_past(self, at: int | None) -> None:
        if self._ordered and at is not None:
            self._scope.cursor = at + 1

    def passed(self, expected: Iterable[str], at: int | None = None) -> CheckResult:
        self.advance_past(at)
        return self._check.result(None, "\n".join(expected), "")

    def require(self, at: int | None, expected: str, failure: str) -> CheckResult:
        """The result of a search for one event, which was found `at` a position or not at all."""
        return self.failed([expected], failure) if at is None else self.passed([expected], at)

    def failed(self, expected: Iterable[str], failure: str) -> CheckResult:
        """The diff compares `expected` with the events in the window. Both sides start with the events just before."""
        passed = [line for event in self.events[self._first : self.start] if (line := format_event(event))]
        seen = [line for event in self.events[self.start :] if (line := format_event(event))]
        if self.start > self._first:
            failure += f" after {one_line(format_event(self.events[self.start - 1]), 80)} (the checks are ordered)"
        elif seen and seen[0].startswith("user: "):
            passed, seen = seen[:1], seen[1:]
        if len(seen) > _MAX_LINES:
            seen[_MAX_LINES:] = [f"and {len(seen) - _MAX_LINES:,} more events, which are in trials.jsonl"]
        passed = passed[-8:]
        return self._check.result(failure, "\n".join([*passed, *expected]), "\n".join([*passed, *seen]), diff=True)


def _events_of(exchange: Exchange) -> list[Event]:
    if (reply := exchange.reply) is None:
        return []
    events = reply.events or []
    if reply.text and not any(event.get("event") == "bot" for event in events):
        return [*events, {"event": "bot", "text": reply.text, FROM_REPLY: True}]
    return events


def literal(value: Any) -> str:
    """The value as JSON, so that "4" and 4 look different."""
    return clip(visible(json.dumps(value, ensure_ascii=False, default=str)), 400)


def format_buttons(buttons: list[Any]) -> str:
    return " ".join(f"[{dig(button, 'title')} -> {dig(button, 'payload')}]" for button in buttons)


def format_event(event: Event) -> str:
    """One line for an event, or "" for Rasa's bookkeeping. Expected events are formatted the same way."""
    kind = as_text(event.get("event"))
    name = event.get("name", event.get("key", event.get("tool_name")))
    if kind in _BOOKKEEPING or name in _QUIET_NAMES:
        return ""
    parts: list[Any]
    if kind in ("user", "bot"):
        text, buttons = event.get("text"), items(dig(event, "data", "buttons"))
        parts = [dig(event, "metadata", "utter_action"), text and literal(text), format_buttons(buttons)]
        parts.append((source := dig(event, "metadata", "utter_source")) and f"from {source}")
    else:
        parts = [name, f"= {literal(event['value'])}" if "value" in event else None]
        details = {key: event.get(key) for key in _DETAILS}
        details |= {key: dig(event, "metadata", key) for key in ("names", "clarification_ids")}
        parts += [value if key == "flow_id" else f"{key}={as_text(value)}" for key, value in details.items() if value]
    line = f"{kind}: {' '.join(str(part) for part in parts if part)}".replace("\n", " ")
    return clip(visible(line), 500).rstrip(": ")
