"""Reads the files that define an agent: its system prompt and its tool definitions."""

import os
from typing import Any

from gate.agents.base import AgentContext
from gate.config.text_file import read_text
from gate.config.yaml_tree import parse, problem_at, typed
from gate.core.errors import InputError, refuse


def read_prompt(path: str, context: AgentContext) -> str:
    return _read(context, "prompt", path)[0]


def read_tools(path: str | None, context: AgentContext) -> list[dict[str, Any]]:
    """Returns each tool's name, description and parameters. The file may have either of OpenAI's two shapes."""
    if path is None:
        return []
    text, file = _read(context, "tools", path)
    document = parse(text, file)
    listed = document.get("tools") if isinstance(document, dict) else document
    if not isinstance(listed, list):
        raise refuse("holds no list of tools", 'write [{"type": "function", "function": {"name": ...}}]', file, 1)
    tools: dict[str, dict[str, Any]] = {}
    for index, entry in enumerate(typed(listed)):
        tool = entry.get("function", entry) if isinstance(entry, dict) else None
        if not isinstance(tool, dict) or not isinstance(name := tool.get("name"), str):
            raise InputError(
                problem_at(file, listed, [index], 'this tool has no "name"', "only functions can be mocked")
            )
        if name in tools:
            raise InputError(problem_at(file, listed, [index], f'"{name}" is defined twice', "remove one"))
        tools[name] = {key: value for key, value in tool.items() if key != "type"}
    return list(tools.values())


def _read(context: AgentContext, key: str, name: str) -> tuple[str, str]:
    """The text of the file that a key of the `agent` block names, and its path as messages show it."""
    path = context.folder / name
    if not os.path.isfile(path):
        cause = f'there is no file "{name}"' if len(name) < 200 and "\n" not in name else f"`{key}` must name a file"
        raise refuse(cause, "give its path from the folder of gate.yaml", context.config_file, context.line_of(key))
    shown = name if context.is_base_copy else os.path.relpath(path)
    warnings: list[str] = []
    text = read_text(path, shown, warnings.append)
    if not context.is_base_copy:  # two sides may read the same file
        context.warnings.extend(warning for warning in warnings if warning not in context.warnings)
    return text, shown
