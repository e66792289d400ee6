"""gate comment"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gate.integrations.github.stored_runs import post_stored_runs
from gate.reports.shell import Shell


def comment(
    shell: Shell,
    folder: Annotated[Path, Argument(metavar="DIR", help="The folder of a run, or one above several.")],
    pr: Annotated[int | None, Option(min=1, help="The pull request. Default: the one that the run names.")] = None,
    repo: Annotated[str | None, Option(metavar="OWNER/NAME", help="Default: GITHUB_REPOSITORY.")] = None,
) -> None:
    """Post a finished run on its pull request, with the token in GITHUB_TOKEN.

    The folder is read as data that anyone may have written. Exits 0 whatever the run's verdict.
    """
    post_stored_runs(shell, folder, pr, repo)
