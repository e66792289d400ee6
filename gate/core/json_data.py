"""Reads and compares JSON that may have any shape, such as tool arguments, Rasa's events and GitHub's payloads."""

import re
import unicodedata
from decimal import Decimal
from typing import Any

Event = dict[str, Any]

_NUMERAL = re.compile(r"[-+]?(?!0\d)(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d{1,3})?")  # 007 is an id, and not 7
_ZERO_DECIMALS = re.compile(r"\A(-?\d+)\.0+\Z")


def dig(value: Any, *keys: str) -> Any:
    """The value under these nested keys, or None."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def matches(wanted: Any, actual: Any) -> bool:
    """Mappings may hold extra keys. A number or boolean equals the same one as text, because models mix them up."""
    if isinstance(wanted, dict):
        return (not wanted and actual is None) or (
            isinstance(actual, dict) and all(key in actual and matches(wanted[key], actual[key]) for key in wanted)
        )
    if isinstance(wanted, list):
        return isinstance(actual, list) and len(wanted) == len(actual) and all(map(matches, wanted, actual))
    if isinstance(wanted, str) and isinstance(actual, str):
        return _plain_text(wanted) == _plain_text(actual)
    one, other = _scalar(wanted), _scalar(actual)
    return type(one) is type(other) and bool(one == other)


def as_number(value: Any) -> Decimal | None:
    """A finite number, or the one that a text spells."""
    number = _scalar(value)
    return number if isinstance(number, Decimal) and number.is_finite() else None


def _plain_text(text: str) -> str:
    """Two texts are not compared as numbers, since version 1.10 is not 1.1. But "50.00" is "50"."""
    return _ZERO_DECIMALS.sub(r"\1", unicodedata.normalize("NFC", text))


def _scalar(value: Any) -> Any:
    """A number as a Decimal, and text that spells a number or a boolean as that value."""
    if isinstance(value, str):
        text = unicodedata.normalize("NFKC", value).strip().replace("\N{MINUS SIGN}", "-")
        return Decimal(text) if _NUMERAL.fullmatch(text) else {"true": True, "false": False}.get(text.lower(), value)
    if isinstance(value, float):
        return Decimal(repr(value))
    return Decimal(value) if type(value) is int else value
