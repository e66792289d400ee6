"""Selects the cases that a change affects, and says why in a sentence."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from gate.cases.filtering import PickedCases
from gate.changes.pairing import Pairing
from gate.changes.selection import affected, files_of, from_root, unmatched_patterns
from gate.core.case import Case
from gate.core.request import RunRequest
from gate.core.text import count, some_of
from gate.runner.managed_prompts import prompt_change
from gate.runner.project import Project


@dataclass(frozen=True, slots=True)
class Selection:
    cases: list[Case]
    why: str
    idle_paths: list[str] = field(default_factory=list)  # changed files that selected nothing, if cases were left out


def select(
    project: Project, request: RunRequest, picked: PickedCases, pairing: Pairing, all_cases: Sequence[Case]
) -> Selection:
    """`all_cases` are those of both commits."""
    cases = picked.cases
    asked_for = " asked for" if request.words or request.tags or request.keywords or request.ids else ""
    everything = count(len(cases), "case") + (" that failed in the last run" if request.failed else asked_for)
    if not project.base or request.all or request.promote or len(picked.named) == len(cases):
        return Selection(cases, everything)
    settings, folder = project.config.settings, project.context.folder
    if changed := next(filter(project.has_changed, (project.config.path.name, *settings.env_file)), None):
        return Selection(cases, f"{everything}, as {changed} changed")
    if change := prompt_change(project, request.target):
        return Selection(cases, f"{everything}, as {change}")
    test_files = files_of(all_cases, folder)
    hit = affected(
        cases,
        project.changed,
        test_files=test_files,
        folder=folder,
        watch=settings.watch,
        ignore=settings.ignore,
        before=pairing.before,
    )
    ids = {case.id for case in hit.cases} | picked.named
    files = count(len(project.changed), "changed file")
    selected_by = f"{len(ids):,} of {everything}, selected by {files}"
    if len(ids) == len(cases):
        return Selection(cases, selected_by)
    if central := next(filter(project.agent_files.always_selects, sorted(project.changed - test_files)), None):
        return Selection(cases, f"{everything}, as {central} changed")
    _warn_of_unmatched_patterns(project, [case for case in cases if case.id not in ids])
    idle = some_of(hit.idle_paths)
    if not ids:
        why = f"no case is affected by this change ({files}{idle and ': '}{idle}), so none was played"
        return Selection([], why, hit.idle_paths)
    why = selected_by + (f" ({idle} selected nothing)" if idle else "")
    return Selection([case for case in cases if case.id in ids], why, hit.idle_paths)


def _warn_of_unmatched_patterns(project: Project, left_out: Sequence[Case]) -> None:
    default = project.config.settings.watch or ()
    patterns = {pattern for case in left_out for pattern in (default if case.watch is None else case.watch)}
    if not (patterns and project.repo):
        return
    files = [*project.changed, *project.repo.paths("ls-files", "-z")]
    for pattern in unmatched_patterns(patterns, files)[:5]:
        nested = from_root(project.context.folder, pattern)
        remedy = (
            "correct it"
            if unmatched_patterns([nested], files)
            else f'it starts at the repository\'s root, so write "{nested}"'
        )
        project.warnings.append(f'`watch` has "{pattern}", which matches no file; {remedy}')
