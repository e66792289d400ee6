"""The user's project as the working tree has it, and as the base commit had it."""

import contextlib
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

from gate.agents.base import AgentContext
from gate.agents.log import AgentLog
from gate.cases.discovery import LoadedCases, case_files, cases_in, project_cases
from gate.cases.filtering import paths_among, pick
from gate.changes.agent_files import AgentFiles, find_agent_files
from gate.changes.base import merge_base
from gate.changes.export import export
from gate.changes.git import Repo, checkout_root
from gate.changes.ignored import ignored_env_files, untracked_under
from gate.changes.selection import from_root
from gate.config.loader import NAMES, Config, find_config, require_config
from gate.config.text_file import decode, read_text
from gate.core.case import Case
from gate.core.errors import InputError, refuse
from gate.core.files import HISTORY_FOLDER
from gate.core.request import RunRequest
from gate.core.run import RUN_FILES, Context
from gate.core.secrets import Redactor
from gate.core.trial import Side
from gate.runner.config import load_config, parse_config
from gate.runner.env_secrets import env_file_secrets
from gate.runner.pins import OpenSource, Pins


@dataclass
class Project:
    config: Config
    repo: Repo | None
    redactor: Redactor
    context: Context
    out: Path | None
    cleanup: contextlib.ExitStack
    env: Mapping[str, str]  # without the variables of `env_file`, which each config has for itself
    pins: Pins
    base_config: Config | None = None  # None where there is no base commit, or it has no valid gate.yaml
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # warnings that come up while the agents run

    @property
    def root(self) -> Path:
        return self.repo.root if self.repo else self.config.folder

    @property
    def base(self) -> str | None:
        return self.context.base_sha

    @property
    def name(self) -> str:
        at_root = self.context.repo.rpartition("/")[2] if self.context.repo else self.root.name
        return self.config.settings.name or (at_root if self.context.folder == "." else self.context.folder)

    @cached_property
    def changed(self) -> frozenset[str]:
        """Paths from the root that differ from the base commit."""
        if not (self.repo and self.base):
            return frozenset()
        return frozenset(filter(self.is_source, (*self.repo.modified(self.base), *self.untracked)))

    @cached_property
    def untracked(self) -> list[str]:
        """The paths that git does not track. Without a commit, that is every file outside installed packages."""
        if self.repo and (self.base or self.repo.commit("HEAD")):
            return self.repo.untracked()
        found: list[str] = []
        for parent, folders, files in os.walk(self.root):
            if "pyvenv.cfg" in files:
                folders.clear()
                continue
            folders[:] = [name for name in folders if not name.startswith(".") and name != "node_modules"]
            found += (os.path.relpath(os.path.join(parent, name), self.root) for name in files)
        return found

    def has_changed(self, file: str) -> bool:
        return from_root(self.context.folder, file) in self.changed

    @cached_property
    def base_root(self) -> Path:
        """A copy of the base commit, which lasts until the project is closed."""
        assert self.repo
        assert self.base
        scratch = self.cleanup.enter_context(
            tempfile.TemporaryDirectory(prefix="gate-base-", ignore_cleanup_errors=True)
        )
        root = Path(scratch).resolve() / self.root.name
        self.notes += (f"the copy of main lacks {part}" for part in export(self.repo, self.base, root))
        (root / self.context.folder).mkdir(parents=True, exist_ok=True)
        return root

    @cached_property
    def configs(self) -> list[Config]:
        return [self.config, self.base_config] if self.base_config else [self.config]

    @cached_property
    def agent_files(self) -> AgentFiles:
        return find_agent_files(self.root, self.context.folder, self.configs, self.changed)

    @cached_property
    def borrowed(self) -> list[str]:
        """The untracked files that the copy of the base commit gets. The change may add to `baseline.borrow`."""
        assert self.repo
        found = ignored_env_files(self.repo)
        for entry in dict.fromkeys(entry for config in self.configs for entry in config.settings.baseline.borrow):
            found += (paths := untracked_under(self.repo, self.context.folder, entry))
            if not paths:
                self.warnings.append(f'`baseline.borrow` has "{entry}", which names nothing that git leaves out')
        return list(filter(self.is_source, found))

    def read_at_base(self, file: str) -> bytes | None:
        path = from_root(self.context.folder, file)
        return (
            self.repo.read(self.base, path) if self.repo and self.base and not path.startswith(("../", "/")) else None
        )

    def cases(self, words: Sequence[str] = ()) -> LoadedCases:
        """The cases that gate.yaml lists, and those in the places that `words` name."""
        return project_cases(self.config, self.root, words=words, get_dataset=self.pins.dataset)

    def base_cases(self) -> list[Case]:
        """The base commit's cases. A file that was broken there is left out."""
        assert self.base_config
        folder = self.base_root / self.context.folder
        return project_cases(self.base_config, self.base_root, folder, get_dataset=self.pins.dataset).cases

    @cached_property
    def logs(self) -> dict[Side, AgentLog]:
        return {side: AgentLog(self.redactor) for side in Side}

    def agent_context(
        self, config: Config | None = None, *, at_base: bool = False, other_root: Path | None = None
    ) -> AgentContext:
        config = config or self.config
        root = self.base_root if at_base else self.root
        lines = {key: line for key, (line, _) in config.tree["agent"].positions.items()}
        folder, timeout = root / self.context.folder, self.config.settings.limits.timeout
        log = self.logs[Side.BASELINE if at_base else Side.DRAFT]

        def own_folders() -> list[Path]:
            own = self.context.folder
            nearest_first = sorted(self.agent_files.folders, key=lambda place: (place != own, -len(place), place))
            return [root / place for place in nearest_first]

        return AgentContext(
            *(folder, root, config.env, timeout, self.redactor, log, config.file, lines, other_root, at_base),
            warnings=self.notes,
            own_folders=own_folders,
        )

    def read_configs_again(self, request: RunRequest, env: Mapping[str, str]) -> None:
        """Expands the variables of both configs from another environment."""
        self.env = env
        self.config = load_config(request.config, env, self.redactor, request.judge_model)
        if self.base_config:
            _read_base_config(self, request)

    def is_source(self, path: str) -> bool:
        """False for the files that runs and Python leave behind, which never count as a change."""
        file = self.root / path
        if any(part in (".gate", "__pycache__") or HISTORY_FOLDER.fullmatch(part) for part in path.split("/")):
            return False
        return not (file.name in RUN_FILES and (file.parent == self.out or (file.parent / "trials.jsonl").exists()))


@contextlib.contextmanager
def open_project(
    request: RunRequest, env: Mapping[str, str], redactor: Redactor, open_source: OpenSource
) -> Iterator[Project]:
    folder = request.config.parent
    repo = Repo.find(folder, env)
    context = request.context
    if repo:
        context.folder = folder.relative_to(repo.root).as_posix()
        context.head_sha = context.head_sha or env.get("GATE_HEAD_SHA") or repo.commit("HEAD")
        context.branch = context.branch or repo.ask("symbolic-ref", "--quiet", "--short", "HEAD")
        context.base_sha = request.base_commit or (None if request.base is None else merge_base(repo, request.base))
    elif request.base is not None:
        raise refuse(f"--base needs a git repository, and {folder} is in none", "leave it out to run every case")
    ours = {"GATE_PR": context.pull_request, "GATE_HEAD_SHA": context.head_sha, "GATE_BASE_SHA": context.base_sha}
    env = {**env, **{name: str(value) for name, value in ours.items() if value}}
    redactor.add(env_file_secrets(repo, folder))
    config = load_config(request.config, env, redactor, request.judge_model)
    with contextlib.ExitStack() as cleanup:
        pins = Pins(open_source(config))
        project = Project(
            config, repo, redactor, context, request.out, cleanup, env, pins, warnings=list(request.warnings)
        )
        if project.base:
            _read_base_config(project, request)
        yield project


def _read_base_config(project: Project, request: RunRequest) -> None:
    config = project.config
    names = dict.fromkeys([config.path.name, *(NAMES if config.path.name in NAMES else ())])
    cause = "has no " + config.path.name
    for name in names:
        if (data := project.read_at_base(name)) is None:
            continue
        shown = f"{config.file} (base commit)"
        try:
            text = decode(data, shown)
            env_files = partial(_env_files_for_base, project)
            project.base_config = parse_config(
                text, config.path, shown, project.env, project.redactor, request.judge_model, env_files
            )
            return
        except InputError as error:
            cause = f"has no valid {name} ({error.problems[0].cause})"
    project.warnings.append(f"the base commit {cause}, so this change's own policy applies")


def _env_files_for_base(project: Project, names: list[str]) -> Iterator[tuple[str, str]]:
    """Main's own versions and untracked files, so that a change cannot set what main's policy or judge reads."""
    assert project.repo
    for name in dict.fromkeys([*project.config.settings.env_file, *names]):
        local = project.config.folder / os.path.expanduser(name)
        if name in names and (data := project.read_at_base(name)) is not None:
            yield f"{name} (base commit)", decode(data, name)
        elif local.exists() and not project.repo.ask("ls-files", "--", str(local.resolve())):
            yield name, read_text(local, name)


def read_config(given: Path | None, env: Mapping[str, str], redactor: Redactor) -> Config | None:
    """For commands that also work without a gate.yaml. Gives None if there is none."""
    if (path := find_config(given)) is None:
        return None
    redactor.add(env_file_secrets(Repo.find(path.parent, env), path.parent))
    return load_config(path, env, redactor)


def find_cases(
    words: Sequence[str],
    tags: Sequence[str],
    config: Path | None,
    env: Mapping[str, str],
    redactor: Redactor,
    open_source: OpenSource,
) -> LoadedCases:
    """Read cases without playing them. If every word is a path, only those files are read."""
    path = find_config(config) if words else require_config(config)
    folder = path.parent if path else Path.cwd()
    root = checkout_root(folder)
    paths = paths_among(words, folder)
    loaded = load_config(path, env, redactor) if path else None
    if words and len(paths) == len(words):
        found = cases_in(case_files(paths), loaded, root, folder)
    elif loaded:
        found = project_cases(loaded, root, words=words, get_dataset=Pins(open_source(loaded)).dataset)
    else:
        missing = next(word for word in words if not paths_among([word], folder))
        raise refuse(
            "there is no such file or folder", "check the path; a suite or case name needs a gate.yaml", missing
        )
    found.cases = pick(found.require(), words, tags, folder, off_too=True).cases
    return found
