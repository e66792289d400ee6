"""Reads what a model is told about the agent: its prompt, its tools and its knowledge files."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gate.agents.prompt_files import read_tools
from gate.authoring import agent_code, places
from gate.config.agents import AgentSettings
from gate.config.loader import Config
from gate.config.text_file import read_text
from gate.core.errors import InputError, refuse
from gate.core.text import clip
from gate.runner.declared_tools import declared_tools
from gate.runner.project import Project

_KNOWLEDGE_FOLDERS = ("knowledge", "knowledge_base", "knowledge-base", "kb", "faq", "faqs")
# These folders may hold the team's internal notes, so they are sent only if the agent's code names them.
_MAYBE_KNOWLEDGE = ("notes", "docs", "documents", "articles", "corpus")
_TEXTS = frozenset({".md", ".mdx", ".txt", ".rst", ".html", ".htm", ".csv", ".tsv", ".json", ".jsonl", ".yaml", ".yml"})
_MOST_FILES = 200


@dataclass(slots=True)
class Knowledge:
    texts: dict[str, str] = field(default_factory=dict)  # by file
    shortened: int = 0
    skipped: int = 0


def prompt_file(project: Project, agent: AgentSettings, given: Path | None) -> Path | None:
    named = agent.definition.prompt_file
    return given or (project.config.folder / named if named else None)


def tools_of(project: Project, agent: AgentSettings, given: Path | None) -> list[dict[str, Any]]:
    if given is None:
        if agent.definition.prompt_file:
            return read_tools(agent.definition.tools_file, project.agent_context())
        named_only = {name: {"name": name} for name in project.config.settings.coverage.tools}
        return list((named_only | declared_tools(project.config)).values())
    if not given.is_file():
        raise refuse("there is no such file", "check --tools", str(given))
    return read_tools(os.path.abspath(given), project.agent_context())


def knowledge_folders(config: Config) -> list[Path]:
    """The folders beside gate.yaml whose names suggest knowledge, and that hold no cases."""
    as_a_path = rf"""["'](?:\.\.?/|{{\w+}}/)*({"|".join(_MAYBE_KNOWLEDGE)})["'/]"""  # and not as part of a URL
    names = (*_KNOWLEDGE_FOLDERS, *sorted(set(agent_code.found_in(config, config.draft.value, as_a_path))))
    folders = (config.folder / name for name in names)
    return [folder for folder in folders if folder.is_dir() and not places.holds_cases(config, folder)]


def read_knowledge(given: Sequence[Path], room: int) -> Knowledge:
    """At most `room` characters, shared fairly: the long files are cut, and the short ones stay whole."""
    knowledge = Knowledge()
    for path in given:
        for file in _walk(path) if path.is_dir() else [path]:
            if file == path:  # the user named this file, so an error in it is reported
                knowledge.texts[os.path.relpath(file)] = _text(file, room)
            elif file.suffix.lower() not in _TEXTS or len(knowledge.texts) >= _MOST_FILES:
                knowledge.skipped += 1
            else:
                try:
                    knowledge.texts[os.path.relpath(file)] = _text(file, room)
                except InputError:
                    knowledge.skipped += 1
    by_length = sorted(knowledge.texts.items(), key=lambda item: len(item[1]))
    for index, (name, text) in enumerate(by_length):
        knowledge.texts[name] = clip(text, max(1, room // (len(by_length) - index)))
        knowledge.shortened += knowledge.texts[name] != text
        room -= len(knowledge.texts[name])
    return knowledge


def _text(file: Path, room: int) -> str:
    text = read_text(file, os.path.relpath(file))
    if "\0" in text or text.startswith("%PDF"):
        raise refuse("is not text", "save it as Markdown or plain text", os.path.relpath(file))
    return text[: room + 1]


def _walk(folder: Path) -> Iterator[Path]:
    """The files in a folder, without hidden files and links, since all of them are sent to a model."""
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "node_modules")
        paths = (Path(parent, name) for name in sorted(files) if not name.startswith("."))
        yield from (path for path in paths if path.is_file() and not path.is_symlink())
