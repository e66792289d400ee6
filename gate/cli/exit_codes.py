"""Ends a command with the exit code of its run."""

from collections.abc import Callable
from typing import NoReturn

from typer import Exit

from gate.core.errors import ExitCode, InputError
from gate.core.request import RunRequest
from gate.core.run import Run
from gate.reports.shell import Shell


def exit_with(job: Callable[[], Run | None], request: RunRequest, shell: Shell) -> NoReturn:
    """With --report-only, even a crash of gate itself is exit 0."""
    try:
        run = job()
    except Exception as error:
        if isinstance(error, InputError) or not request.report_only:
            raise
        shell.show_crash()
        run = None
    shell.interrupt.exit_if_requested()
    raise Exit(run.exit_code if run else ExitCode.PASS)
