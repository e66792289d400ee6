"""gate demo"""

import contextlib
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from gate.authoring.scaffold.demo import PULL_REQUESTS, PullRequest, commit_on_branch, make_repo
from gate.changes.git import Repo
from gate.core.errors import ExitCode, refuse
from gate.reports.shell import Shell


def demo(
    shell: Shell,
    keep: Annotated[Path | None, Option(metavar="DIR", help="Build the repository here, and leave it.")] = None,
) -> None:
    """Gate two pull requests to a bundled agent, with no key or network. One should pass, and one be blocked."""
    if keep and keep.exists():
        raise refuse("exists already", "name a new folder", str(keep))
    with contextlib.ExitStack() as stack:
        folder = keep or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="gate-demo-"))) / "support"
        repo = make_repo(folder.resolve(), shell.env)
        codes = [_gate(shell, repo, number, change) for number, change in enumerate(PULL_REQUESTS, 1)]
    if codes != [change.expected for change in PULL_REQUESTS]:
        shell.err.line(f"The demo went wrong: it expected exit codes 0 and 1, and got {codes[0]} and {codes[1]}.")
        raise Exit(ExitCode.BLOCK)
    shell.out.line(("The harmless change passed, and the mistake was blocked.", "bold"))
    if not keep:
        shell.out.line("`gate demo --keep DIR` leaves the repository and its reports. `gate init` starts your own.")


def _gate(shell: Shell, repo: Repo, number: int, change: PullRequest) -> int:
    out = shell.out
    commit_on_branch(repo, f"pull-request-{number}", change)
    out.line((f"Pull request {number}: {change.title}", "bold"), (f"  {change.file}", "dim"))
    out.line((f"  - {change.old}", "red"))
    out.line((f"  + {change.new}", "green"))
    out.line(("$ gate run --base main", "cyan"))
    command = [sys.executable, "-m", "gate", "run", "--base", "main", "--out", f".gate/runs/pull-request-{number}"]
    code = subprocess.run(command, cwd=repo.root, env=repo.env).returncode
    out.line((f"exit {code}", "dim"))
    out.line()
    return code
