"""Decides whether the two sides can share their Python packages, and how to install the base commit's own.

The new environment follows the draft's: it gets the extras, groups and requirements files that are installed there.
"""

import posixpath
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from gate.changes.agent_files import AgentFiles, project_of, with_parents
from gate.changes.packages.python_files import Dependencies, Kind, Source, read_dependencies, requirements
from gate.changes.packages.rebuild import Rebuild, Step, Tree
from gate.changes.selection import from_root


@dataclass(frozen=True, slots=True)
class Installed:
    """What the draft's environment holds, as venv_script.py describes it."""

    versions: dict[str, str]  # by the normal spelling of each name
    folders: dict[str, list[str]]  # the local projects in it, each with the modules and packages that were copied
    made_by_uv: bool

    def version_of(self, requirement: Requirement) -> str | None:
        return self.versions.get(canonicalize_name(requirement.name))

    def fits(self, requirement: Requirement) -> bool:
        version = self.version_of(requirement)
        return version is not None and requirement.specifier.contains(version, prereleases=True)

    def satisfies(self, lines: Iterable[str]) -> bool:
        wanted = _for_this_platform(lines)
        return bool(wanted) and all(map(self.fits, wanted))

    def has_some_version(self, lines: Iterable[str]) -> bool:
        wanted = _for_this_platform(lines)
        return bool(wanted) and all(map(self.version_of, wanted))


def _for_this_platform(lines: Iterable[str]) -> list[Requirement]:
    return [wanted for wanted in requirements(lines) if not wanted.marker or wanted.marker.evaluate({"extra": ""})]


@dataclass(frozen=True, slots=True)
class PythonProject:
    """A folder with dependency files, as the base commit has it (`old`) and as the draft has it (`new`)."""

    folder: str
    old: Dependencies
    new: Dependencies
    in_use: list[Source]
    is_installed: bool  # the draft's environment holds the project itself, and the base commit has it too
    runs_from_source: bool  # false if its code was installed as a copy, and is not where a side's imports look for it

    def old_sources(self, *kinds: Kind) -> list[Source]:
        return [source for source in self.in_use if source in self.old and source.kind in kinds]

    def lists(self, kind: Kind, other: "PythonProject") -> bool:
        """Whether this project's lock file has the other's folder."""
        path = posixpath.relpath(other.folder, self.folder)
        return any(path in self.old[source] for source in self.old_sources(kind))

    def differing(self) -> list[Source]:
        def differs(source: Source) -> bool:
            old, new = self.old.get(source, frozenset()), self.new.get(source, frozenset())
            return self.is_installed and not old <= new if source.kind is Kind.SCRIPTS else old != new

        return list(filter(differs, self.in_use))


def agents_projects(base: Tree, draft: Tree, agent: AgentFiles, installed: Installed) -> list[PythonProject]:
    """Those in the agent's folders, and those that its environment was made from. The innermost comes last."""
    assert draft.root
    paths = {Path(folder).resolve(): copied for folder, copied in installed.folders.items()}
    local = {path.relative_to(draft.root).as_posix(): paths[path] for path in paths if path.is_relative_to(draft.root)}
    changed = {folder: agent.has_manifest(path) for path in draft.changed if (folder := project_of(path))}
    projects = []
    for folder in sorted({*agent.folders, *local, *changed}, key=lambda name: (name in agent.folders, len(name), name)):
        project = _read_project(base, draft, folder, installed, local.get(folder))
        if folder in agent.folders or folder in local or changed[folder] or _is_what_was_installed(project, installed):
            projects.append(project)
    return projects


def python_rebuild(projects: Sequence[PythonProject], draft: Tree, *, use_uv: bool) -> Rebuild | None:
    """None if the sides can share the draft's packages."""
    if not any(project.old or project.is_installed for project in projects):
        return None  # the base commit does not say what it needs
    differing = [(project.folder, source) for project in projects for source in project.differing()]
    for folder, source in differing:
        if source.kind is Kind.OTHER_TOOL:
            return Rebuild(from_root(folder, source.file), None)
    causes = [from_root(folder, source.file) for folder, source in differing] or _changed_builds(projects, draft)
    if not causes:
        return None
    pip = ("uv", "pip", "install") if use_uv else ("python", "-m", "pip", "install")
    return Rebuild(causes[0], list(_steps(projects, pip)))


def changes_not_installed(projects: Iterable[PythonProject], installed: Installed) -> list[str]:
    """The requirements that the change raises or lowers, where the draft's environment still has main's version."""
    found = set()
    for project in projects:
        for source in project.old.keys() & project.new.keys():
            old, new = project.old[source], project.new[source]
            fitted = {wanted.name for wanted in _for_this_platform(old - new) if installed.fits(wanted)}
            asked = [wanted for wanted in _for_this_platform(new) if wanted.name in fitted]
            still_fit = {wanted.name for wanted in asked if installed.fits(wanted)}  # a lock may have two versions
            found |= {str(wanted) for wanted in asked if wanted.name not in still_fit}
    return sorted(found)


def _read_project(
    base: Tree, draft: Tree, folder: str, installed: Installed, copied: list[str] | None
) -> PythonProject:
    """`copied` is None if the project itself is not installed."""
    old, new = read_dependencies(base, folder), read_dependencies(draft, folder)
    had_lock = any(source.kind is Kind.LOCK for source in old)

    def is_in_use(source: Source) -> bool:
        is_main_file = source.file == "requirements.txt" and not had_lock
        if is_main_file or source.kind not in (Kind.FILE, Kind.EXTRA, Kind.GROUP):
            return True
        # A list that the change removed may have moved to another file, with other versions.
        return installed.satisfies(new[source]) if new.get(source) else installed.has_some_version(old.get(source, ()))

    is_installed = copied is not None and base.is_python_package(folder)
    places = (base.copy / folder, base.copy / folder / "src")
    runs_from_source = all(any((place / name).exists() for place in places) for name in copied or ())
    return PythonProject(folder, old, new, list(filter(is_in_use, old | new)), is_installed, runs_from_source)


def _is_what_was_installed(project: PythonProject, installed: Installed) -> bool:
    """A project elsewhere in the repository is the agent's too if the draft's packages fit only its new version."""
    return any(
        installed.satisfies(project.new.get(source, ())) and not installed.satisfies(project.old[source])
        for source in project.differing()
        if project.old.get(source)
    )


def _changed_builds(projects: Sequence[PythonProject], draft: Tree) -> list[str]:
    """The changed files that the draft's environment holds in a built form: wheels, and the code of copied projects."""
    lines = [line for project in projects for source in project.in_use for line in project.old.get(source, ())]
    copied = {project.folder for project in projects if project.is_installed and not project.runs_from_source}
    return [
        path
        for path in sorted(draft.changed)
        if copied.intersection(with_parents(path))
        or (path.endswith(".whl") and any(posixpath.basename(path) in line for line in lines))
    ]


def _steps(projects: Sequence[PythonProject], pip: tuple[str, ...]) -> Iterator[Step]:
    """Packages of the repository may need each other, and no index has them, so one command installs them all."""
    own = [one for one in projects if not any(other is not one and other.lists(Kind.LOCAL, one) for other in projects)]
    for project in own:
        if step := _install_from_lock(project, projects):
            yield step
        # After a lock file too, since the job may have installed from either.
        if files := [word for source in project.old_sources(Kind.FILE) for word in ("-r", source.file)]:
            yield Step(project.folder, (*pip, *files))
    unlocked = [project for project in own if not project.old_sources(Kind.LOCK, Kind.POETRY)]
    if wanted := [word for project in unlocked for word in _pip_arguments(project)]:
        yield Step(".", (*pip, *wanted))


def _pip_arguments(project: PythonProject) -> list[str]:
    kinds = (Kind.GROUP,) if project.is_installed else (Kind.PROJECT, Kind.EXTRA, Kind.GROUP)
    wanted = sorted({line for source in project.old_sources(*kinds) for line in project.old[source]})
    extras = ",".join(source.name for source in project.old_sources(Kind.EXTRA))
    path = project.folder if project.folder == "." else f"./{project.folder}"
    return [*wanted, "-e", f"{path}[{extras}]" if extras else path] if project.is_installed else wanted


def _install_from_lock(project: PythonProject, projects: Sequence[PythonProject]) -> Step | None:
    sources = project.old_sources(Kind.LOCK, Kind.POETRY)
    if any(source.file == "uv.lock" for source in sources):
        members = [other for other in projects if other is project or project.lists(Kind.MEMBERS, other)]
        chosen = {f"--{s.kind.name.lower()}={s.name}" for m in members for s in m.old_sources(Kind.EXTRA, Kind.GROUP)}
        options = ("--frozen", "--inexact", "--all-packages", "--no-default-groups", *sorted(chosen))
        return Step(project.folder, ("uv", "sync", *options), tool="uv")
    extras = (f"--extras={source.name}" for source in project.old_sources(Kind.EXTRA))
    options = ("--no-interaction", *["--no-root"] * (not project.is_installed), *extras)
    return Step(project.folder, ("poetry", "install", *options), tool="poetry") if sources else None
