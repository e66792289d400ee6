"""The main job from request to exit code. `gate run`, `gate merge` and the action all end here."""

import contextlib
import time
from pathlib import Path

from gate import __version__
from gate.cli import github, langfuse
from gate.cli.estimate import announce
from gate.cli.shell import shell
from gate.core.errors import CannotTell, InputError
from gate.core.run import Run, Status
from gate.reports.files import write_reports
from gate.reports.progress import Progress
from gate.reports.terminal import show_run, show_start
from gate.runs import sitting as sittings
from gate.runs import store
from gate.runs.conclusion import Ending, compare, conclude
from gate.runs.execution import execute
from gate.runs.journal import Journal
from gate.runs.prepare import Setup, prepare
from gate.runs.project import open_project
from gate.runs.request import Request
from gate.runs.signals import signals_held
from gate.runs.sitting import Sitting

_EXPORT_SECONDS = 20.0
_EXPORT_SECONDS_AFTER_SIGNAL = 1.5


def run_job(request: Request, *, resume: bool = False, estimate: bool = False, verbose: bool = False) -> int:
    here = shell()
    with contextlib.ExitStack() as stack:
        try:
            github.adjust(request)
            setup = prepare(stack.enter_context(open_project(request, here.env, here.redactor)), request)
            plan = setup.plan
            if setup.load_cases:
                from gate.cli.load import check_load_test

                check_load_test(setup)
            show_start(here.out, plan.run)
            announce(setup, asked=estimate)
            if estimate:
                return 0
            langfuse.check(setup)
            folder = request.out or store.runs_folder(request.config.parent) / plan.run.id
            if not (request.context.pull_request or request.shard or setup.project.base):
                previous = store.previous_run(request.config.parent, plan.run.name, request.target)
            else:
                previous = None
            opening = (
                sittings.resume(plan, folder)
                if resume
                else sittings.begin(plan, folder, request.config.parent, here.redactor)
            )
            sitting = stack.enter_context(opening)
            exporter = langfuse.open_exporter(setup, sitting)
            ending = play(setup, sitting, exporter)
        except InputError as error:
            github.refused(request, error)
            raise
        except CannotTell as error:
            stack.close()
            return _give_up(request, str(error), keep_folder=resume)
        run = conclude(plan, sitting.tally, ending)
        run.previous = compare(run, previous) if previous else None
        if setup.load_cases and not (ending.signal or ending.stopped):
            from gate.cli.load import add_load_test

            add_load_test(run, setup, folder, ending)
        return finish(run, sitting, ending, exporter, verbose=verbose)


def play(setup: Setup, sitting: Sitting, exporter: langfuse.Exporter | None = None) -> Ending:
    with Progress(shell().out) as progress:
        if exporter is None:
            return execute(setup, sitting.tally, sitting.journal, [progress])
        return execute(setup, sitting.tally, sitting.journal, [progress, exporter], exporter.baggage)


def finish(run: Run, sitting: Sitting, ending: Ending, exporter: langfuse.Exporter | None, *, verbose: bool) -> int:
    """Store the run, report it everywhere, and give the exit code."""
    here = shell()
    run = here.redactor.value(run)
    with signals_held(ending):
        if exporter:
            store.save_run(sitting.folder, run)
            started = time.monotonic()

            def out_of_time() -> bool:
                return time.monotonic() - started > (
                    _EXPORT_SECONDS_AFTER_SIGNAL if ending.signal else _EXPORT_SECONDS - 1
                )

            exporter.finish(run, out_of_time)
            run = here.redactor.value(run)
        try:
            store.save_run(sitting.folder, run)
            write_reports(sitting.folder, run, sitting.journal.read)
        except CannotTell as error:
            run.unknowns.append(str(error))
            run.settle()
            with contextlib.suppress(CannotTell):
                store.save_run(sitting.folder, run)
        show_run(here.out, run, sitting.journal.read, sitting.folder, verbose=verbose)
    github.publish(run, sitting.folder, sitting.journal.read, hurry=ending.signal is not None)
    return 128 + ending.signal if ending.signal else run.exit_code


def _give_up(request: Request, cause: str, *, keep_folder: bool) -> int:
    """Nothing was played. Reports are written all the same, so that no earlier green one is left standing."""
    here = shell()
    run = Run(
        id=store.new_run_id(),
        name=request.config.parent.name,
        status=Status.FAILED,
        unknowns=[here.redactor.text(cause)],
        report_only=request.report_only,
        shard=request.shard,
        context=request.context,
        started=time.time(),
        version=__version__,
    )
    run.settle()
    here.err.line(("Could not tell: ", "bold yellow"), cause)
    folder: Path = request.out or store.runs_folder(request.config.parent) / run.id
    if not keep_folder:
        with contextlib.suppress(CannotTell, InputError), store.claim(folder, request.config.parent):
            store.clear(folder)
            with Journal(folder, write=True) as journal:
                store.save_run(folder, run)
                write_reports(folder, run, journal.read)
                github.publish(run, folder, journal.read, hurry=False)
    return run.exit_code
