"""gate's own JSON request and reply, which the docs call the plain protocol."""

from typing import Any

from gate.agents.base import Conversation, Message
from gate.core.json_data import dig, items
from gate.core.reply import is_hidden, require_finished, text_of
from gate.core.spend import Usage
from gate.core.text import as_text, one_line
from gate.core.transcript import Reply
from gate.llm.meter import Meter
from gate.llm.usage import amount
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


def read_reply(data: Any, meter: Meter, remedy: str = "") -> Reply:
    """`remedy` says what to do if the data has no "reply" key."""
    record_usage(meter, dig(data, "usage"), dig(data, "cost"))
    require_finished(data)
    if not isinstance(data, dict) or "reply" not in data:
        raise bad_reply(f'the reply has no "reply" key: {one_line(as_text(data))}', remedy)
    text, calls, intent, events = (data.get(key) for key in ("reply", "tool_calls", "intent", "events"))
    if text is None and calls:
        text = ""
    elif is_list_of_parts(text):
        text = text_of(text)
    if not isinstance(text, str):
        raise bad_reply(f'"reply" must be text, not {one_line(as_text(text))}')
    for key, value in (("tool_calls", calls), ("events", events)):
        if value is not None and not isinstance(value, list):
            raise bad_reply(f'"{key}" must be a list, not {one_line(as_text(value))}')
    if events and not all(isinstance(event, dict) for event in events):
        raise bad_reply(f'each of "events" must be an object: {one_line(as_text(events))}')
    if isinstance(intent, dict):
        intent = intent.get("name")
    shown_intent = None if "intent" not in data else "" if intent is None else as_text(intent)
    return Reply(text, None if calls is None else [read_tool_call(call) for call in calls], shown_intent, events)


def is_list_of_parts(value: Any) -> bool:
    """Whether this is a message's content as model APIs give it, such as [{"type": "text", "text": "Hello"}]."""
    parts = items(value)
    has_text = any(isinstance(dig(part, "text"), str) or is_hidden(part) for part in parts)
    return has_text and all(isinstance(part, dict) and isinstance(part.get("text") or "", str) for part in parts)


def record_usage(meter: Meter, usage: Any, cost: Any = None, model: str | None = None, url: str | None = None) -> None:
    """Counts the tokens and dollars that the agent reports. `model` and `url` find a price if it reports none."""
    if not isinstance(usage, dict) and cost is None:
        return
    usage = usage if isinstance(usage, dict) else {}
    named = usage.get("model", model)
    dollars = amount(usage.get("cost") if cost is None else cost)
    spent = meter.prices.usage_of(named if dollars is None and isinstance(named, str) else None, usage, url)
    meter.charge("agent", spent if dollars is None else Usage.of_call(spent.input_tokens, spent.output_tokens, dollars))
