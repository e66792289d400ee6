"""Where in a project new cases belong, and what they may ask of its agent."""

import difflib
import itertools
import os
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gate.authoring import agent_code
from gate.authoring.scaffold.starter import STARTER_FUNCTION
from gate.authoring.writing import create_new, file_stem, to_yaml
from gate.cases.discovery import project_cases
from gate.cases.formats.detect import SUFFIXES
from gate.cases.source import ReadContext
from gate.cases.suites import SUITE_FILES, Suites
from gate.config.agents import Abilities, Runtime
from gate.config.loader import Config
from gate.core.errors import refuse
from gate.core.secrets import Redactor

_READS_A_MOCK = r"""["']mocked["']|\.mocked\b(?!\()|\brequest\.mock\("""


def cases_folder(config: Config | None) -> Path:
    """The first folder that `cases` lists, or that one of its patterns starts in."""
    if config is None:
        return Path.cwd() / "cases"
    return next(iter(_folders(config)), config.folder / "cases")


def suite_folders(config: Config | None) -> dict[str, Path]:
    """The folders under `cases`, by the name of their suite."""
    found: dict[str, Path] = {}
    for top in _folders(config) if config else [cases_folder(None)]:
        for parent, folders, files in os.walk(top):
            folders[:] = sorted(name for name in folders if not name.startswith((".", "__")) and name != "node_modules")
            folder = Path(parent)
            if set(files) & set(SUITE_FILES):
                found.setdefault(Suites(ReadContext(top, folder)).of(folder).name, folder)
            elif folder != top:
                found.setdefault(folder.name, folder)
    return found


def find_suite(config: Config | None, name: str) -> Path | None:
    """The folder of the suite with this name, folder name or path."""
    suites = suite_folders(config)
    spellings = {file_stem(folder.name): folder for folder in suites.values()}
    spellings |= {file_stem(suite): folder for suite, folder in suites.items()}
    by_path = Path(os.path.abspath(name))
    return suites.get(name) or (by_path if by_path in suites.values() else spellings.get(file_stem(name, "suite")))


def folder_for(config: Config | None, suite: str | None) -> Path:
    """The folder that a suite has or would get. A new name close to an existing one is refused as a typo."""
    if not suite:
        return cases_folder(config)
    if folder := find_suite(config, suite):
        return folder
    if near := difflib.get_close_matches(suite, suite_folders(config), n=1, cutoff=0.7):
        remedy = f'did you mean "{near[0]}"? If not, start it with: gate new suite {shlex.quote(suite)}'
        raise refuse(f'there is no suite "{suite}"', remedy)
    return cases_folder(config) / file_stem(suite, "suite")


def is_listed(config: Config, file: Path) -> bool:
    """Whether `gate run` will find the cases in this file."""
    file = Path(os.path.abspath(file))
    entries = config.settings.cases
    if not any(entry.startswith("!") for entry in entries):
        inside = (Path(os.path.relpath(file, config.folder / entry)).parts for entry in entries)
        if any(not any(part.startswith(".") for part in parts) for parts in inside):
            return True
    wanted = Path(os.path.relpath(file, config.folder)).as_posix()
    return any(case.file == wanted for case in project_cases(config, config.folder).cases)


def holds_cases(config: Config, folder: Path) -> bool:
    return Path(os.path.abspath(folder)) in _folders(config)


def abilities_of(config: Config | None, target: str | None = None) -> Abilities:
    """Mocks would end each trial of an agent that never asks for them in error. Its code, or other mocks, tell."""
    if config is None:
        return Abilities(mocks=True)
    agent, settings = config.agent(target).value, config.settings
    able = agent.abilities
    if agent.runtime is not Runtime.PROCESS or not able.mocks or settings.mocks or settings.mock_all:
        return able
    is_a_stand_in = agent.definition.python_function == STARTER_FUNCTION
    if is_a_stand_in or any(agent_code.found_in(config, agent, _READS_A_MOCK)):
        return able
    return replace(able, mocks=any(case.mocks or case.mock_all for case in project_cases(config, config.folder).cases))


def _folders(config: Config) -> list[Path]:
    folders = []
    for entry in config.settings.cases:
        fixed = itertools.takewhile(lambda part: not set(part) & set("*?["), Path(entry).parts)
        path = Path(os.path.abspath(config.folder.joinpath(*fixed)))
        if not entry.startswith("!") and (path.is_dir() or not (path.exists() or path.suffix.lower() in SUFFIXES)):
            folders.append(path)
    return folders


def start_suite(
    config: Config | None, name: str, redactor: Redactor, description: str = "", tags: Sequence[str] = ()
) -> Path:
    """Write a suite's test-suite.yaml, and give its path."""
    folder = find_suite(config, name) or cases_folder(config) / file_stem(name, "suite")
    path = folder / "test-suite.yml" if (folder / "test-suite.yml").exists() else folder / "test-suite.yaml"
    fields = {"name": name, "description": description, "tags": list(filter(None, tags))}
    create_new(path, to_yaml(redactor.value({key: value for key, value in fields.items() if value})))
    return path
