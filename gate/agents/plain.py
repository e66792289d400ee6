"""The plain protocol: the request that we send, and the reply that we read."""

import json
import math
from typing import Any

from gate.agents.base import Conversation, Message
from gate.core.errors import FaultKind, TrialError
from gate.core.limits import MAX_DEPTH, MAX_REPLY_BYTES
from gate.core.spend import Usage
from gate.core.text import as_text, one_line
from gate.core.transcript import Reply, ToolCall
from gate.llm.meter import Meter

_TRACING = ("traceparent", "baggage")


def bad_reply(cause: str) -> TrialError:
    return TrialError(FaultKind.BAD_REPLY, cause)


def too_large(limit: int = MAX_REPLY_BYTES) -> TrialError:
    return bad_reply(f"the reply is larger than the limit of {limit // 1_000_000} MB")


def parse_json(data: str | bytes) -> Any:
    try:
        value = json.loads(data)
        too_deep = len(data) > 2 * MAX_DEPTH and _deeper_than(value, MAX_DEPTH)
    except RecursionError:
        too_deep = True
    except ValueError as error:
        text = data if isinstance(data, str) else data.decode(errors="replace")
        raise bad_reply(f"the reply is not JSON: {one_line(text) or 'it is empty'}") from error
    if too_deep:
        raise bad_reply(f"the reply is nested deeper than the limit of {MAX_DEPTH}")
    return value


def _deeper_than(value: Any, depth: int) -> bool:
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
    return parts is not None and (depth == 0 or any(_deeper_than(part, depth - 1) for part in parts))


def request(conversation: Conversation, message: Message) -> dict[str, Any]:
    return {
        "conversation_id": conversation.id,
        "message": message.text,
        "messages": message.history,
        "variables": conversation.case.variables,
        "metadata": message.metadata | {name: message.trace[name] for name in _TRACING if name in message.trace},
    }


def read_reply(data: Any, meter: Meter) -> Reply:
    if not isinstance(data, dict) or "reply" not in data:
        raise bad_reply(f'the reply has no "reply" key: {one_line(as_text(data))}')
    charge(meter, data.get("usage"), data.get("cost"))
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


def read_tool_call(call: Any) -> ToolCall:
    """Takes our own shape, OpenAI's, or a bare name."""
    fields: dict[str, Any] = {"name": call} if isinstance(call, str) else call if isinstance(call, dict) else {}
    if isinstance(fields.get("function"), dict):
        fields = fields | fields["function"]
    if not isinstance(fields.get("name"), str):
        raise bad_reply(f'a tool call has no "name": {one_line(as_text(call))}')
    arguments = next((fields[key] for key in ("arguments", "args", "input") if key in fields), None)
    if isinstance(arguments, str):
        try:
            arguments = parse_json(arguments)
        except TrialError:
            arguments = arguments or None  # a model's malformed arguments are worth seeing as they are
    error = fields.get("error")
    return ToolCall(
        fields["name"], arguments, fields.get("result", fields.get("output")), as_text(error) if error else None
    )


def charge(meter: Meter, usage: Any, cost: Any = None, model: str | None = None) -> None:
    """Count what the agent says that it spent."""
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
