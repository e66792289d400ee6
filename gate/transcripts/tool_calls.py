"""Reads tool calls and tool definitions, in any of the shapes that agents and logs give them."""

import contextlib
from collections.abc import Iterable
from typing import Any

from gate.core.errors import TrialError
from gate.core.text import as_text, one_line
from gate.core.transcript import ToolCall
from gate.net.response import bad_reply, parse_json


def read_tool_call(call: Any) -> ToolCall:
    """Accepts gate's own shape, OpenAI's, Anthropic's, or a bare name. Arguments that were not shown are None."""
    fields: dict[str, Any] = {"name": call} if isinstance(call, str) else call if isinstance(call, dict) else {}
    if isinstance(fields.get("function"), dict):
        fields = fields | fields["function"]
    if not isinstance(fields.get("name"), str):
        raise bad_reply(f'a tool call has no "name": {one_line(as_text(call))}')
    arguments = next((fields[key] for key in ("arguments", "args", "input", "parameters") if key in fields), None)
    # A model's malformed arguments are worth seeing as they are.
    arguments = {} if arguments == "" else json_or_text(arguments, openers=("",))
    error = fields.get("error")
    return ToolCall(
        fields["name"], arguments, fields.get("result", fields.get("output")), as_text(error) if error else None
    )


def json_or_text(value: Any, openers: tuple[str, ...] = ("{", "[")) -> Any:
    """Parses a text that holds JSON and starts with one of `openers`. Any other value is returned as it is."""
    if isinstance(value, str) and value.lstrip().startswith(openers):
        with contextlib.suppress(TrialError):
            return parse_json(value)
    return value


def definitions(tools: Iterable[Any]) -> dict[str, dict[str, Any]]:
    """Tool definitions in either of OpenAI's shapes, by name. Nameless ones, such as built-in tools, are left out."""
    inner = (tool.get("function", tool) for tool in tools if isinstance(tool, dict))
    return {tool["name"]: tool for tool in inner if isinstance(tool, dict) and isinstance(tool.get("name"), str)}
