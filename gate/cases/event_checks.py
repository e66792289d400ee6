"""The shapes of Rasa's event checks."""

from typing import Any

KINDS: dict[str, Any] = {}
