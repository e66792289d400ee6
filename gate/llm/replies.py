"""Extracts the answer from a model's output, and builds schemas for structured answers."""

import json
import re
from typing import Any

from gate.core.reply import remove_thoughts

_OBJECT_START = re.compile(r'\{\s*"')
_LAYOUT = re.compile(r"\\[nt]|[\s\\]")
_MOST_STARTS = 200


def without_thoughts(text: str) -> str:
    """Removes a reasoning model's <think> block, which some servers leave in front of the answer."""
    return remove_thoughts(text)[0].strip()


def find_object(text: str, shown: str = "") -> dict[str, Any]:
    """The last JSON object in the text, which may have a fence or prose around it. Raises ValueError.

    An object that the model only repeats from `shown`, the data that it was given, is not its answer.
    """
    decoder = json.JSONDecoder(strict=False)
    found: dict[str, Any] | None = None
    position = 0
    for _ in range(_MOST_STARTS):
        if not (start := _OBJECT_START.search(text, position)):
            break
        try:
            candidate, position = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError):
            found, position = None, start.end()  # what came before a broken answer was a draft or a quotation
            continue
        alone = text[: start.start()].strip() in ("", "```", "```json") and text[position:].strip() in ("", "```")
        if alone or _LAYOUT.sub("", text[start.start() : position]) not in _LAYOUT.sub("", shown):
            found = candidate
    if found is None:
        raise ValueError("it holds no complete JSON object")
    return found


def strict_object(**properties: dict[str, Any]) -> dict[str, Any]:
    """The schema of an object as strict mode wants it: every key required, and no other."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
