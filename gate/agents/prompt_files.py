"""Reads what defines an agent, its system prompt and its tools, from files or from a managed prompt."""

import contextlib
import os
from typing import Any

from gate.agents.base import AgentContext
from gate.config.agents import Definition
from gate.config.text_file import read_text
from gate.config.yaml_tree import parse, problem_at, typed
from gate.core.errors import InputError, prefixing, refuse
from gate.core.managed import ManagedPrompt


def read_prompt_and_tools(definition: Definition, context: AgentContext) -> tuple[str, list[dict[str, Any]]]:
    if (managed := definition.managed_prompt) is None:
        assert definition.prompt_file, "a managed prompt is fetched before the agent is opened"
        return _read(context, "prompt", definition.prompt_file)[0], read_tools(definition.tools_file, context)
    if definition.tools_file or not managed.config.get("tools"):
        return managed.text, read_tools(definition.tools_file, context)
    with in_config_of(managed):
        return managed.text, _tools_in(managed.config, "")


def in_config_of(prompt: ManagedPrompt) -> contextlib.AbstractContextManager[None]:
    """Says of an InputError that the fault is in the config of this prompt, which has no file and no lines."""
    return prefixing(f"the config of {prompt.version}: ")


def read_tools(path: str | None, context: AgentContext) -> list[dict[str, Any]]:
    """Returns each tool's name, description and parameters. The file may have either of OpenAI's two shapes."""
    if path is None:
        return []
    text, file = _read(context, "tools", path)
    return _tools_in(parse(text, file), file)


def _tools_in(document: Any, file: str) -> list[dict[str, Any]]:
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
