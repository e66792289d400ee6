"""Where two conversations of one case stop being the same."""

from itertools import zip_longest
from typing import Any

from gate.core.transcript import Exchange, Reply, Transcript

_TOLD_BY = ("event", "name", "flow_id", "value")  # the rest of an event holds times and ids, which always differ
_SAID = ("user", "bot")


def parting_turn(baseline: Transcript, draft: Transcript) -> int | None:
    """The first turn, from 0, in which the two differ in what was said or done. None where they never do."""
    pairs = zip_longest(baseline.exchanges, draft.exchanges)
    return next((turn for turn, pair in enumerate(pairs) if differences(*pair)), None)


def differences(baseline: Exchange | None, draft: Exchange | None) -> list[str]:
    """The parts of one turn that differ. Times, spacing, tool results and what only one side showed do not count."""
    if baseline is None or draft is None:
        return ["length"]
    parts = ["message"] if baseline.user.split() != draft.user.split() else []
    old, new = baseline.reply, draft.reply
    if old is None or new is None:
        return parts if old is new else [*parts, "reply"]
    shown = {
        "intent": (old.intent, new.intent),
        "tool calls": (_calls(old), _calls(new)),
        "events": (_events(old), _events(new)),
        "reply": (old.text.split(), new.text.split()),
    }
    return parts + [part for part, (was, now) in shown.items() if None not in (was, now) and was != now]


def _calls(reply: Reply) -> list[Any] | None:
    if reply.tool_calls is None:
        return None
    return [(call.name, call.arguments or {}, call.error is None) for call in reply.tool_calls]


def _events(reply: Reply) -> list[Any] | None:
    if reply.events is None:
        return None
    return [[event.get(key) for key in _TOLD_BY] for event in reply.events if event.get("event") not in _SAID]
