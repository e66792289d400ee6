"""What a run does differently inside GitHub Actions. Anywhere else these do nothing, and import nothing."""

from pathlib import Path
from typing import TYPE_CHECKING

from gate.cli.shell import shell
from gate.core.errors import InputError
from gate.core.request import RunRequest
from gate.core.run import Run
from gate.core.trial import ReadTrial

if TYPE_CHECKING:
    from gate.cli.github_step import Step


def adjust(request: RunRequest) -> None:
    """Fill in the base commit, the context and `accept` from the event."""
    if step := _step():
        step.adjust(request)


def describe(request: RunRequest) -> None:
    """Fill in the context alone."""
    if step := _step():
        step.describe(request)


def guard(request: RunRequest) -> None:
    """Refuse to run a fork's code beside the repository's secrets. `adjust` does this too."""
    if step := _step():
        step.guard(request)


def could_not_tell(request: RunRequest, cause: str) -> None:
    """Show on the pull request that the job ended without a run to publish."""
    if step := _step():
        step.could_not_tell(request, cause)


def refused(request: RunRequest, error: InputError) -> None:
    """Show bad input on the pull request."""
    if step := _step():
        step.refused(request, error)


def publish(run: Run, folder: Path, read: ReadTrial, *, hurry: bool) -> None:
    """Outputs, summary, annotations and the comment. Trouble is a warning. With `hurry`, two seconds at most."""
    if step := _step():
        step.publish(run, folder, read, hurry=hurry)


def _step() -> "Step | None":
    if shell().env.get("GITHUB_ACTIONS", "").lower() in ("", "false", "0"):
        return None
    from gate.cli.github_step import step

    return step()
