"""Posts finished runs on their pull request. Their folders are read as data that anyone may have written."""

import os
import re
import stat
from pathlib import Path

from gate.changes.git import github_token
from gate.core.errors import CannotTell, InputError, refuse
from gate.core.run import Run
from gate.core.secrets import Redactor
from gate.core.text import one_line
from gate.integrations.github import comment
from gate.integrations.github.api import GitHubApi, GitHubError, PullRequest
from gate.integrations.github.event import GitHubEvent
from gate.integrations.github.listener import NO_PERMISSION, NO_TOKEN
from gate.reports import markdown
from gate.reports.shell import Shell
from gate.store.journal import Journal
from gate.store.runs import load_run

_MOST_RUNS = 10
_MOST_BYTES = {"run.json": 200_000_000, "trials.jsonl": 2_000_000_000}
_AS_WRITTEN = "give the folder as `gate run` wrote it"


def post_stored_runs(shell: Shell, folder: Path, pr: int | None = None, repo: str | None = None) -> None:
    event = GitHubEvent.read(shell.env)
    runs = _runs(folder)
    if event.name == "workflow_run" and event.text("workflow_run", "event") not in ("pull_request", ""):
        shell.out.line("That workflow did not run for a pull request, so there is nothing to post.")
        return
    repo = repo or event.repo
    if not re.fullmatch(r"[\w.-]+/[\w.-]+", repo):
        raise refuse("the repository is not known", "give it as --repo OWNER/NAME")
    if not (token := github_token(shell.env)):
        raise refuse(NO_TOKEN)
    for path, run in runs:
        number = pr or run.context.pull_request or (event.pull and event.pull.number)
        if not number or number < 0:
            raise refuse("names no pull request", "give its number with --pr", str(path / "run.json"))
        try:
            with GitHubApi(shell.env, repo, token) as api:
                shell.out.line(_post(shell.redactor, api, event, number, path, run))
        except GitHubError as error:
            if error.status == 404:
                raise refuse(f"there is no pull request {number}, or the token cannot see it", "check both") from error
            remedy = f"; {NO_PERMISSION}" if error.status == 403 else ""
            raise CannotTell(f"the comment was not posted: {error}{remedy}") from error


def _post(redactor: Redactor, api: GitHubApi, event: GitHubEvent, number: int, folder: Path, run: Run) -> str:
    try:
        pull: PullRequest | None = api.pull(number)
    except GitHubError as error:
        if error.status != 404 or event.name == "workflow_run":  # a stranger's folder is never posted unchecked
            raise
        pull = event.pull if event.pull and event.pull.number == number else None
    if not _belongs(run, number, pull, event):
        raise refuse(f"is not a run of pull request {number}", "nothing was posted", str(folder / "run.json"))
    if pull and pull.head_sha and pull.head_sha != run.context.head_sha:
        return f"Not posted, since the run is not of the latest commit of pull request {number}."
    if event.name == "workflow_run":  # no link that the folder chose goes out under our name
        run.tracing, run.context.url = None, event.text("workflow_run", "html_url")
        if event.from_fork:
            run.warnings.insert(0, "this run was made by a fork's own code, which could have changed what it reports")
    marker = comment.Marker.of(run.context, run.name if run.selection else None, event.run_id, None)
    return comment.post(api, number, marker, _page(redactor, folder, run))


def _belongs(run: Run, number: int, pull: PullRequest | None, event: GitHubEvent) -> bool:
    """Whether the run is of this pull request. That is taken from the event, since the folder may be forged."""
    if event.name != "workflow_run":
        return event.pull is None or event.pull.number == number
    if pull is None:
        return False
    tested = [event.text("workflow_run", *keys) for keys in (["head_repository", "full_name"], ["head_branch"])]
    return tested == [pull.head_repo, pull.head_ref] and run.context.head_sha == event.text("workflow_run", "head_sha")


def _page(redactor: Redactor, folder: Path, run: Run) -> str:
    """The comment, written again from the run, since a forged comment.md could hold anything."""
    try:
        with Journal(folder) as journal:
            return markdown.comment(redactor.value(run), lambda offset: redactor.value(journal.read(offset)))
    except InputError:
        raise
    except Exception as error:  # a forged run can hold any number, and any offset
        raise refuse(f"is damaged ({one_line(repr(error))})", _AS_WRITTEN, str(folder / "run.json")) from error


def _runs(folder: Path) -> list[tuple[Path, Run]]:
    found = sorted(Path(parent) for parent, _, files in os.walk(folder) if "run.json" in files)
    if folder in found:
        found = [folder]
    if not found:
        raise refuse("holds no run.json", _AS_WRITTEN, str(folder))
    if len(found) > _MOST_RUNS:
        raise refuse(f"holds more than the limit of {_MOST_RUNS} runs", "name the folder of one", str(folder))
    runs = []
    for path in found:
        for name, most in _MOST_BYTES.items():
            _check_file(path / name, most)
        if (run := load_run(path)).shard is None:
            runs.append((path, run))
    if not runs:
        raise refuse("holds only shards", "post the folder that `gate merge` writes", str(folder))
    return runs


def _check_file(path: Path, most: int) -> None:
    try:
        found = path.lstat()
    except OSError as error:
        raise refuse(f"cannot be read ({error.strerror})", _AS_WRITTEN, str(path)) from error
    if not stat.S_ISREG(found.st_mode):  # a link could point at a file of this job, which has secrets
        raise refuse("is not a plain file", _AS_WRITTEN, str(path))
    if found.st_size > most:
        raise refuse(f"is larger than the limit of {most // 1_000_000:,} MB", "post it from its own job", str(path))
