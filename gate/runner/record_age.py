"""Tells whether the agent on main has changed since its baseline was recorded."""

from collections.abc import Callable

from gate.changes.selection import files_of, from_root, is_watched, matches
from gate.config.loader import Config
from gate.core.codec import digest
from gate.runner.project import Project
from gate.store.baseline_file import Record


def recorded_state(project: Project) -> tuple[str | None, str | None]:
    """HEAD, and the fingerprint of the agent there. The agent has none while some of its files are not committed."""
    if not (project.repo and (head := project.repo.commit("HEAD"))):
        return None, None
    belongs = _agent_paths(project, project.config)
    is_committed = not any(map(belongs, (*project.repo.modified(head), *project.untracked)))
    return head, _fingerprint(project, head, belongs) if is_committed else None


def agent_changed_since(record: Record, project: Project, file: str) -> bool:
    """A record without a fingerprint is taken to describe the commit that added it."""
    if not (project.repo and (main := project.base or project.repo.commit("HEAD"))):
        return False
    belongs = _agent_paths(project, project.base_config or project.config)
    now = _fingerprint(project, main, belongs)
    if record.agent == now:
        return False
    # The commit is the surer witness where the clone has it, since the list of the agent's files may have changed.
    path = from_root(project.context.folder, file)
    then = record.commit if record.agent else project.repo.ask("log", "-1", "--format=%H", main, "--", path)
    if then and project.repo.commit(then):
        return _fingerprint(project, then, belongs) != now
    return record.agent is not None


def _agent_paths(project: Project, config: Config) -> Callable[[str], bool]:
    """A test for the paths whose change would select a case, other than the tests themselves and the record."""
    settings, folder = config.settings, project.context.folder
    cases = project.base_cases() if project.base_config else project.cases().cases
    watches = {settings.watch and tuple(settings.watch) if case.watch is None else case.watch for case in cases}
    tests = files_of(cases, folder) | {
        from_root(folder, name or "") for name in (config.path.name, settings.baseline.file)
    }

    def belongs(path: str) -> bool:
        if path in tests or not project.is_source(path):
            return False
        is_ignored = matches(settings.ignore, path)
        return project.agent_files.always_selects(path) or (
            not is_ignored and any(is_watched(w, path) for w in watches)
        )

    return belongs


def _fingerprint(project: Project, commit: str, belongs: Callable[[str], bool]) -> str:
    assert project.repo
    return digest({path: entry.id for path, entry in project.repo.tree(commit).items() if belongs(path)})
