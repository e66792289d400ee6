"""Finds the first turn in which two conversations of one case differ."""

from itertools import zip_longest
from typing import Any

from gate.core.transcript import Exchange, Transcript

PARTS = ("message", "intent", "tool calls", "events", "reply")
_COMPARED_FIELDS = ("event", "name", "flow_id", "value")  # the others are times and ids, which always differ
_MESSAGE_EVENTS = ("user", "bot")


def first_different_turn(baseline: Transcript, draft: Transcript) -> int | None:
    """The first turn, from 0, in which the two differ in what was said or done. None where they never do."""
    for turn, (old, new) in enumerate(zip_longest(baseline.exchanges, draft.exchanges)):
        if old is None or new is None:
            return turn
        if any(None not in (was, now) and was != now for was, now in zip(parts(old), parts(new), strict=True)):
            return turn
    return None


def parts(exchange: Exchange) -> tuple[Any, ...]:
    """A value to compare for each of PARTS, without times, spacing or tool results. None if it was not shown."""
    reply = exchange.reply
    if reply is None:
        return exchange.user.split(), None, None, None, False
    calls = events = None
    if reply.tool_calls is not None:
        calls = [(call.name, call.arguments or {}, call.error is None) for call in reply.tool_calls]
    if reply.events is not None:
        actions = [event for event in reply.events if event.get("event") not in _MESSAGE_EVENTS]
        events = [[event.get(key) for key in _COMPARED_FIELDS] for event in actions]
    return exchange.user.split(), reply.intent, calls, events, reply.text.split()
