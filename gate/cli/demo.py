"""gate demo"""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

import gate
from gate.changes.git import Repo
from gate.cli.shell import shell
from gate.core.errors import CannotTell, ExitCode, refuse

_PACKAGE = Path(gate.__file__).parent
_OUTSIDE = ("GITHUB_", "LANGFUSE_", "GIT_", "GATE_", "INPUT_")  # the demo talks to nobody, wherever it runs


@dataclass(frozen=True, slots=True)
class PullRequest:
    title: str
    file: str
    old: str
    new: str
    expected: ExitCode


PULL_REQUESTS = (
    PullRequest(
        "Greet more warmly",
        "agent/support.py",
        'GREETING = "Hello! How can I help?"',
        'GREETING = "Hello, and welcome! How can I help?"',
        ExitCode.PASS,
    ),
    PullRequest("Keep answers short", "agent/search.py", "MOST_NOTES = 2", "MOST_NOTES = 1", ExitCode.BLOCK),
)


def demo(
    keep: Annotated[Path | None, Option(metavar="DIR", help="Build the repository here, and leave it.")] = None,
) -> None:
    """Gate two pull requests to a bundled agent, with no key or network. One should pass, and one be blocked."""
    here = shell()
    if keep and keep.exists():
        raise refuse("exists already", "name a new folder", str(keep))
    env = {name: value for name, value in here.env.items() if not name.startswith(_OUTSIDE)}
    env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    env |= {f"GIT_{who}_{part}": "demo" for who in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}
    with contextlib.ExitStack() as stack:
        folder = keep or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="gate-demo-"))) / "support"
        repo = _make_repo(folder.resolve(), env)
        codes = [_gate(repo, number, change) for number, change in enumerate(PULL_REQUESTS, 1)]
    if codes != [change.expected for change in PULL_REQUESTS]:
        here.err.line(f"The demo went wrong: it expected exit codes 0 and 1, and got {codes[0]} and {codes[1]}.")
        raise Exit(ExitCode.BLOCK)
    here.out.line(("The harmless change passed, and the mistake was blocked.", "bold"))
    if not keep:
        here.out.line("`gate demo --keep DIR` leaves the repository and its reports. `gate init` starts your own.")


def _make_repo(folder: Path, env: dict[str, str]) -> Repo:
    places = (_PACKAGE / "demo_project", _PACKAGE.parent / "examples" / "support")  # in a wheel, in a checkout
    example = next((place for place in places if place.is_dir()), None)
    if example is None:
        raise CannotTell("this installation lacks the example agent; install gate again")
    ignore = shutil.ignore_patterns(".gate", "__pycache__")
    shutil.copytree(example, folder, ignore=ignore, copy_function=shutil.copyfile)
    repo = Repo(folder, env)
    repo.run("init", "--quiet")
    repo.run("symbolic-ref", "HEAD", "refs/heads/main")
    repo.run("add", "--all")
    repo.run("commit", "--quiet", "--message", "Add the support agent")
    return repo


def _gate(repo: Repo, number: int, change: PullRequest) -> int:
    out = shell().out
    repo.run("checkout", "--quiet", "-b", f"pull-request-{number}", "main")
    path = repo.root / change.file
    path.write_text(path.read_text().replace(change.old, change.new))
    repo.run("commit", "--quiet", "--all", "--message", change.title)
    out.line((f"Pull request {number}: {change.title}", "bold"), (f"  {change.file}", "dim"))
    out.line((f"  - {change.old}", "red"))
    out.line((f"  + {change.new}", "green"))
    out.line(("$ gate run --base main", "cyan"))
    command = [sys.executable, "-m", "gate", "run", "--base", "main", "--out", f".gate/runs/pull-request-{number}"]
    code = subprocess.run(command, cwd=repo.root, env=repo.env).returncode
    out.line((f"exit {code}", "dim"))
    out.line()
    return code
