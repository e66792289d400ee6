"""gate's own JSON request and reply, which the docs call the plain protocol."""

import math
from typing import Any

from gate.agents.base import Conversation, Message
from gate.core.spend import Usage
from gate.core.text import as_text, one_line
from gate.core.transcript import Reply
from gate.llm.meter import Meter
from gate.net.response import bad_reply
from gate.transcripts.tool_calls import read_tool_call

_TRACE_HEADERS = ("traceparent", "baggage")


def build_request(conversation: Conversation, message: Message) -> dict[str, Any]:
    trace = {name: message.trace_headers[name] for name in _TRACE_HEADERS if name in message.trace_headers}
    return {
        "conversation_id": conversation.id,
        "message": message.text,
        "messages": message.history,
        "variables": conversation.case.variables,
        "metadata": message.metadata | trace,
    }


def read_reply(data: Any, meter: Meter) -> Reply:
    if not isinstance(data, dict) or "reply" not in data:
        raise bad_reply(f'the reply has no "reply" key: {one_line(as_text(data))}')
    record_usage(meter, data.get("usage"), data.get("cost"))
    text, calls, intent, events = (data.get(key) for key in ("reply", "tool_calls", "intent", "events"))
    if text is None and calls:
        text = ""
    if not isinstance(text, str):
        raise bad_reply(f'"reply" must be text, not {one_line(as_text(text))}')
    for key, items in (("tool_calls", calls), ("events", events)):
        if items is not None and not isinstance(items, list):
            raise bad_reply(f'"{key}" must be a list, not {one_line(as_text(items))}')
    if events and not all(isinstance(event, dict) for event in events):
        raise bad_reply(f'each of "events" must be an object: {one_line(as_text(events))}')
    if isinstance(intent, dict):
        intent = intent.get("name")
    shown_intent = None if "intent" not in data else "" if intent is None else as_text(intent)
    return Reply(text, None if calls is None else [read_tool_call(call) for call in calls], shown_intent, events)


def record_usage(meter: Meter, usage: Any, cost: Any = None, model: str | None = None) -> None:
    """Counts the tokens and dollars that the agent reports."""
    if not isinstance(usage, dict) and cost is None:
        return
    usage = usage if isinstance(usage, dict) else {}
    input_tokens = int(_amount(usage.get("input_tokens", usage.get("prompt_tokens", usage.get("input")))) or 0)
    output_tokens = int(_amount(usage.get("output_tokens", usage.get("completion_tokens", usage.get("output")))) or 0)
    dollars = _amount(usage.get("cost") if cost is None else cost)
    if dollars is None and isinstance(model := usage.get("model", model), str):
        dollars = meter.prices.cost(model, input_tokens, output_tokens)
    meter.charge("agent", Usage.of_call(input_tokens, output_tokens, dollars))


def _amount(value: Any) -> float | None:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) and 0 <= number < 1e15 else None
