"""Looks through the agent's source for what gate.yaml does not say. It runs none of it."""

import contextlib
import itertools
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from gate.authoring.scaffold.starter import STARTER_FUNCTION
from gate.cases.discovery import project_cases
from gate.config.agents import Abilities, AgentSettings, Runtime
from gate.config.loader import Config

_CODE = frozenset({".py", ".js", ".mjs", ".cjs", ".ts", ".go", ".rs", ".rb", ".java", ".kt", ".cs", ".php", ".sh"})
_NOT_THE_AGENT = re.compile(r"^\.|^(node_modules|venv|site-packages|conftest\.py)$|(^|[._])(tests?|spec)([._]|$)")
_READS_A_MOCK = r"""["']mocked["']|\.mocked\b(?!\()|\brequest\.mock\("""
_MOST_FILES = 3000
_MOST_BYTES = 1_000_000


def abilities_of(config: Config | None, target: str | None = None) -> Abilities:
    """An agent that never asks for mocks cannot play a case that has some. So they count only if it seems to ask."""
    if config is None:
        return Abilities(mocks=True)
    agent, settings = config.agent(target).value, config.settings
    able = agent.abilities
    if (
        agent.runtime is not Runtime.PROCESS
        or not able.mocks
        or agent.model_proxy
        or settings.mocks
        or settings.mock_all
    ):
        return able
    is_a_stand_in = agent.definition.python_function == STARTER_FUNCTION
    if is_a_stand_in or any(found_in(config, agent, _READS_A_MOCK)):
        return able
    return replace(able, mocks=any(case.mocks or case.mock_all for case in project_cases(config, config.folder).cases))


def found_in(config: Config, agent: AgentSettings, pattern: str) -> Iterator[str]:
    """Every match of `pattern`, or of its one group."""
    files = itertools.chain.from_iterable(map(_code_files, _homes(config, agent)))
    for file in itertools.islice(files, _MOST_FILES):
        with contextlib.suppress(OSError), file.open(encoding="utf-8", errors="replace") as source:
            yield from re.findall(pattern, source.read(_MOST_BYTES))


def _homes(config: Config, agent: AgentSettings) -> list[Path]:
    """Where the agent's code may be: beside gate.yaml, or in its function's module at the repository's root."""
    module = re.split(r"[.:]", agent.definition.python_function or "")[0]
    root = next((folder for folder in config.folder.parents if (folder / ".git").exists()), None)
    names = (module, f"{module}.py", f"src/{module}", f"src/{module}.py")
    return [*(root / name for name in names if root and module), config.folder]


def files_in(folder: Path, skipped: re.Pattern[str]) -> Iterator[Path]:
    """The files under a folder, in order. Files and folders whose names match `skipped` are left out."""
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(itertools.filterfalse(skipped.search, folders))
        paths = (Path(parent, name) for name in sorted(itertools.filterfalse(skipped.search, files)))
        yield from filter(Path.is_file, paths)


def _code_files(home: Path) -> Iterable[Path]:
    return [home] if home.is_file() else (path for path in files_in(home, _NOT_THE_AGENT) if path.suffix in _CODE)
