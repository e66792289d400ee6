"""Tool definitions, in either of OpenAI's shapes."""

from collections.abc import Iterable
from typing import Any


def definitions(tools: Iterable[Any]) -> dict[str, dict[str, Any]]:
    """By name. Entries without one, such as a provider's built-in tools, are left out."""
    inner = (tool.get("function", tool) for tool in tools if isinstance(tool, dict))
    return {tool["name"]: tool for tool in inner if isinstance(tool, dict) and isinstance(tool.get("name"), str)}
