"""Reports a job that ends without a verdict, so that no earlier green report or comment is left standing."""

import contextlib
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from gate.core.errors import CannotTell, InputError
from gate.core.request import RunRequest
from gate.core.run import Run, Status
from gate.core.secrets import Redactor
from gate.core.version import __version__
from gate.reports.files import write_reports
from gate.runner.invocation import Invocation
from gate.runner.run_folder import open_empty_folder
from gate.store.runs import folder_for, new_run_id, save_run

T = TypeVar("T")


def reporting_failure(
    job: Callable[[], T], request: RunRequest, invocation: Invocation, *, keep_folder: bool = False
) -> T | Run:
    """Call `job`, and tell the listeners if it raises. CannotTell becomes a Run, and other errors are raised again."""
    try:
        return job()
    except Exception as error:
        # After bad input or a crash the folder stays as it is, so that the run in it can still be resumed.
        run = run_without_trials(request, [str(error)], invocation.redactor) if isinstance(error, CannotTell) else None
        folder = replace_reports(request, run) if run and not keep_folder else None
        for listener in invocation.listeners:
            listener.could_not_start(request, error, folder)
        if run is None:
            raise
        return run


def run_without_trials(request: RunRequest, causes: Sequence[str], redactor: Redactor) -> Run:
    run = Run(
        id=new_run_id(),
        name=request.config.parent.name,
        status=Status.FAILED,
        unknowns=[redactor.text(cause) for cause in causes],
        report_only=request.report_only,
        target=request.target,
        shard=request.shard,
        context=request.context,
        started=time.time(),
        version=__version__,
    )
    run.update_verdict()
    return run


def replace_reports(request: RunRequest, run: Run) -> Path | None:
    """Write the run's reports over whatever its folder held. Gives the folder, or None if that failed."""
    folder, home = folder_for(request, run.id), request.config.parent if request.config.is_file() else None
    with contextlib.suppress(CannotTell, InputError), open_empty_folder(folder, home) as opened:
        save_run(folder, run)
        write_reports(folder, run, opened.journal.read)
        return folder
    return None
