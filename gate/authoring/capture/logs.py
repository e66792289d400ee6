"""Finds the conversations in a log: OpenAI-style messages, questions with their answers, and Rasa trackers."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gate.authoring.capture import exchanges
from gate.cases.formats.sheets import delimited
from gate.config.columns import ColumnNames
from gate.config.text_file import Warn, read_text
from gate.core.codec import digest
from gate.core.errors import InputError, Problem, TrialError, raise_any, refuse
from gate.core.limits import MAX_DEPTH
from gate.core.transcript import Transcript
from gate.net.response import deeper_than
from gate.transcripts import messages, rasa_tracker

_SPACE = re.compile("[\\s\ufeff]*")  # files joined with `cat` keep their byte-order marks
_THREAD_KEYS = ("conversation_id", "session_id", "thread_id", "sender_id")
_MESSAGE_KEYS = ("messages", "conversation", "traj", "input")
_WRAPPER_KEYS = ("conversations", "trackers", "data")
_SHAPES = (
    'give each conversation "messages" (OpenAI) or "events" (a Rasa tracker), or each line "question" and "answer";'
    " `columns` in gate.yaml maps other names for those two"
)


@dataclass(slots=True)
class Captured:
    """One conversation, and where it was found."""

    transcript: Transcript
    file: str
    line: int | None = None
    name: str = ""
    notes: list[str] = field(default_factory=list)  # what a person should know before trusting the case
    setup: dict[str, Any] = field(default_factory=dict)  # keys of the native case, such as `variables`
    turn_metadata: list[dict[str, Any]] = field(default_factory=list)
    expected: dict[int, list[str]] = field(default_factory=dict)  # by turn, what a person said the reply must contain
    is_ours: bool = False  # recorded or played by gate, so that its replies are what the user wants to keep


@dataclass(slots=True)
class _Thread:
    items: list[Any]
    line: int
    name: str = ""
    is_pairs: bool = False  # each item is a record of one question and its answer
    is_request: bool = False  # one call of an API, which repeats the conversation so far


def read_log(path: Path, shown: str, names: ColumnNames, warn: Warn | None = None) -> list[Captured]:
    """Raises InputError with every line that cannot be read."""
    problems: list[Problem] = []
    threads: list[_Thread] = []
    loose: dict[str, _Thread] = {}
    text = read_text(path, shown, warn)
    for line, value in (
        _rows(text, shown) if path.suffix.lower() in (".csv", ".tsv") else _values(text, shown, problems)
    ):
        try:
            threads += _threads(value, line, loose, names)
        except (ValueError, TrialError) as error:
            problems.append(Problem(str(error), _SHAPES, shown, line))
    if problems[1:] and not threads and len({problem.cause for problem in problems}) == 1:
        del problems[1:]
    for thread in (thread for thread in threads if thread.is_pairs):
        thread.items = [
            it for each in exchanges.in_order(thread.items) for it in exchanges.messages_of(each, names) or ()
        ]
    found = []
    for thread in _without_repeats(threads):
        try:
            is_tracker = any(isinstance(item, dict) and "event" in item for item in thread.items[:1])
            read = rasa_tracker.read(thread.items) if is_tracker else [messages.read(thread.items)]
            found += [Captured(transcript, shown, thread.line, thread.name) for transcript in read]
        except ValueError as error:
            problems.append(Problem(str(error), "correct it, or remove this conversation", shown, thread.line))
    raise_any(sorted(problems, key=lambda problem: problem.line or 0))
    if not found:
        raise refuse("holds no conversation", _SHAPES, shown, 1)
    return found


def _rows(text: str, shown: str) -> Iterator[tuple[int, Any]]:
    rows = delimited.read_from_first_row(text, shown)
    for row in rows[1:]:
        yield row.line, {name: row.cells.get(index, "") for index, name in rows[0].cells.items()}


def _values(text: str, shown: str, problems: list[Problem]) -> Iterator[tuple[int, Any]]:
    """Yields each JSON value with its line number. In JSON Lines, reading goes on after a broken line."""
    decoder = json.JSONDecoder(strict=False)  # people paste texts with their tabs and line breaks
    at, counted, line = 0, 0, 1
    while (at := _skip(text, at)) < len(text):
        line, counted = line + text.count("\n", counted, at), at
        try:
            value, at = decoder.raw_decode(text, at)
            if deeper_than(value, MAX_DEPTH):
                raise RecursionError
            yield line, value
        except RecursionError:
            raise refuse(f"nesting is deeper than the limit of {MAX_DEPTH}", "flatten it", shown, line) from None
        except ValueError as error:
            end = text.find("\n", at)
            one_a_line = end > at + 1 and text[at] == "{" and text.startswith("{", _skip(text, end))
            where = line if one_a_line else getattr(error, "lineno", line)
            cause = f"is not JSON ({getattr(error, 'msg', error)})".replace(" at)", ")")
            problems.append(Problem(cause, "correct it; gate imports JSON, or one JSON value a line", shown, where))
            if not one_a_line or len(problems) >= 200:
                raise InputError(*problems) from error
            at = end


def _skip(text: str, at: int) -> int:
    found = _SPACE.match(text, at)
    return found.end() if found else at


def _threads(value: Any, line: int, loose: dict[str, _Thread], names: ColumnNames) -> Iterator[_Thread]:
    """Yields the conversations in a value. `loose` groups single messages and events by their conversation's id."""
    if isinstance(value, list):
        own: dict[str, _Thread] = {}
        for item in value:
            yield from _threads(item, line, own, names)
    elif not isinstance(value, dict):
        raise ValueError("this is not a conversation")
    elif (thread := _record(value, line)) is not None:
        yield thread
    elif "role" not in value and exchanges.messages_of(value, names) is not None:
        name = exchanges.session_of(value)
        if not name or f"pairs {name}" not in loose:
            loose[f"pairs {name}"] = _Thread([], line, name, is_pairs=True)
            yield loose[f"pairs {name}"]
        loose[f"pairs {name}"].items.append(value)
    elif "event" in value or messages.is_message(value):
        name = _label(value, _THREAD_KEYS)
        if name not in loose:
            loose[name] = _Thread([], line, name)
            yield loose[name]
        loose[name].items.append(value)
    elif key := next((key for key in _WRAPPER_KEYS if isinstance(value.get(key), list)), None):
        yield from _threads(value[key], line, loose, names)
    else:
        raise ValueError("this is not a conversation")


def _record(record: dict[str, Any], line: int) -> _Thread | None:
    name = _label(record, ("name", "title", *_THREAD_KEYS, "id"))
    request = record["request"] if isinstance(record.get("request"), dict) else record
    response = record["response"] if isinstance(record.get("response"), dict) else record
    answer = messages.answer_in(response)
    for key in _MESSAGE_KEYS:
        said = request.get(key)
        if isinstance(said, str) and answer:
            said = [{"role": "user", "content": said}]
        if isinstance(said, list):
            return _Thread([*said, *answer], line, name, is_request=bool(answer))
    return _Thread(record["events"], line, name) if isinstance(record.get("events"), list) else None


def _label(record: dict[str, Any], keys: tuple[str, ...]) -> str:
    return next((str(record[key]) for key in keys if isinstance(record.get(key), str | int) and record[key] != ""), "")


def _without_repeats(threads: list[_Thread]) -> list[_Thread]:
    """Drops each request that a later one extends. A log of API calls repeats a conversation once for each turn."""
    prefixes: set[str] = set()
    fingerprints = []
    for thread in threads:
        fingerprint = ""
        for item in thread.items if thread.is_request else ():
            prefixes.add(fingerprint)
            fingerprint = digest([fingerprint, messages.role_and_text(item)])
        fingerprints.append(fingerprint)
    return [
        thread
        for thread, fingerprint in zip(threads, fingerprints, strict=True)
        if not fingerprint or fingerprint not in prefixes
    ]
