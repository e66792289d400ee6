"""Small text tools that every layer shares."""

import difflib
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

CUT = "…"
MASK = "***"
_SURROGATE = re.compile("[\ud800-\udfff]")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_PLACEHOLDER = re.compile(r"\{\{\s*([^{}\s]+)\s*\}\}")


def encodable(text: str) -> str:
    """The text with lone surrogates replaced, so that it can be written as UTF-8."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def visible(text: str) -> str:
    """The text with control characters spelt out. Tabs and line feeds stay. Safe for terminals and XML."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def clip(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + CUT


def one_line(text: str, width: int = 200) -> str:
    return clip(visible(" ".join(text.split())), width)


def as_text(value: object) -> str:
    """Text as it is, anything else as JSON."""
    return value if isinstance(value, str) else as_json(value)


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def quoted(texts: Iterable[str]) -> str:
    return ", ".join(f'"{text}"' for text in texts)


def some_of(texts: Sequence[str], most: int = 10, separator: str = ", ", width: int = 120) -> str:
    """The first few, and how many more there are."""
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return separator.join(one_line(text, width) for text in texts[:most]) + rest


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def did_you_mean(word: str, choices: Iterable[str], otherwise: str = "") -> str:
    """A remedy that suggests the closest choice. If none is close, it is `otherwise` or a list of all choices."""
    known = {choice.casefold(): choice for choice in choices}
    if near := difflib.get_close_matches(word.casefold(), known, n=1):
        return f'did you mean "{known[near[0]]}"?'
    return otherwise or f"use one of: {clip(', '.join(known.values()), 400)}"


def has_placeholder(value: object) -> bool:
    return isinstance(value, str) and _PLACEHOLDER.search(value) is not None


def sole_placeholder(text: str) -> str:
    """The name, if the text is nothing but {{name}}."""
    found = _PLACEHOLDER.fullmatch(text)
    return found[1] if found else ""


def placeholders(value: object) -> set[str]:
    """The name in each {{name}} of the texts inside `value`."""
    if isinstance(value, dict | list):
        return set().union(*map(placeholders, value.values() if isinstance(value, dict) else value))
    return set(_PLACEHOLDER.findall(value)) if isinstance(value, str) else set()


def fill(value: Any, variables: Mapping[str, Any], *, as_data: bool = False) -> Any:
    """Put variables in place of {{name}} in every text inside `value`. Other braces stay as typed.

    With `as_data`, a text that is nothing but {{name}} becomes the variable itself, so that a number stays a number.
    """
    if not variables:
        return value
    if isinstance(value, str):
        if as_data and (name := sole_placeholder(value)):
            return variables.get(name, value)
        return _PLACEHOLDER.sub(lambda found: as_text(variables.get(found[1], found[0])), value)
    if isinstance(value, dict):
        return {key: fill(item, variables, as_data=as_data) for key, item in value.items()}
    if isinstance(value, list):
        return [fill(item, variables, as_data=as_data) for item in value]
    return value
