"""The main job from request to exit code. `gate run`, `gate merge` and the action all end here."""

import contextlib
import time
from pathlib import Path

from gate.cli import github, langfuse
from gate.cli.estimate import announce
from gate.cli.failed_start import failures_reported
from gate.cli.shell import shell
from gate.core.errors import CannotTell
from gate.core.request import RunRequest
from gate.core.run import Run
from gate.reports.files import write_reports
from gate.reports.progress import Progress
from gate.reports.terminal import show_run, show_start
from gate.runner import run_folder as sittings
from gate.runner.conclusion import Ending, compare, conclude
from gate.runner.execution import execute
from gate.runner.prepare import RunSetup, prepare
from gate.runner.project import open_project
from gate.runner.run_folder import RunFolder
from gate.runner.signals import signals_held
from gate.store import runs
from gate.store.journal import Journal

_EXPORT_SECONDS = 20.0
_EXPORT_SECONDS_AFTER_SIGNAL = 1.5


def run_job(request: RunRequest, *, resume: bool = False, estimate: bool = False, verbose: bool = False) -> int:
    here = shell()
    with failures_reported(request, keep_folder=resume), contextlib.ExitStack() as stack:
        github.adjust(request)
        project = stack.enter_context(open_project(request, here.env, here.redactor))
        if resume and request.out:
            sittings.select_as_before(project, request.out)
        setup = prepare(project, request)
        plan, home = setup.plan, request.config.parent
        if setup.load_cases:
            from gate.cli.load import check_load_test

            check_load_test(setup)
        show_start(here.out, plan.run)
        announce(setup, asked=estimate)
        if estimate:
            return 0
        langfuse.check(setup)
        folder = request.out or runs.runs_folder(home) / plan.run.id
        is_local = not (request.context.pull_request or request.shard or project.base)
        previous = runs.previous_run(home, plan.run.name, request.target) if is_local else None
        run_folder = stack.enter_context(
            sittings.resume(plan, project, folder) if resume else sittings.begin(plan, folder, home, here.redactor)
        )
        exporter = langfuse.open_exporter(setup, run_folder)
        ending = play(setup, run_folder, exporter)
        run = conclude(plan, run_folder.tally, ending)
        run.previous = compare(run, previous) if previous else None
        if setup.load_cases and not (ending.signal or ending.stopped):
            from gate.cli.load import add_load_test

            add_load_test(run, setup, folder, ending)
        return finish(run, run_folder, ending, exporter, verbose=verbose)


def play(setup: RunSetup, run_folder: RunFolder, exporter: langfuse.Exporter | None = None) -> Ending:
    with Progress(shell().out) as progress:
        if exporter is None:
            return execute(setup, run_folder.tally, run_folder.journal, [progress])
        return execute(setup, run_folder.tally, run_folder.journal, [progress, exporter], exporter.baggage)


def finish(
    run: Run, run_folder: RunFolder, ending: Ending, exporter: langfuse.Exporter | None, *, verbose: bool
) -> int:
    """Store the run, report it everywhere, and give the exit code."""
    here = shell()
    run = here.redactor.value(run)
    with signals_held(ending):
        if exporter:
            runs.save_run(run_folder.folder, run)
            started = time.monotonic()

            def out_of_time() -> bool:
                return time.monotonic() - started > (
                    _EXPORT_SECONDS_AFTER_SIGNAL if ending.signal else _EXPORT_SECONDS - 1
                )

            exporter.finish(run, out_of_time)
            run = here.redactor.value(run)
        store_reports(run, run_folder.folder, run_folder.journal)
        show_run(here.out, run, run_folder.journal.read, run_folder.folder, verbose=verbose)
    github.publish(run, run_folder.folder, run_folder.journal.read, hurry=ending.signal is not None)
    return 128 + ending.signal if ending.signal else run.exit_code


def store_reports(run: Run, folder: Path, journal: Journal) -> None:
    """A full disk never hides a block, and the files that did fit are written again to tell of it."""
    try:
        runs.save_run(folder, run)
        write_reports(folder, run, journal.read)
    except CannotTell as error:
        run.unknowns.append(str(error))
        run.settle()
        with contextlib.suppress(CannotTell):
            runs.save_run(folder, run)
            write_reports(folder, run, journal.read)
