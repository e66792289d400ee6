"""The shapes of the checks that the judge decides."""

from typing import Any

KINDS: dict[str, Any] = {}
