"""Reads and compares JSON that may have any shape, such as tool arguments, Rasa's events and GitHub's payloads."""

from typing import Any

Event = dict[str, Any]


def dig(value: Any, *keys: str) -> Any:
    """The value under these nested keys, or None."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def matches(wanted: Any, actual: Any) -> bool:
    """Mappings may hold extra keys. A number equals the same number as text, because YAML makes them easy to mix up."""
    if isinstance(wanted, dict):
        return (not wanted and actual is None) or (
            isinstance(actual, dict) and all(key in actual and matches(wanted[key], actual[key]) for key in wanted)
        )
    if isinstance(wanted, list):
        return isinstance(actual, list) and len(wanted) == len(actual) and all(map(matches, wanted, actual))
    if isinstance(wanted, bool) or isinstance(actual, bool):
        return wanted is actual
    if isinstance(wanted, int) and isinstance(actual, str):
        return str(wanted) == actual
    if isinstance(wanted, float) and isinstance(actual, str):
        try:
            return wanted == float(actual)
        except ValueError:
            return False
    if isinstance(wanted, str) and isinstance(actual, int | float):
        return wanted == str(actual)
    return bool(wanted == actual)
