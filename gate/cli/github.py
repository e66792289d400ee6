"""What a run does differently inside GitHub Actions."""

from pathlib import Path

from gate.core.errors import InputError
from gate.core.run import Run
from gate.core.trial import ReadTrial
from gate.runs.request import Request


def adjust(request: Request) -> None:
    """Fill in the base commit, the context and `accept` from the event."""


def refused(request: Request, error: InputError) -> None:
    """Show bad input on the pull request."""


def publish(run: Run, folder: Path, read: ReadTrial, *, hurry: bool) -> None:
    """Outputs, summary, annotations and the comment. Trouble is a warning. With `hurry`, two seconds at most."""
