"""Plays a load test and stores its result, on its own or as part of a run."""

import contextlib
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gate.cases.filtering import pick
from gate.core import codec
from gate.core.errors import CannotTell, InputError
from gate.core.files import write_atomically
from gate.core.load import LoadResult
from gate.core.request import RunRequest
from gate.core.run import LOAD_FILE, Run, Status
from gate.core.version import __version__
from gate.load.execution import play_load
from gate.load.plan import LoadPlan, choose_cases, plan_load
from gate.reports.load_wording import summary
from gate.runner.invocation import Invocation
from gate.runner.job import finish_run
from gate.runner.logs import save_logs
from gate.runner.prepare import RunSetup
from gate.runner.run_folder import open_empty_folder
from gate.store.runs import folder_for, load_stored, new_run_id


def load_job(request: RunRequest, flags: dict[str, Any], invocation: Invocation) -> Run:
    """A run that is only a load test. `flags` are the keys of the `load` block that the command line gave."""
    home = request.config.parent
    run = Run(id=new_run_id(), name=home.name, context=request.context, started=time.time(), version=__version__)
    run.report_only, run.target = request.report_only, request.target
    path = folder_for(request, run.id)
    with contextlib.ExitStack() as stack:
        try:
            for listener in invocation.listeners:
                listener.requested(request)
            project = stack.enter_context(invocation.open_project(request))
            run.name, run.warnings = project.name, list(project.warnings)
            loaded = project.cases(request.words)
            run.warnings += loaded.warnings
            picked = pick(loaded.require(), request.words, request.tags, home).cases
            plan: LoadPlan | CannotTell = plan_load(project, request, choose_cases(picked, request), flags)
        except CannotTell as error:  # this gets reports too, so that no earlier green report is left standing
            plan = error
        folder = stack.enter_context(open_empty_folder(path, home))
        if isinstance(plan, CannotTell):
            result = _unmeasured(str(plan))
        else:
            run.baseline, run.baseline_note = plan.baseline.kind, plan.baseline.note
            result = play_load(plan, invocation)
            save_logs(plan.project, run, path)
        with invocation.interrupt.handled():
            run.status, run.seconds = result.status, round(time.time() - run.started, 3)
            _add_result(run, result, path, invocation)
            return finish_run(run, folder, invocation)


class LoadTestsInRun:
    """The load test that `load.in_run` adds to a run. `gate.runner.job.LoadTests` describes the methods."""

    def __init__(self, invocation: Invocation) -> None:
        self._invocation = invocation

    def check(self, setup: RunSetup) -> None:
        plan_load(setup.project, setup.plan.request, setup.load_cases, {})

    def play(self, run: Run, setup: RunSetup, folder: Path) -> None:
        if run.shard and run.shard[0] != 1:  # shards that all loaded the agent at once would slow each other down
            return
        began, interrupt = time.monotonic(), self._invocation.interrupt
        try:
            _save(folder, _unmeasured("the load test has not finished", Status.RUNNING))
            plan = plan_load(setup.project, setup.plan.request, setup.load_cases, {})
            result = play_load(plan, self._invocation, run.usage.known_cost)
        except (InputError, CannotTell) as error:  # the cases are paid for, so their reports must still be written
            result = _unmeasured(f"the load test could not be played: {error}")
        run.seconds = round(run.seconds + time.monotonic() - began, 3)
        if interrupt.signal:
            run.status = Status.INTERRUPTED
        with interrupt.handled():
            _add_result(run, result, folder, self._invocation)

    def merge(self, run: Run, shards: Sequence[Path], folder: Path) -> None:
        file = next(shard / LOAD_FILE for shard in shards if (shard / LOAD_FILE).exists())
        _add_result(run, load_stored(LoadResult, file), folder, self._invocation)


def _unmeasured(why: str, status: Status = Status.FAILED) -> LoadResult:
    return LoadResult(status=status, unknowns=[why])


def _save(folder: Path, result: LoadResult) -> None:
    write_atomically(folder / LOAD_FILE, (codec.dump(result, indent=1), b"\n"))


def _add_result(run: Run, result: LoadResult, folder: Path, invocation: Invocation) -> None:
    result = invocation.redactor.value(result)
    for listener in invocation.listeners:
        listener.load_ended(result)
    try:
        _save(folder, result)
    except CannotTell as error:
        run.unknowns.append(str(error))
    run.load = summary(result)
    run.selection = run.selection or run.load
    result.add_to(run)
