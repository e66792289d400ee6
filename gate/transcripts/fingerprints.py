"""Hashes a request or a transcript, so that a replay can tell whether it is the same but for what varies by nature.

Every text that looks like a time, a date or a UUID is taken out of the data, and listed beside it. The hash covers the
rest, and each listed value that has no reason to vary. So a "10:00" in a prompt counts, unless it was 10:00 just then.
"""

import json
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property, lru_cache
from typing import Any

from gate.core.codec import digest
from gate.core.recording import Fingerprint, VaryingValue
from gate.core.transcript import Transcript
from gate.core.trial import Trial
from gate.transcripts.blanking import CLOCK, UNIX_TIME, UUID, Periods

IGNORED = "ignored"
ANY_UUID = "uuid"
_HOLE = "\ufffc"
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
_DATE = re.compile(
    r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? )?(?<!\d)"
    rf"(?:\d{{4}}[-/]\d\d[-/]\d\d|\d\d?[./]\d\d?[./]\d{{4}}|{_MONTH} \d\d?,? \d{{4}}|\d\d? {_MONTH},? \d{{4}})(?!\d)"
)
_DAY_FORMATS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y"),
    *("%B %d, %Y", "%B %d %Y", "%d %B %Y", "%d %B, %Y", "%b %d, %Y", "%b %d %Y", "%d %b %Y", "%d %b, %Y"),
)
_DATE_FORMATS = [weekday + day for weekday in ("", "%A, ", "%A ", "%a, ", "%a ") for day in _DAY_FORMATS]
_LEADING_ZERO = re.compile(r"(?<!\d)0(?=\d)")
_SHAPES = (UUID, CLOCK, _DATE, UNIX_TIME)


@dataclass(frozen=True, slots=True)
class Found:
    text: str
    kind: str | None  # None if it has no reason to vary, such as a time that is not now


@dataclass(frozen=True, slots=True)
class Split:
    """Data as a hash of its fixed part, and the values that were taken out of it."""

    fixed: str
    values: list[Found]

    def fingerprint(self) -> Fingerprint:
        varying = [
            VaryingValue(position, value.kind, value.text, digest(value.text) if value.kind == ANY_UUID else "")
            for position, value in enumerate(self.values)
            if value.kind
        ]
        return Fingerprint(self._hash_without(varying), varying)

    def changes_from(self, recorded: Fingerprint) -> list[tuple[VaryingValue, str]] | None:
        """Each varying value of `recorded`, with the text that is now in its place. None if anything else differs."""
        if self._hash_without(recorded.varying) != recorded.hash:
            return None
        pairs = [(old, self.values[old.position]) for old in recorded.varying]
        if any(new.kind != old.kind and new.text != old.text for old, new in pairs):
            return None
        return [(old, new.text) for old, new in pairs]

    def _hash_without(self, varying: Sequence[VaryingValue]) -> str:
        free = {value.position for value in varying}
        return digest([self.fixed, [None if at in free else value.text for at, value in enumerate(self.values)]])


@dataclass(frozen=True)
class Splitter:
    """Knows what varies by nature in one trial."""

    trial: Trial
    ignore: Sequence[re.Pattern[str]]  # `proxy.ignore`
    since: float  # the start of the run, since an agent may read the clock as its process starts

    def split(self, data: Any) -> Split:
        values: list[Found] = []
        periods = Periods([(self.since, time.time())])

        def take(found: re.Match[str]) -> str:
            if not found[0]:
                return ""
            values.append(Found(found[0], self._kind(found, periods)))
            return _HOLE

        fixed: list[list[object]] = []
        for path, leaf in leaves(data):
            text = leaf if isinstance(leaf, str) else json.dumps(leaf, default=str)
            if self._ignores_field(path, leaf):
                values.append(Found(text, IGNORED))
                fixed.append([path])
                continue
            for pattern in (*self.ignore, self._own_values, *_SHAPES):
                text = pattern.sub(take, text)
            fixed.append([path, isinstance(leaf, str), text])
        return Split(digest(fixed), values)

    def _ignores_field(self, path: str, leaf: Any) -> bool:
        """A pattern may name a whole field as JSON has it, such as `"seed": \\d+`."""
        field = self.ignore and f'"{path.rpartition(".")[2]}": {json.dumps(leaf, ensure_ascii=False, default=str)}'
        return any(pattern.fullmatch(str(field)) for pattern in self.ignore)

    @cached_property
    def _own_kinds(self) -> dict[str, str]:
        trial = self.trial
        return {trial.conversation_id: "conversation", trial.trace_id: "trace", trial.checkout: "folder"}

    @cached_property
    def _own_values(self) -> re.Pattern[str]:
        return _any_of([text for text in self._own_kinds if len(text) > 1])

    def _kind(self, found: re.Match[str], periods: Periods) -> str | None:
        """A time's kind includes how it is written, so that a change of format or of time zone is a difference."""
        text = found[0]
        if found.re is self._own_values:
            return self._own_kinds[text]
        if found.re in self.ignore:
            return IGNORED
        if found.re is CLOCK:
            zone = periods.zone_of(found)
            return zone and f"time {zone} {re.sub(r'[0-9]+', '0', re.sub('[Pp]', 'A', text).upper())}"
        if found.re is UNIX_TIME:
            return f"time unix {len(text.partition('.')[0])}" if periods.has_unix_time(found) else None
        if found.re is _DATE:
            return _kinds_of_dates(periods.days).get(_LEADING_ZERO.sub("", text))
        return ANY_UUID


@lru_cache(maxsize=4)
def _kinds_of_dates(days: frozenset[date]) -> dict[str, str]:
    """Each way of writing these days, without leading zeros. Where two formats give one text, the earlier wins."""
    return {_LEADING_ZERO.sub("", day.strftime(form)): f"date {form}" for form in _DATE_FORMATS[::-1] for day in days}


def _any_of(texts: Sequence[str]) -> re.Pattern[str]:
    """Matches each of the texts, but not as the start of a longer word."""
    return re.compile(f"(?:{'|'.join(map(re.escape, sorted(texts, key=len, reverse=True)))})(?![A-Za-z0-9])")


def leaves(data: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each plain value with its path. The order of keys counts only in `properties`, since a model keeps to it."""
    if isinstance(data, dict) and data:
        for key in data if path.endswith(".properties") else sorted(data, key=str):
            name = key if str(key).replace("-", "_").isidentifier() else json.dumps(key, default=str)
            yield from leaves(data[key], f"{path}.{name}" if path else name)
    elif isinstance(data, list | tuple) and data:
        for index, item in enumerate(data):
            yield from leaves(item, f"{path}[{index}]")
    else:
        yield path, data


def transcript_data(transcript: Transcript) -> dict[str, Any]:
    """What was said and done, without how long it took."""
    turns = [
        {"user": exchange.user, "reply": reply.text, "intent": reply.intent, "events": reply.events}
        | {"withheld": reply.withheld, "shows_tools": reply.tool_calls is not None}
        | {
            "tool_calls": [
                {"name": it.name, "arguments": it.arguments, "result": it.result, "error": it.error, "mock": it.mocked}
                for it in reply.tool_calls or ()
            ]
        }
        for exchange in transcript.exchanges
        if (reply := exchange.reply)
    ]
    return {"opening_events": transcript.opening_events, "turns": turns}


def times_and_dates(text: str) -> list[str]:
    return [found[0] for shape in (CLOCK, _DATE, UNIX_TIME) for found in shape.finditer(text)]


def with_new_values(text: str, exact: Mapping[str, str], shaped: Mapping[str, str]) -> str:
    """Replaces the `exact` texts anywhere, and the `shaped` times, dates and UUIDs where they stand whole."""
    if exact:
        text = _any_of(list(exact)).sub(lambda found: exact[found[0]], text)
    for shape in _SHAPES if shaped else ():
        text = shape.sub(lambda found: shaped.get(found[0], found[0]), text)
    return text
