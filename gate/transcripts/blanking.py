"""Blanks out the values that differ by nature from one trial to the next, so that trials can be compared."""

import contextlib
import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from functools import cached_property
from typing import Self

from gate.core import codec
from gate.core.trial import Trial
from gate.transcripts.model_calls import agent_generations, requested_calls

_START_UP_SECONDS = 120  # a process may read the clock as it starts, which is before its first trial
_SHORTEST_ID = 6  # a shorter one could be an ordinary word or number
UUID = re.compile(r"(?<![0-9a-f])[0-9a-f]{8}(-?)[0-9a-f]{4}\1[0-9a-f]{4}\1[0-9a-f]{4}\1[0-9a-f]{12}(?![0-9a-f])", re.I)
_LOCAL_PORT = re.compile(r"(?:(?<=127\.0\.0\.1:)|(?<=localhost:))\d+")
_DATE = re.compile(r"(?<!\d)\d{4}-\d\d-\d\d(?!\d)")
CLOCK = re.compile(
    r"(?<![\d:])(?P<hour>\d\d?):(?P<minute>\d\d)(:\d\d(\.\d+)?)?(?!\d)( ?(?P<half>[AP])M\b)?"
    r"(Z|(?P<offset>[-+][01]\d):?(?P<offset_minutes>[0-5]\d))?",
    re.I,
)
UNIX_TIME = re.compile(r"(?<![\w.])(\d{10})(\d{3}){0,3}(\.\d+)?(?!\w)")


@dataclass(frozen=True)
class Periods:
    """Stretches of time, to the minute. Each is a start and an end."""

    spans: Sequence[tuple[float, float]]

    @cached_property
    def days(self) -> frozenset[date]:
        return frozenset(moment.date() for zone in (UTC, None) for moment in self._moments(zone))

    def has_unix_time(self, found: re.Match[str]) -> bool:
        return int(found[1]) // 60 in self._minutes

    def zone_of(self, found: re.Match[str]) -> str | None:
        """The time zone in which this match of CLOCK lies within the periods, if there is one."""
        hour, minute = int(found["hour"]), int(found["minute"])
        if found["half"]:
            hour = hour % 12 + 12 * (found["half"].upper() == "P")
        zones: list[tzinfo | None] = [UTC, None]
        if offset := found["offset"]:
            zones = [timezone(timedelta(hours=int(offset), minutes=int(offset[0] + found["offset_minutes"])))]
        for zone in zones:
            if any((moment.hour, moment.minute) == (hour, minute) for moment in self._moments(zone)):
                return str(zone or "local")
        return None

    @cached_property
    def _minutes(self) -> set[int]:
        """Each minute of the periods, counted from the epoch."""
        return {minute for start, end in self.spans for minute in range(int(start // 60), math.ceil(end / 60))}

    def _moments(self, zone: tzinfo | None) -> Iterable[datetime]:
        """None stands for this machine's time zone."""
        return (datetime.fromtimestamp(minute * 60, zone) for minute in self._minutes)


@dataclass(frozen=True)
class Blanker:
    """Puts a placeholder such as `<time>` in place of each such value.

    One blanker serves all the trials that are compared, so that equal texts stay equal.
    """

    placeholders: Mapping[str, str]  # for exact texts, such as a conversation's id
    periods: Periods  # the times and dates within these are blanked
    patterns: Sequence[re.Pattern[str]] = ()
    fixed_uuids: Collection[str] = ()

    @classmethod
    def of(cls, trials: Sequence[Trial], ignore: Iterable[str] = (), run_started: float | None = None) -> Self:
        """`ignore` holds the patterns of `proxy.ignore`."""
        placeholders: dict[str, str] = {}
        for trial in trials:
            calls = (call for generation in agent_generations(trial) for call in requested_calls(generation))
            placeholders |= {call.id: "<call id>" for call in calls if call.id != call.name}
            placeholders |= {trial.conversation_id: "<id>", trial.trace_id: "<id>", trial.checkout: "<folder>"}
        periods = [(trial.started - _START_UP_SECONDS, trial.ended) for trial in trials]
        if run_started:
            periods.append((run_started, min(run_started + _START_UP_SECONDS, max(end for _, end in periods))))
        patterns = []
        for pattern in ignore:
            with contextlib.suppress(re.error):  # masking can spoil a stored pattern
                patterns.append(re.compile(pattern))
        exact = {text: name for text, name in placeholders.items() if len(text) >= _SHORTEST_ID}
        return cls(exact, Periods(periods), patterns, _uuids_of_both_sides(trials))

    def without_ignored(self, text: str) -> str:
        for pattern in self.patterns:
            text = pattern.sub(lambda found: found[0] and "<ignored>", text)
        return text

    def __call__(self, text: str) -> str:
        text = self.without_ignored(text)
        for exact in self._longest_first:
            text = text.replace(exact, self.placeholders[exact])
        text = UUID.sub(lambda found: found[0] if found[0] in self.fixed_uuids else "<id>", text)
        text = _LOCAL_PORT.sub("<port>", text)
        text = CLOCK.sub(lambda found: "<time>" if self.periods.zone_of(found) else found[0], text)
        text = _DATE.sub(lambda found: "<date>" if found[0] in self._dates else found[0], text)
        return UNIX_TIME.sub(lambda found: "<time>" if self.periods.has_unix_time(found) else found[0], text)

    @cached_property
    def _longest_first(self) -> list[str]:
        return sorted(self.placeholders, key=len, reverse=True)

    @cached_property
    def _dates(self) -> set[str]:
        return {day.isoformat() for day in self.periods.days}


def without_times(text: str) -> str:
    """Leaves out every time of day and Unix time, whenever it was."""
    return UNIX_TIME.sub("", CLOCK.sub("", text))


def _uuids_of_both_sides(trials: Sequence[Trial]) -> set[str]:
    """No agent made these. They come from the case, the code or a database."""
    found: dict[str, set[str]] = {}
    for trial in trials:
        text = codec.dump([trial.transcript, [generation.input for generation in agent_generations(trial)]]).decode()
        found.setdefault(trial.side, set()).update(match[0] for match in UUID.finditer(text))
    return set.intersection(*found.values()) if len(found) > 1 else set()
