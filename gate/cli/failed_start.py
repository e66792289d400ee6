"""A job that ends without a run's verdict says so wherever one would stand, so that no earlier green is left."""

import contextlib
import time
from collections.abc import Iterator, Sequence

from typer import Exit

from gate import __version__
from gate.cli import github
from gate.cli.shell import shell
from gate.core.errors import CannotTell, ExitCode, InputError
from gate.core.request import RunRequest
from gate.core.run import Run, Status
from gate.reports.files import write_reports
from gate.store import runs
from gate.store.journal import Journal


@contextlib.contextmanager
def failures_reported(request: RunRequest, *, keep_folder: bool = False) -> Iterator[None]:
    """Enter this before the run's folder is claimed. `request` may be filled in meanwhile."""
    try:
        yield
    except Exit:
        raise
    except InputError as error:
        github.refused(request, error)
        raise
    except CannotTell as error:
        raise Exit(_give_up(request, str(error), keep_folder=keep_folder)) from error
    except Exception:  # the folder stays as it is, for --resume
        github.could_not_tell(request, "gate itself crashed; the job's log has the details")
        if not request.report_only:
            raise
        shell().show_crash()
        raise Exit(ExitCode.PASS) from None


def run_without_trials(request: RunRequest, causes: Sequence[str]) -> Run:
    run = Run(
        id=runs.new_run_id(),
        name=request.config.parent.name,
        status=Status.FAILED,
        unknowns=[shell().redactor.text(cause) for cause in causes],
        report_only=request.report_only,
        target=request.target,
        shard=request.shard,
        context=request.context,
        started=time.time(),
        version=__version__,
    )
    run.settle()
    return run


def leave_reports(request: RunRequest, run: Run, *, publish: bool) -> bool:
    """In place of whatever the folder held. Gives whether they could be written."""
    home = request.config.parent
    folder = request.out or runs.runs_folder(home) / run.id
    with contextlib.suppress(CannotTell, InputError), runs.claim(folder, home if request.config.is_file() else None):
        runs.clear(folder)
        with Journal(folder, write=True) as journal:
            runs.save_run(folder, run)
            write_reports(folder, run, journal.read)
            if publish:
                github.publish(run, folder, journal.read, hurry=False)
        return True
    return False


def _give_up(request: RunRequest, cause: str, *, keep_folder: bool) -> int:
    shell().err.line(("Could not tell: ", "bold yellow"), cause)
    with contextlib.suppress(CannotTell):
        github.describe(request)
    run = run_without_trials(request, [cause])
    if keep_folder or not leave_reports(request, run, publish=True):
        github.could_not_tell(request, cause)
    return run.exit_code
