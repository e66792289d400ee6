"""A flow answers later. Its run ends with a placeholder, and the answer appears among the thread's messages."""

from typing import Any

from gate.core.json_data import dig, items
from gate.core.text import as_text

_ASKS_THE_USER = ("user_input", "form", "forms", "option")


def is_placeholder(message: Any) -> bool:
    """Whether more is to come. A form waits for the user, so it is the answer even if the flow goes on after it."""
    asks = any(dig(part, "response_type") in _ASKS_THE_USER for part in items(dig(message, "content")))
    return bool(dig(message, "additional_properties", "display_properties", "is_async")) and not asks


def late_answers(thread: Any, placeholder_id: Any) -> list[dict[str, Any]]:
    """The agent's answers to the last message, among all the messages of a thread. Empty until the flow has ended."""
    answers: list[dict[str, Any]] = []
    for message in items(thread if isinstance(thread, list) else dig(thread, "data")):
        if dig(message, "role") == "user" or (placeholder_id and dig(message, "id") == placeholder_id):
            answers = []
        elif dig(message, "role") == "assistant" and not (is_placeholder(message) or _announces_flow(message)):
            answers.append(message)
    return answers


def _announces_flow(message: dict[str, Any]) -> bool:
    """The service's own notice, which does not always carry the flag."""
    return "flow has started" in as_text(message.get("content")).lower()
