"""The repository and the three pull requests of `gate demo`."""

import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from gate.authoring.scaffold.scripted_model import ScriptedModel
from gate.authoring.scaffold.starter import starter_file
from gate.changes.git import Repo
from gate.core.errors import CannotTell, ExitCode

_PACKAGE = Path(__file__).parents[2]
# The demo talks to nobody, wherever it runs.
_OUTSIDE = ("GITHUB_", "LANGFUSE_", "GIT_", "GATE_", "INPUT_", "OPENAI_", "AZURE_OPENAI_")


@dataclass(frozen=True, slots=True)
class PullRequest:
    title: str
    file: str
    old: str
    new: str
    expected: ExitCode
    is_refactor: bool = False  # so it must not cost a single model call


PULL_REQUESTS = (
    PullRequest(
        "Greet more warmly",
        "agent/prompt.md",
        'Greet with "Hello! How can I help?"',
        'Greet with "Hello, and welcome! How can I help?"',
        ExitCode.PASS,
    ),
    PullRequest("Keep answers short", "agent/search.py", "MOST_NOTES = 2", "MOST_NOTES = 1", ExitCode.BLOCK),
    PullRequest(
        "Refactor the ranking of notes",
        "agent/search.py",
        "scored.sort(key=lambda pair: -pair[0])",
        "scored.sort(key=lambda pair: pair[0], reverse=True)",
        ExitCode.PASS,
        is_refactor=True,
    ),
)


def make_repo(folder: Path, outer_env: Mapping[str, str], model: ScriptedModel) -> Repo:
    """A new repository with the example agent on its main branch, set up to call `model`."""
    env = {name: value for name, value in outer_env.items() if not name.startswith(_OUTSIDE)}
    env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    env |= {f"GIT_{who}_{part}": "demo" for who in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}
    places = (_PACKAGE / "demo_project", _PACKAGE.parent / "examples" / "support")  # in a wheel, in a checkout
    example = next((place for place in places if place.is_dir()), None)
    if example is None:
        raise CannotTell("this installation lacks the example agent; install gate again")
    ignore = shutil.ignore_patterns(".gate", "__pycache__", "README.md", "support.py")  # that agent has no model
    shutil.copytree(example, folder, ignore=ignore, copy_function=shutil.copyfile)
    (folder / "gate.yaml").write_text(starter_file("demo.yaml", url=model.url, start=model.command))
    repo = Repo(folder, env)
    repo.run("init", "--quiet")
    repo.run("symbolic-ref", "HEAD", "refs/heads/main")
    repo.run("add", "--all")
    repo.run("commit", "--quiet", "--message", "Add the support agent")
    return repo


def commit_on_branch(repo: Repo, branch: str, change: PullRequest) -> None:
    repo.run("checkout", "--quiet", "-b", branch, "main")
    path = repo.root / change.file
    path.write_text(path.read_text().replace(change.old, change.new))
    repo.run("commit", "--quiet", "--all", "--message", change.title)
