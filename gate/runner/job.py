"""The job: a request goes in, and a Run comes out. It prints nothing, and tells its listeners what happens."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Protocol

from gate.core.request import RunRequest
from gate.core.run import Run
from gate.runner.conclusion import conclude
from gate.runner.execution import play_trials
from gate.runner.history_saving import add_to_history
from gate.runner.invocation import Invocation
from gate.runner.logs import save_logs
from gate.runner.missing_keys import prepare_with_or_without_keys
from gate.runner.prepare import RunSetup
from gate.runner.preview import preview_run
from gate.runner.reuse import EarlierRun, adopt_plan, conclude_from, find_earlier_run
from gate.runner.run_folder import RunFolder, begin_run, resume_run, select_as_before, store_reports
from gate.store.comparison import since
from gate.store.runs import folder_for, previous_run


class LoadTests(Protocol):
    """The load test that `load.in_run` adds to a run. It is handed in, since `gate.load` is built on this package."""

    def check(self, setup: RunSetup) -> None:
        """Raise InputError if the load cases cannot be played."""

    def play(self, run: Run, setup: RunSetup, folder: Path) -> None:
        """Play the load cases, write load.json, and add the result to the run's verdict."""

    def merge(self, run: Run, shards: Sequence[Path], folder: Path) -> None:
        """Add the result of the shard that played the load cases to the merged run."""


@contextlib.contextmanager
def plan_run(
    request: RunRequest, invocation: Invocation, load_tests: Callable[[], LoadTests], *, resume: bool = False
) -> Iterator[RunSetup]:
    """Read the project and decide what to play. No agent or model is called, and nothing is written."""
    for listener in invocation.listeners:
        listener.requested(request)
    with invocation.open_project(request) as project:
        if resume and request.out:
            select_as_before(project, request, request.out)
        setup = prepare_with_or_without_keys(project, request)
        if setup.load_cases:
            load_tests().check(setup)
        preview = preview_run(setup)
        for listener in invocation.listeners:
            listener.planned(setup, preview)
        yield setup


def run_job(
    request: RunRequest, invocation: Invocation, load_tests: Callable[[], LoadTests], *, resume: bool = False
) -> Run:
    """Play the request, and store the run with its reports. With `resume`, go on with the run in `request.out`."""
    with plan_run(request, invocation, load_tests, resume=resume) as setup:
        if earlier := find_earlier_run(setup, invocation) if not resume else None:
            return _reuse(earlier, setup, request, invocation, load_tests)
        plan, project = setup.plan, setup.project
        home, path = request.config.parent, folder_for(request, plan.run.id)
        is_local = not (request.context.pull_request or request.shard or project.base)
        previous = previous_run(home, plan.run.name, request.target) if is_local else None
        with resume_run(plan, project, path) if resume else begin_run(plan, path, home, invocation.redactor) as folder:
            for listener in invocation.listeners:
                listener.started(setup, path)
            ending = play_trials(setup, folder, invocation)
            run = conclude(plan, folder.tally, ending, folder.journal.read)
            add_to_history(setup, folder, run)
            run.previous = since(previous, run) if previous else None
            if setup.load_cases and not (ending.interrupted or ending.stopped):
                load_tests().play(run, setup, path)
            save_logs(project, run, path)
            return finish_run(run, folder, invocation)


def _reuse(
    earlier: EarlierRun,
    setup: RunSetup,
    request: RunRequest,
    invocation: Invocation,
    load_tests: Callable[[], LoadTests],
) -> Run:
    plan = setup.plan
    adopt_plan(plan, earlier)
    with begin_run(plan, folder_for(request, plan.run.id), request.config.parent, invocation.redactor) as folder:
        run = conclude_from(earlier, setup, folder, invocation)
        if earlier.has_load_result_for(plan):
            load_tests().merge(run, [earlier.folder], folder.path)
        elif setup.load_cases:
            load_tests().play(run, setup, folder.path)
        return finish_run(run, folder, invocation)


def finish_run(run: Run, folder: RunFolder, invocation: Invocation) -> Run:
    """Mask the run's secrets, store it with its reports, and tell the listeners."""
    with invocation.interrupt.handled():
        run = invocation.redactor.value(run)
        for listener in invocation.listeners:
            listener.concluded(run, folder.path)
        store_reports(run, folder.path, folder.journal)
    for listener in invocation.listeners:
        listener.finished(run, folder.path)
    return run
