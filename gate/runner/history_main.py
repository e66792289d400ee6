"""Opens the checked-out commit as main, for `gate history`. Uncommitted changes play no part."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace

from gate.cases.discovery import project_cases
from gate.cases.filtering import pick
from gate.changes.git import Repo
from gate.config.environment import Deferred
from gate.config.loader import Config
from gate.core.case import Case
from gate.core.errors import InputError, Problem, raise_any, refuse
from gate.core.request import RunRequest
from gate.runner.baseline import Baseline, choose_baseline
from gate.runner.history import History, open_history
from gate.runner.invocation import Invocation
from gate.runner.project import Project


class NoUseForHistory(InputError):
    """The project is sound, but its pull requests play no live main, so they would read no history."""


@dataclass(frozen=True, slots=True)
class Main:
    project: Project  # its config is the committed one
    baseline: Baseline
    cases: list[Case]  # those that a run would play
    all_ids: frozenset[str]  # with the cases that are switched off
    history: History


@contextlib.contextmanager
def open_main(request: RunRequest, invocation: Invocation, *, to_play: bool) -> Iterator[Main]:
    """Raises NoUseForHistory if a pull request would have no live baseline."""
    repo = Repo.find(request.config.parent, invocation.env)
    request.base_commit = repo.commit("HEAD") if repo else None
    with invocation.open_project(request) as project:
        if project.base and project.base_config is None:
            cause = "is not committed, or is not valid as it was committed"
            raise refuse(cause, "commit it; main's history goes by the last commit", project.config.file)
        config = project.config = replace(project.base_config or project.config, file=project.config.file)
        if not to_play:
            config = project.config = project.base_config = _needing_no_variables(config)
        draft = config.agent(request.target).value
        if config.settings.baseline.file and not config.baseline_agent:
            cause = "pull requests are compared with this record, so they use no history"
            raise NoUseForHistory(config.problem(("baseline", "file"), cause, "renew it with `gate baseline`"))
        every_case = _committed_cases(project)
        cases = [case for case in pick(every_case, (), (), config.folder).cases if not case.load]
        if not cases:
            cause = "every case is a load case, and those have no history"
            raise NoUseForHistory(Problem(cause, "add a case without `load`"))
        threshold = config.settings.policy.case_threshold
        baseline = choose_baseline(project, draft, request.target, cases, {}, config, threshold)
        if baseline.agent is None and project.base:
            cause = "there is no main to play, since the agent runs elsewhere"
            raise NoUseForHistory(Problem(cause, "set `baseline.agent` to main's agent"))
        if baseline.agent is None:
            raise refuse("there is no main to play, since there is no commit here", "commit the project to git")
        history = open_history(project, request, baseline, cases, {case.id: case for case in cases}, config, threshold)
        yield Main(project, baseline, cases, frozenset(case.id for case in every_case), history)


def _needing_no_variables(config: Config) -> Config:
    """The same config, in which an unset variable of an agent is no error."""
    return replace(
        config,
        draft=Deferred(config.draft.value),
        targets={name: Deferred(target.value) for name, target in config.targets.items()},
        baseline_agent=config.baseline_agent and Deferred(config.baseline_agent.value),
    )


def _committed_cases(project: Project) -> list[Case]:
    if not project.changed:
        return project.cases().require()
    copy = project.base_root
    loaded = project_cases(project.config, copy, copy / project.context.folder, get_dataset=project.pins.dataset)

    def at_home(problem: Problem) -> Problem:
        inside = os.path.relpath(problem.file or "/", copy)
        if inside.startswith(".."):
            return problem
        return replace(problem, file=f"{os.path.relpath(project.root / inside)} (as committed)")

    raise_any([at_home(problem) for problem in loaded.problems])
    return loaded.cases
