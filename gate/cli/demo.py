"""gate demo"""

import contextlib
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Annotated, NoReturn

from typer import Exit, Option

from gate.authoring.scaffold.demo import PULL_REQUESTS, PullRequest, commit_on_branch, make_repo
from gate.authoring.scaffold.scripted_model import ScriptedModel, running_model
from gate.changes.git import Repo
from gate.core.errors import ExitCode, refuse
from gate.core.text import count
from gate.reports.shell import Shell


def demo(
    shell: Shell,
    keep: Annotated[Path | None, Option(metavar="DIR", help="Build the repository here, and leave it.")] = None,
) -> None:
    """Gate three pull requests to a bundled agent, with no key or network. Its model is a scripted stand-in."""
    if keep and keep.exists():
        raise refuse("exists already", "name a new folder", str(keep))
    out = shell.out
    with contextlib.ExitStack() as stack:
        folder = keep or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="gate-demo-"))) / "support"
        model = stack.enter_context(running_model())
        repo = make_repo(folder.resolve(), shell.env, model)
        out.line(("The agent's model is a scripted stand-in on this machine, not a real model.", "bold"))
        out.line("Its tokens and prices are made up. The agent, its tools and gate run for real.")
        out.line()
        out.line(("On main: record what the agent does today", "bold"))
        _gate(shell, repo, model, "history update", ExitCode.PASS)
        for number, change in enumerate(PULL_REQUESTS, 1):
            _pull_request(shell, repo, model, number, change)
    out.line(("The harmless change passed, the mistake was blocked, and the refactor cost no model call.", "bold"))
    if keep:
        out.line(f"The repository is in {keep}. Before you run gate there, start the stand-in again:")
        out.line(f"  {model.command}")
    else:
        out.line("`gate demo --keep DIR` leaves the repository and its reports. `gate init` starts your own.")


def _pull_request(shell: Shell, repo: Repo, model: ScriptedModel, number: int, change: PullRequest) -> None:
    out, branch = shell.out, f"pull-request-{number}"
    commit_on_branch(repo, branch, change)
    out.line((f"Pull request {number}: {change.title}", "bold"), (f"  {change.file}", "dim"))
    out.line((f"  - {change.old}", "red"))
    out.line((f"  + {change.new}", "green"))
    calls = _gate(shell, repo, model, "run --base main", change.expected, "--out", f".gate/runs/{branch}")
    if change.is_refactor and calls:
        _went_wrong(shell, "a refactor should make no model call")


def _gate(shell: Shell, repo: Repo, model: ScriptedModel, command: str, expected: ExitCode, *unshown: str) -> int:
    """Show and run a command of gate. Returns how many calls the model received meanwhile."""
    shell.out.line((f"$ gate {command}", "cyan"))
    before = len(model.requests)
    arguments = [sys.executable, "-m", "gate", *command.split(), *unshown]
    code = subprocess.run(arguments, cwd=repo.root, env=repo.env).returncode
    calls = len(model.requests) - before
    shell.out.line((f"exit {code}; the stand-in received {count(calls, 'model call')}", "dim"))
    shell.out.line()
    if code != expected:
        _went_wrong(shell, f"it expected exit code {expected:d}, and got {code}")
    return calls


def _went_wrong(shell: Shell, why: str) -> NoReturn:
    shell.err.line(f"The demo went wrong: {why}.")
    raise Exit(ExitCode.BLOCK)
