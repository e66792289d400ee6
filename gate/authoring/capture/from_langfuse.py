"""Finds the conversation in Langfuse's observations. Their content has no fixed format, so this tries common ones."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from gate.authoring.capture.logs import Captured
from gate.core.errors import refuse
from gate.core.text import as_text, count
from gate.core.transcript import Exchange, Reply, ToolCall, Transcript
from gate.transcripts import messages
from gate.transcripts.tool_calls import json_or_text

Observation = dict[str, Any]

_JSON = ("{", "[", '"')  # a bare number stays text, because a user probably typed it
_QUESTION_KEYS = (
    "messages",
    "message",
    "question",
    "query",
    "user_input",
    "user_message",
    "input",
    "prompt",
    "text",
    "request",
)
_ANSWER_KEYS = ("reply", "answer", "response", "output", "result", "message", "content", "text")


def capture(observations: Iterable[Observation], what: str, name: str) -> Captured:
    """`what` names the trace or session in messages. Raises InputError if it shows no conversation."""
    transcript, unread = transcript_of(observations)
    if not transcript.exchanges:
        remedy = "set the root observation's input to the user's message, and its output to the reply"
        raise refuse(f"the {what} shows no user message that was answered", remedy)
    notes = [f"{count(len(unread), 'trace')} showed no answered message: {', '.join(unread[:5])}"] if unread else []
    return Captured(transcript, what, name=name, notes=notes)


def transcript_of(observations: Iterable[Observation]) -> tuple[Transcript, list[str]]:
    """The conversation of one trace or of a session's traces, and the ids of the traces that showed none."""
    traces: defaultdict[str, list[Observation]] = defaultdict(list)
    distinct = {(str(found.get("traceId")), str(found.get("id"))): found for found in observations}
    for (trace_id, _), found in sorted(distinct.items(), key=lambda pair: _order(pair[1])):
        traces[trace_id].append(found | {part: json_or_text(found.get(part), _JSON) for part in ("input", "output")})
    exchanges: list[Exchange] = []
    unread = []
    for trace_id, trace in traces.items():
        if turns := _played_by_gate(trace):
            exchanges = exchanges or turns  # such a session holds trials of one case, each a whole conversation
        elif turns := _turns(trace):
            exchanges += turns[-1:] if exchanges else turns  # a later trace repeats the history
        else:
            unread.append(trace_id)
    return Transcript(exchanges), unread


def _order(found: Observation) -> tuple[str, str]:
    return str(found.get("startTime") or ""), str(found.get("endTime") or "")


def _played_by_gate(trace: list[Observation]) -> list[Exchange]:
    conversations = {
        found.get("id") for found in trace if (found.get("name"), found.get("type")) == ("conversation", "AGENT")
    }
    turns = [
        (int(number[1]), found)
        for found in trace
        if found.get("parentObservationId") in conversations
        and (number := re.fullmatch(r"turn (\d+)", str(found.get("name"))))
    ]
    exchanges = []
    for _, turn in sorted(turns, key=lambda pair: pair[0]):
        calls = _tool_calls(found for found in trace if found.get("parentObservationId") == turn.get("id"))
        reply = None if turn["output"] is None else Reply(as_text(turn["output"]), calls)
        exchanges.append(Exchange("" if turn["input"] is None else as_text(turn["input"]), reply))
    return exchanges


def _turns(trace: list[Observation]) -> list[Exchange]:
    """Reads the turns from the outermost observation that shows both a question and an answer."""
    parents = {found.get("id"): found.get("parentObservationId") for found in trace}

    def depth(found: Observation) -> int:
        seen, at = set(), found.get("id")
        while at in parents and at not in seen:
            seen.add(at)
            at = parents[at]
        return len(seen)

    generations = [found for found in reversed(trace) if found.get("type") == "GENERATION"]
    others = [found for found in trace if found.get("type") in ("SPAN", "AGENT", "CHAIN")]
    outermost = min(map(depth, trace))
    roots = [found for found in others if depth(found) <= outermost + 1]
    for found in (*sorted(roots, key=depth), *generations, *others):
        exchanges, answer = _exchanges_in(found["input"]), _answer_in(found["output"])
        if exchanges and answer is not None:
            shown = exchanges[-1].reply or next(filter(None, map(_reply_so_far, generations)), None)
            exchanges[-1].reply = Reply(answer, _tool_calls(trace) or (shown and shown.tool_calls) or None)
            return exchanges
    return []


def _reply_so_far(generation: Observation) -> Reply | None:
    """The tool calls and results that a model was shown, for an application that traces only its model calls."""
    exchanges = _exchanges_in(generation["input"])
    return exchanges[-1].reply if exchanges else None


def _tool_calls(trace: Iterable[Observation]) -> list[ToolCall]:
    calls = []
    for found in trace:
        if found.get("type") == "TOOL" and found.get("name"):
            given = found["input"]
            error = found.get("statusMessage") if found.get("level") in ("ERROR", "WARNING") else None
            arguments = given["kwargs"] if _is_call(given) else given
            calls.append(ToolCall(str(found["name"]), arguments, None if error else found["output"], error or None))
    return calls


def _is_call(value: Any) -> bool:
    """Whether this is a function's arguments as Langfuse's `@observe` records them."""
    return isinstance(value, dict) and value.keys() == {"args", "kwargs"}


def _exchanges_in(value: Any) -> list[Exchange]:
    if isinstance(value, str):
        return [Exchange(value)] if value.strip() else []
    if messages.is_message_list(value):
        try:
            return messages.read(value).exchanges
        except ValueError:
            return []
    if _is_call(value):
        parts = [value["kwargs"], value["args"]]
    elif isinstance(value, dict):
        parts = [[value]] if "role" in value else _parts(value, _QUESTION_KEYS)
    else:
        parts = value if isinstance(value, list) else []
    return next(filter(None, map(_exchanges_in, parts)), [])


def _answer_in(value: Any) -> str | None:
    if isinstance(value, str):
        return value if value.strip() else None
    if isinstance(value, dict):
        parts = [said for said in (messages.answer_in(value), value.get("messages")) if said]
        return next(filter(None, map(_answer_in, [*parts, *_parts(value, _ANSWER_KEYS)])), None)
    return _answer_in(value[-1]) if isinstance(value, list) and value else None


def _parts(value: dict[str, Any], keys: tuple[str, ...]) -> list[Any]:
    return [value[key] for key in keys if key in value] or (list(value.values()) if len(value) == 1 else [])
