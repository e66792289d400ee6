"""Reads the files that the `coverage` block names, and the tool definitions in them."""

import glob
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gate.config.loader import Config
from gate.config.text_file import read_text
from gate.config.yaml_tree import parse_all, typed
from gate.core.errors import InputError, refuse
from gate.core.json_data import dig, items
from gate.transcripts.tool_calls import definitions


def declared_tools(config: Config) -> dict[str, dict[str, Any]]:
    """The definitions in `coverage.tool_files`, by name."""
    files = coverage_files(config, "tool_files", config.settings.coverage.tool_files, (".json", ".yaml", ".yml"))
    return {name: tool for path in files for name, tool in tools_in_file(path).items()}


def coverage_files(config: Config, key: str, entries: Sequence[str], suffixes: tuple[str, ...]) -> list[Path]:
    found: list[Path] = []
    for entry in entries:
        is_literal = os.path.exists(config.folder / entry)
        matches = [entry] if is_literal else sorted(glob.glob(entry, root_dir=config.folder, recursive=True))
        if not matches:
            cause = f'"{entry}" matches no file'
            raise InputError(config.problem(("coverage", key), cause, "write it relative to this file"))
        for path in (config.folder / match for match in matches):
            inside = sorted(path.rglob("*")) if path.is_dir() else [path]
            wanted = (file for file in inside if file.suffix.lower() in suffixes and not file.name.startswith("."))
            found += [path] if is_literal and path.is_file() else filter(Path.is_file, wanted)
    return list(dict.fromkeys(found))


def tools_in_file(path: Path) -> dict[str, dict[str, Any]]:
    file = os.path.relpath(path)
    tools: dict[str, dict[str, Any]] = {}
    for document in parse_all(read_text(path, file), file):
        tools |= definitions(document if isinstance(document, list) else items(dig(document, "tools")) or [document])
    if not tools:
        raise refuse("holds no tool definition", "write a list of OpenAI tool definitions, each with a name", file, 1)
    return {str(name): typed(tool) for name, tool in tools.items()}
