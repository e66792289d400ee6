"""Compares main's text with the draft's, and leaves out the words that also vary between trials of one side."""

import operator
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import accumulate, pairwise, takewhile
from typing import Any

from gate.core.text import CUT, as_text, one_line

Lines = tuple[str, ...]

_WORD = re.compile(r"\w+(?:[-.:]\w+)*|\S")
_MOST_ALIGNED = 2000  # lines or words; a longer stretch that differs counts as one change, since aligning is quadratic
_ENOUGH_TRIALS = 3  # to trust that a word which they all have does not vary
_MOST_SHOWN = 6  # lines of each side
_WIDTH = 200
_LEAD = 60  # characters of a long line that are shown before its first change


@dataclass(frozen=True, slots=True)
class _Change:
    """Words of the old text that gave way to words of the new one, by their positions in the whole text."""

    old: range
    new: range


def lines_of(value: Any, path: str = "") -> Iterator[str]:
    """A text's lines, or for data a line for each innermost value, such as `items[0].price: 59`."""
    if isinstance(value, dict) and value:
        for key in sorted(value):
            yield from lines_of(value[key], f"{path}.{key}" if path else key)
    elif isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        for index, item in enumerate(value):
            yield from lines_of(item, f"{path}[{index}]")
    elif path or value != {}:
        lines = [line.strip() for line in as_text(value).splitlines() if line.strip()]
        yield from (f"{path}: {line}" for line in lines or ['""']) if path else lines


def steady_diff(main: Sequence[Lines], draft: Sequence[Lines]) -> list[str]:
    """The lines in which the first text of each side differ, as "- main's" and "+ the draft's".

    The further texts are from other trials of that side. A change to words that differ in those too is left out.
    """
    if not set(main).isdisjoint(draft):
        return []
    on_main, on_draft = _Variation(main), _Variation(draft)
    old_starts, new_starts = _line_starts(main[0]), _line_starts(draft[0])
    gone, come = [], []
    for change in _changes(main[0], draft[0]):
        was, now = _by_line(change.old, old_starts), _by_line(change.new, new_starts)
        steady_was = [span for span in was if not on_main.covers(span)]
        steady_now = [span for span in now if not on_draft.covers(span)]
        if (was == steady_was) == (now == steady_now):  # else one side's words only stand where the other's vary
            gone += steady_was
            come += steady_now
    old, new = _changed_lines(main[0], draft[0], gone), _changed_lines(draft[0], main[0], come)
    return [*listed("-", old), *listed("+", new)]


def similarity(one: Lines, other: Lines) -> float:
    """The share of their words that both have."""
    words, others = (set(_WORD.findall("\n".join(lines))) for lines in (one, other))
    return len(words & others) / len(words | others) if words or others else 1.0


def _changes(old: Lines, new: Lines) -> Iterator[_Change]:
    """Aligns the lines first, and then the words of those that differ."""
    old_starts, new_starts = _line_starts(old), _line_starts(new)
    for was, now in _differing(old, new):
        old_block = [word for line in was for word in _WORD.findall(old[line])]
        new_block = [word for line in now for word in _WORD.findall(new[line])]
        for gone, come in _differing(old_block, new_block):
            yield _Change(_moved(gone, old_starts[was.start]), _moved(come, new_starts[now.start]))


def _differing(old: Sequence[str], new: Sequence[str]) -> list[tuple[range, range]]:
    start = _shared_start(old, new)
    end = _shared_start(old[start:][::-1], new[start:][::-1])
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    if max(len(old), len(new)) > _MOST_ALIGNED:
        return [(_moved(range(len(old)), start), _moved(range(len(new)), start))]
    steps = SequenceMatcher(None, old, new).get_opcodes()
    return [(range(start + a, start + b), range(start + c, start + d)) for kind, a, b, c, d in steps if kind != "equal"]


def _shared_start(one: Sequence[str], other: Sequence[str]) -> int:
    return sum(takewhile(bool, map(operator.eq, one, other)))


def _line_starts(lines: Lines) -> list[int]:
    """The position of each line's first word."""
    return list(accumulate((len(_WORD.findall(line)) for line in lines), initial=0))


def _by_line(span: range, starts: Sequence[int]) -> list[range]:
    inside = starts[bisect_right(starts, span.start) : bisect_left(starts, span.stop)]
    return [range(start, stop) for start, stop in pairwise([span.start, *inside, span.stop])]


def _moved(span: range, by: int) -> range:
    return range(span.start + by, span.stop + by)


class _Variation:
    """The words of a side's first text that differ in its others."""

    def __init__(self, texts: Sequence[Lines]) -> None:
        spans = [change.old for other in set(texts) for change in _changes(texts[0], other)]
        self._words = {word for span in spans for word in span}
        self._gaps = {span.start for span in spans if not span}  # where another text has more words
        self._is_sure = len(texts) >= _ENOUGH_TRIALS

    def covers(self, span: range) -> bool:
        """With enough trials, the steady words of a change count, as in an error message that holds a random id."""
        if not span:
            return span.start in self._gaps or {span.start - 1, span.start} <= self._words
        varying = len(self._words.intersection(span))
        return varying > len(span) / 2 if self._is_sure else varying > 0


def _changed_lines(lines: Lines, others: Lines, spans: Sequence[range]) -> list[str]:
    """The lines that hold one of the spans. A line that only lacks words at one end counts if `others` lacks it."""
    found, start, waiting, shared = [], 0, list(reversed(spans)), set(others)
    for line in lines:
        words = list(_WORD.finditer(line))
        stop = start + len(words)
        while waiting and waiting[-1].stop < start + bool(waiting[-1]):
            waiting.pop()
        span = waiting[-1] if waiting else None
        if words and span is not None and (span.start < stop if span else span.start <= stop and line not in shared):
            at = words[min(max(0, span.start - start), len(words) - 1)].start()
            found.append(line if len(line) <= _WIDTH or at <= _LEAD else CUT + line[at - _LEAD :])
        start = stop
    return found


def listed(sign: str, lines: Sequence[str]) -> list[str]:
    shown = [f"{sign} {one_line(line[: 2 * _WIDTH], _WIDTH)}" for line in lines[:_MOST_SHOWN]]
    return [*shown, f"{sign} {CUT} and {len(lines) - _MOST_SHOWN:,} more"] if lines[_MOST_SHOWN:] else shown
