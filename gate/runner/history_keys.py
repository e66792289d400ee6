"""Says what a stored trial of main depends on: which history it belongs to, the case as played, and main's version."""

import contextlib
import os
import re
import tempfile
from pathlib import Path
from typing import Any

from gate.changes.git import Repo
from gate.changes.selection import from_root
from gate.config.agents import AgentSettings
from gate.config.environment import Expander
from gate.config.loader import NAMES, Config
from gate.config.yaml_tree import Map
from gate.core import codec
from gate.core.case import Case
from gate.runner.project import Project
from gate.store.baseline_file import case_fingerprint
from gate.store.history import HistoryFolder
from gate.store.history_entry import MainVersion

_KEEPS_AN_EMPTY_FOLDER = (".gitignore", ".gitkeep")
_MOST_LINKS = 40


def history_folder(project: Project, config: Config, target: str | None) -> HistoryFolder:
    """A config without a `name` goes by its path in the repository, which is the same in every clone."""
    file = NAMES[0] if config.path.name in NAMES else config.path.name
    directory = config.settings.history.path_from(project.config.folder)
    return HistoryFolder(directory, config.settings.name or from_root(project.context.folder, file), target)


def tracked_part(project: Project, directory: Path) -> str | None:
    """A tracked path that lies in the folder, or a tracked link or submodule on the way to it.

    It counts as tracked if it is in the index, at HEAD or at the base commit.
    """
    repo = project.repo
    spellings = [path for path in _spellings(directory) if repo and path.is_relative_to(repo.root)]
    if not (repo and spellings):
        return None
    places = {path.relative_to(repo.root).as_posix().lower() for path in spellings}  # some file systems ignore case
    inside = tuple("" if place == "." else f"{place}/" for place in places)
    on_the_way = {parent.as_posix() for place in places for parent in (Path(place), *Path(place).parents)}
    harmless = {place + name for place in inside for name in _KEEPS_AN_EMPTY_FOLDER}
    for path in _tracked_paths(repo, project.base, {place.partition("/")[0] for place in places}):
        if (lower := path.lower()) in on_the_way or (lower.startswith(inside) and lower not in harmless):
            return path
    return None


def _tracked_paths(repo: Repo, base: str | None, tops: set[str]) -> list[str]:
    patterns = [] if "." in tops else [f":(icase,literal){top}" for top in tops]
    trees = [[f"--with-tree={commit}"] for commit in {repo.commit("HEAD"), base} if commit]
    return sorted({path for tree in trees or [[]] for path in repo.paths("ls-files", "-z", *tree, "--", *patterns)})


def _spellings(path: Path) -> list[Path]:
    """The path as written, and as it reads after following each symbolic link in it."""
    found = [path]
    with contextlib.suppress(OSError):
        while len(found) <= _MOST_LINKS:
            if not (link := next(filter(os.path.islink, (*reversed(path.parents), path)), None)):
                break
            path = Path(os.path.normpath(link.parent / link.readlink() / path.relative_to(link)))
            found.append(path)
    return found


def played_fingerprint(case: Case, config: Config, models: Config, threshold: float) -> str:
    """A fingerprint of the case, with the mocks of `config` and the judge and simulator of `models` if it uses them."""
    used = [case.needs_judge and models.judge, case.script is not None and models.simulator]
    described = [
        block.value.model_dump(include={"model", "temperature", "options"}) if block else None for block in used
    ]
    return codec.digest([case_fingerprint(case, config, threshold), case.limits.max_turns, described])


def main_version(project: Project, agent: AgentSettings, target: str | None) -> MainVersion:
    """The base commit's agent. The commit fixes all of it but its variables and a managed prompt."""
    config = project.base_config or project.config
    values = plain_variables(project, config, _baseline_block(config, target))
    if prompt := agent.definition.managed_prompt:
        values["the managed prompt"] = prompt.fingerprint()
    return MainVersion(project.base, codec.digest(values))


def plain_variables(project: Project, config: Config, block: Map) -> dict[str, str]:
    """The values of the variables in a block of the config.

    Secrets and temporary paths are left out, so that a fork with no key, or another job, gets the same.
    """
    expander = Expander(config.env, config.file)
    expander.expand(block)
    folders = filter(None, [tempfile.gettempdir(), "/tmp", *map(config.env.get, ("TMPDIR", "RUNNER_TEMP"))])
    in_one = "|".join(re.escape(folder.rstrip("/")) for folder in folders)
    temporary = re.compile(rf"(?<![\w.-])(?:{in_one})(?:/\S*|$)")
    return {
        name: project.redactor.text(temporary.sub("", value.replace(str(project.root), ".")))
        for name, value in expander.plain_variables.items()
    }


def _baseline_block(config: Config, target: str | None) -> Map:
    changes: Any = Map((1, 1))
    if config.baseline_agent:
        changes = config.tree["baseline"]["agent"]
    elif target in config.targets and config.targets[target].value.in_repo:
        changes = config.tree["targets"][target]
    block = Map(changes.position)
    block.update({**config.tree["agent"], **changes})
    block.positions = {**config.tree["agent"].positions, **changes.positions}
    return block
