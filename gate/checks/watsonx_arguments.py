"""Compares the arguments of a tool call with those of a goal, by the watsonx ADK's rules."""

import contextlib
import datetime
import difflib
import json
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from gate.core.text import as_text, one_line

_ANYTHING = "<IGNORE>"
_ABSENT = object()
_MIN_SIMILARITY = 0.8
_LONGEST_COMPARED = 2000  # characters; the comparison of two texts is quadratic
_NUMBER = re.compile(r"\s*[-+]?(\d{1,100}\.?\d{0,100}|\.\d{1,100})([eE][-+]?\d{1,3})?\s*")
_DATE_FORMATS = ("%Y/%m/%d", "%m/%d/%Y", "%B %d %Y", "%b %d %Y", "%d %B %Y", "%d %b %Y")


def _normalise(value: Any) -> Any:
    """Removes differences in letter case, in the order of lists and in how numbers are written."""
    if isinstance(value, dict):
        return {key: _normalise(item) for key, item in value.items()}
    if isinstance(value, list):
        return sorted(map(_normalise, value), key=lambda item: json.dumps(item, sort_keys=True))
    if _NUMBER.fullmatch(text := str(value)):
        plain = f"{Decimal(text):f}"
        return plain.rstrip("0").rstrip(".") if "." in plain else plain
    return text.casefold()


def _parse_date(text: str) -> datetime.datetime | None:
    with contextlib.suppress(ValueError):
        return datetime.datetime.fromisoformat(text.upper()).replace(tzinfo=None)
    bare = re.sub(r",|(?<=\d)(st|nd|rd|th)\b", "", text)
    for form in _DATE_FORMATS:
        with contextlib.suppress(ValueError):
            return datetime.datetime.strptime(bare, form)
    return None


def _is_similar(wanted: Any, actual: Any) -> bool:
    """The rule "fuzzy": the same number or date, or texts with the same numbers and mostly the same words."""
    one, other = (as_text(_normalise(value))[:_LONGEST_COMPARED] for value in (wanted, actual))
    if _NUMBER.fullmatch(one) and _NUMBER.fullmatch(other):
        return abs(Decimal(one) - Decimal(other)) <= Decimal("0.001")
    if (first := _parse_date(one)) and (second := _parse_date(other)):
        return first == second
    if set(re.findall(r"\d+", one)) - set(re.findall(r"\d+", other)):
        return False
    ours, theirs = (set(re.findall(r"\w+", text)) for text in (one, other))
    if ours and (ours <= theirs or (theirs <= ours and 2 * len(theirs) >= len(ours))):
        return True
    return difflib.SequenceMatcher(None, one, other, autojunk=False).ratio() >= _MIN_SIMILARITY


def differences(wanted: Any, actual: Any, rules: dict[str, str], path: str = "", rule: str = "strict") -> Iterator[str]:
    """Describes each difference. An argument's rule also applies to nested values. Extra arguments are allowed."""
    if isinstance(wanted, dict):
        for key, value in wanted.items():
            inner = f"{path}.{key}" if path else key
            given = actual.get(key, _ABSENT) if isinstance(actual, dict) else _ABSENT
            yield from differences(value, given, rules, inner, rules.get(inner, rule))
    elif rule == "ignore" or wanted == _ANYTHING:
        return
    elif actual is _ABSENT:
        if rule != "optional":
            yield f"without {path}"
    elif _normalise(wanted) != _normalise(actual) and not (rule == "fuzzy" and _is_similar(wanted, actual)):
        yield f"with {path} {_format(actual)}, not {_format(wanted)}"


def _format(value: Any) -> str:
    return one_line(json.dumps(value, ensure_ascii=False, default=str), 80)
