"""Safe access to JSON that may have any shape, such as Rasa's tracker events and GitHub's payloads."""

from typing import Any

Event = dict[str, Any]


def dig(value: Any, *keys: str) -> Any:
    """The value under these nested keys, or None."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
