"""Reads the lines of a log that each hold one question and its answer."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from gate.config.columns import ColumnNames, normalise, plainness
from gate.core.json_data import as_number, items
from gate.core.text import as_text
from gate.transcripts.tool_calls import read_tool_call

_ANSWERS = (
    *("answer", "response", "reply", "output", "completion", "assistant", "bot", "agent"),
    *(
        f"{who}{what}"
        for who in ("assistant", "bot", "agent", "ai", "model")
        for what in ("response", "reply", "message")
    ),
)
_SESSIONS = ("conversationid", "sessionid", "threadid", "senderid", "chatid", "session", "conversation", "thread")
_ORDERS = ("turn", "turnindex", "turnnumber", "timestamp", "createdat", "time", "ts")


def messages_of(record: dict[str, Any], names: ColumnNames) -> list[dict[str, Any]] | None:
    """The question and its answer as messages, or None for a record of another kind. Empty if nothing was asked."""
    keys = dict(enumerate(record))
    columns = {keys[at]: column for at, column in sorted(names.of_header(keys).items())}
    questions = [key for key in columns if columns[key] == "utterance" and isinstance(record[key], str | None)]
    mapped = [key for key in columns if names.is_mapped(key) and columns[key] in ("answer", "expected")]
    answers = mapped or [key for name in _ANSWERS for key in record if normalise(key) == name]
    if not (questions and answers):
        return None
    if not (question := record[max(questions, key=plainness)] or "").strip():
        return []
    said: list[dict[str, Any]] = [{"role": "user", "content": question}]
    for number, call in enumerate(map(read_tool_call, items(record.get("tool_calls")))):
        function = {"name": call.name, "arguments": call.arguments}
        said.append({"role": "assistant", "tool_calls": [{"id": str(number), "function": function}]})
        if call.result is not None:
            said.append({"role": "tool", "tool_call_id": str(number), "content": as_text(call.result)})
    if (answer := record[answers[0]]) not in (None, ""):
        said.append({"role": "assistant", "content": as_text(answer)})
    return said


def session_of(record: dict[str, Any]) -> str:
    """Empty if the record names none."""
    return str(_first(record, _SESSIONS, lambda value: isinstance(value, str | int) and value != "") or "")


def in_order(records: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """By the number of their turn or by their ISO time, if all have one. Otherwise as they stand in the file."""
    values = [_first(record, _ORDERS, lambda value: value not in (None, "")) for record in records]
    keys = [key for value in values if (key := _as_instant(value)) is not None]
    if len(keys) < len(records):
        return records
    return [record for _, record in sorted(zip(keys, records, strict=True), key=lambda pair: pair[0])]


def _as_instant(text: str | None) -> float | None:
    if (number := as_number(text)) is not None:
        return float(number)
    try:
        time = datetime.fromisoformat(text or "")
    except ValueError:
        return None
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()


def _first(record: dict[str, Any], names: tuple[str, ...], fits: Callable[[Any], bool]) -> str | None:
    found = (value for name in names for key, value in record.items() if normalise(key) == name and fits(value))
    return next(map(str, found), None)
