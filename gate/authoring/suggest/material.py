"""Reads what a model is told about the agent: its prompt, its tools and its knowledge files."""

import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gate.agents.prompt_files import read_tools
from gate.authoring import agent_code, places
from gate.config.agents import AgentSettings
from gate.config.loader import Config
from gate.config.text_file import read_text
from gate.core.errors import InputError, raise_any, refuse
from gate.core.text import clip, count
from gate.runner.declared_tools import declared_tools
from gate.runner.project import Project

_KNOWLEDGE_FOLDERS = ("knowledge", "knowledge_base", "knowledge-base", "kb", "faq", "faqs")
# These folders may hold the team's internal notes, so they are sent only if the agent's code names them.
_MAYBE_KNOWLEDGE = ("notes", "docs", "documents", "articles", "corpus")
_TEXTS = frozenset({".md", ".mdx", ".txt", ".rst", ".html", ".htm", ".csv", ".tsv", ".json", ".jsonl", ".yaml", ".yml"})
_NOT_SENT = re.compile(r"^\.|^node_modules$")  # nor are links, since every file goes to a model
_MOST_FILES = 200
_KNOWLEDGE_ROOM = 60_000  # characters


class Material:
    """What cases are drafted from. Paths that are not given come from gate.yaml. `room` is the model's context."""

    def __init__(
        self, project: Project, prompt: Path | None, tools: Path | None, sources: list[Path] | None, room: int | None
    ) -> None:
        config, agent = project.config, project.config.draft.value
        found = project.cases()
        raise_any(problem for problem in found.problems if problem.file != config.file)  # there may be no cases yet
        self.cases = found.cases
        self.knowledge: dict[str, str] = {}  # by file
        self._shortened = self._skipped = 0
        self._sources = sources or _knowledge_folders(config)
        self._read_knowledge(min(_KNOWLEDGE_ROOM, room or _KNOWLEDGE_ROOM))
        self.tools = tools_of(project, agent, tools)
        file = prompt or prompt_file(project, agent)
        managed = None if file else project.pins.agent(agent, config).definition.managed_prompt
        self.prompt = read_text(file, os.path.relpath(file)) if file else managed and managed.text

    def warnings(self, focus: str) -> Iterator[str]:
        """Raises InputError if the model would be shown nothing at all."""
        if self.prompt is None and not self.knowledge and not self.tools:
            remedy = "name some with --prompt, --tools or --knowledge"
            if not (self.cases or focus):
                raise refuse("there is no material to draft cases from", remedy)
            yield f"the model is shown no prompt, tools or knowledge; {remedy}"
        if self._shortened or self._skipped:
            yield f"of the knowledge files, {self._shortened:,} had to be cut, and {self._skipped:,} left out"

    def summary(self) -> str:
        prompt = "" if self.prompt is None else "the prompt, "
        knowledge = count(len(self.knowledge), "knowledge file")
        sources = ", ".join(map(os.path.relpath, self._sources))
        knowledge += f" from {sources}" if sources else " (--knowledge names some)"
        return f"{prompt}{count(len(self.tools), 'tool')}, {knowledge} and {count(len(self.cases), 'case')}"

    def _read_knowledge(self, room: int) -> None:
        """At most `room` characters, shared fairly: the long files are cut, and the short ones stay whole."""
        for source in self._sources:
            if not source.is_dir():  # the user named this file, so an error in it is reported
                self.knowledge[os.path.relpath(source)] = _text(source, room)
            for file in itertools.filterfalse(Path.is_symlink, agent_code.files_in(source, _NOT_SENT)):
                if file.suffix.lower() not in _TEXTS or len(self.knowledge) >= _MOST_FILES:
                    self._skipped += 1
                    continue
                try:
                    self.knowledge[os.path.relpath(file)] = _text(file, room)
                except InputError:
                    self._skipped += 1
        by_length = sorted(self.knowledge.items(), key=lambda item: len(item[1]))
        for index, (name, text) in enumerate(by_length):
            self.knowledge[name] = clip(text, max(1, room // (len(by_length) - index)))
            self._shortened += self.knowledge[name] != text
            room -= len(self.knowledge[name])


def prompt_file(project: Project, agent: AgentSettings) -> Path | None:
    named = agent.definition.prompt_file
    return project.config.folder / named if named else None


def tools_of(project: Project, agent: AgentSettings, given: Path | None) -> list[dict[str, Any]]:
    if given is None:
        if agent.is_sandbox:
            return read_tools(agent.definition.tools_file, project.agent_context())
        named_only = {name: {"name": name} for name in project.config.settings.coverage.tools}
        return list((named_only | declared_tools(project.config)).values())
    if not given.is_file():
        raise refuse("there is no such file", "check --tools", str(given))
    return read_tools(os.path.abspath(given), project.agent_context())


def _knowledge_folders(config: Config) -> list[Path]:
    """The folders beside gate.yaml whose names suggest knowledge, and that hold no cases."""
    as_a_path = rf"""["'](?:\.\.?/|{{\w+}}/)*({"|".join(_MAYBE_KNOWLEDGE)})["'/]"""  # and not as part of a URL
    names = (*_KNOWLEDGE_FOLDERS, *sorted(set(agent_code.found_in(config, config.draft.value, as_a_path))))
    folders = (config.folder / name for name in names)
    return [folder for folder in folders if folder.is_dir() and not places.holds_cases(config, folder)]


def _text(file: Path, room: int) -> str:
    text = read_text(file, os.path.relpath(file))
    if "\0" in text or text.startswith("%PDF"):
        raise refuse("is not text", "save it as Markdown or plain text", os.path.relpath(file))
    return text[: room + 1]
