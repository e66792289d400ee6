"""Decides whether the two sides can share their Python packages, and how to install the base commit's own.

The new environment follows the draft's: it gets the extras, groups and requirements files that are installed there.
"""

import posixpath
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from gate.changes.agent_files import AgentFiles, project_of
from gate.changes.packages.python_files import Dependencies, Kind, Source, read_dependencies, requirements
from gate.changes.packages.rebuild import Rebuild, Step, Tree
from gate.changes.selection import from_root


@dataclass(frozen=True, slots=True)
class Installed:
    """What the draft's environment holds, as venv_script.py describes it."""

    versions: dict[str, str]
    folders: list[str]  # of the local projects that are installed in it
    made_by_uv: bool

    def satisfies(self, lines: Iterable[str]) -> bool:
        """Whether these requirements are installed. One with a marker may be meant for another platform."""
        versions = {canonicalize_name(name): version for name, version in self.versions.items()}
        wanted = [
            (requirement, versions.get(canonicalize_name(requirement.name))) for requirement in requirements(lines)
        ]
        fits = [
            version is not None and requirement.specifier.contains(version, prereleases=True)
            for requirement, version in wanted
            if not requirement.marker or requirement.marker.evaluate({"extra": ""})
        ]
        return bool(fits) and all(fits)


@dataclass(frozen=True, slots=True)
class _Project:
    folder: str
    old: Dependencies
    new: Dependencies
    in_use: list[Source]

    def old_sources(self, *kinds: Kind) -> list[Source]:
        return [source for source in self.in_use if source in self.old and source.kind in kinds]

    def has_member(self, other: "_Project") -> bool:
        """Whether this project's uv.lock covers the other."""
        members = self.old.get(Source(Kind.MEMBERS, "uv.lock"), ())
        return posixpath.relpath(other.folder, self.folder) in members

    def differing(self) -> list[Source]:
        return [
            source for source in self.in_use if self.old.get(source, frozenset()) != self.new.get(source, frozenset())
        ]


def python_rebuild(base: Tree, draft: Tree, agent: AgentFiles, installed: Installed, *, has_uv: bool) -> Rebuild | None:
    """None if the sides can share the draft's packages."""
    assert draft.root
    changed = {folder: agent.has_manifest(path) for path in draft.changed if (folder := project_of(path))}
    projects = []
    for folder in sorted(agent.folders | changed.keys(), key=lambda folder: (folder in agent.folders, len(folder))):
        project = _read_project(base, draft, folder, installed)
        if folder in agent.folders or changed[folder] or _is_what_was_installed(project, installed):
            projects.append(project)
    if not any(project.old for project in projects):
        return None  # the base commit does not say what it needs
    differing = [(project.folder, source) for project in projects for source in project.differing()]
    for folder, source in differing:
        if source.kind is Kind.OTHER_TOOL:
            return Rebuild(from_root(folder, source.file), None)
    causes = [from_root(folder, source.file) for folder, source in differing] or _replaced_wheels(projects, draft)
    if not causes:
        return None
    pip = ("uv", "pip", "install") if has_uv and installed.made_by_uv else ("python", "-m", "pip", "install")
    local = {Path(folder).resolve() for folder in installed.folders}
    steps = [
        step for project in projects for step in _steps(project, projects, pip, draft.root / project.folder in local)
    ]
    return Rebuild(causes[0], steps)


def _read_project(base: Tree, draft: Tree, folder: str, installed: Installed) -> _Project:
    old, new = read_dependencies(base, folder), read_dependencies(draft, folder)
    both = old | new
    has_lock = any(source.kind is Kind.LOCK for source in both)

    def is_in_use(source: Source) -> bool:
        is_main_file = source.file == "requirements.txt" and not has_lock
        is_optional = source.kind in (Kind.FILE, Kind.EXTRA, Kind.GROUP) and not is_main_file
        return not is_optional or installed.satisfies(both[source])

    return _Project(folder, old, new, list(filter(is_in_use, both)))


def _is_what_was_installed(project: _Project, installed: Installed) -> bool:
    """A project elsewhere in the repository is the agent's too if the draft's packages fit only its new version."""
    return any(
        installed.satisfies(project.new.get(source, ())) and not installed.satisfies(project.old[source])
        for source in project.differing()
        if project.old.get(source)
    )


def _replaced_wheels(projects: Iterable[_Project], draft: Tree) -> list[str]:
    lines = [line for project in projects for source in project.in_use for line in project.old.get(source, ())]
    wheels = (path for path in sorted(draft.changed) if path.endswith(".whl"))
    return [path for path in wheels if any(posixpath.basename(path) in line for line in lines)]


def _steps(
    project: _Project, projects: Collection[_Project], pip: tuple[str, ...], is_installed: bool
) -> Iterator[Step]:
    """`is_installed` says that the draft's environment holds the project itself, and not only its dependencies."""
    folder = project.folder
    locks = {source.file for source in project.old_sources(Kind.LOCK)}
    files = [word for source in project.old_sources(Kind.FILE) for word in ("-r", source.file)]
    extras = [source.name for source in project.old_sources(Kind.EXTRA)]
    if "uv.lock" in locks:
        members = [other for other in projects if other is project or project.has_member(other)]
        chosen = {f"--{s.kind.name.lower()}={s.name}" for m in members for s in m.old_sources(Kind.EXTRA, Kind.GROUP)}
        options = ("--frozen", "--inexact", "--all-packages", "--no-default-groups", *sorted(chosen))
        yield Step(folder, ("uv", "sync", *options), tool="uv")
    elif locks or project.old_sources(Kind.POETRY):
        options = ("--no-interaction", *["--no-root"] * (not is_installed), *(f"--extras={name}" for name in extras))
        yield Step(folder, ("poetry", "install", *options), tool="poetry")
    if files:  # after a lock file too, since the job may have installed from either
        yield Step(folder, (*pip, *files))
    if locks or project.old_sources(Kind.POETRY) or any(other.has_member(project) for other in projects):
        return
    kinds = (Kind.GROUP,) if is_installed else (Kind.PROJECT, Kind.EXTRA, Kind.GROUP)
    wanted = sorted({line for source in project.old_sources(*kinds) for line in project.old[source]})
    if is_installed and any(source.file.startswith(("pyproject", "setup")) for source in project.old):
        wanted += ["-e", f".[{','.join(extras)}]" if extras else "."]
    if wanted:
        yield Step(folder, (*pip, *wanted))
