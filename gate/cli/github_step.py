"""One step of a workflow: what it reads from the event, and what it leaves for the reviewer."""

import contextlib
import os
import posixpath
from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property
from pathlib import Path

from gate.changes.git import Repo, github_token
from gate.cli.shell import Shell, shell
from gate.config.loader import NAMES
from gate.core.errors import CannotTell, InputError
from gate.core.request import RunRequest
from gate.core.run import Context, Run, Verdict
from gate.core.trial import ReadTrial
from gate.integrations.github import comment
from gate.integrations.github import label as github_label
from gate.integrations.github import workflow_commands as runner
from gate.integrations.github.api import PATIENCE, Api, GitHubError
from gate.integrations.github.base_commit import base_commit, refuse_unsafe
from gate.integrations.github.event import Event
from gate.reports import markdown

_SECONDS_IN_A_HURRY = 1.8
NO_TOKEN = "there is no token; map `GITHUB_TOKEN: ${{ github.token }}` under `env:`"
NO_PERMISSION = "give the job `permissions: pull-requests: write`"


@cache
def step() -> "Step":
    return Step(shell())


def expected_config(given: Path) -> Path:
    """The file that a path to a config or its folder stands for, even if it is gone."""
    path = given.resolve()
    is_file = path.is_file() or (path.suffix in (".yaml", ".yml") and not path.is_dir())
    return path if is_file else path / NAMES[0]


class Step:
    def __init__(self, here: Shell) -> None:
        self._here = here
        self._labelled: bool | None = None  # whether the accept label covers this commit, once we have looked
        self.reported = False

    @cached_property
    def event(self) -> Event:
        return Event.read(self._here.env)

    @property
    def workspace(self) -> Path:
        return Path(self._here.env.get("GITHUB_WORKSPACE") or ".").resolve()

    def adjust(self, request: RunRequest) -> None:
        repo = self.describe(request)
        refuse_unsafe(self.event, repo)
        if request.base is None and request.base_commit is None:
            request.base_commit = base_commit(self.event, repo, request.warnings)
        self._read_label(request)

    def guard(self, request: RunRequest) -> None:
        refuse_unsafe(self.event, None if request.draft_only else Repo.find(request.config.parent, self._here.env))

    def could_not_tell(self, request: RunRequest, cause: str) -> None:
        if self.reported:
            return
        self.set_outputs({"verdict": Verdict.ERROR})
        cause = self._here.redactor.text(cause)
        self._here.out.raw(runner.annotation("error", cause, "gate: could not tell"))
        with self._warning_of("that was not reported"):
            repo = self.describe(request)
            config = os.path.relpath(request.config, repo.root if repo else self.workspace)
            self._show(request, markdown.no_verdict(cause, config))

    def refused(self, request: RunRequest, error: InputError) -> None:
        if self.reported:
            return
        self.set_outputs({"verdict": Verdict.ERROR})
        problems = [self._here.redactor.value(problem) for problem in error.problems]
        with self._warning_of("the refusal was not reported"):
            repo = self.describe(request)
            root = repo.root if repo else self.workspace
            for problem in problems[: runner.MOST_ANNOTATIONS]:
                file = problem.file and os.path.relpath(problem.file, root)
                place = (file, problem.line) if file and (root / file).is_file() else (None, None)
                self._here.out.raw(runner.annotation("error", str(problem), "gate: not run", *place))
            page = markdown.refusal(problems, os.path.relpath(request.config, root))
            if self.event.read_only and any("is not set" in problem.cause for problem in problems):
                page += (
                    "\nGitHub gives no secrets to a pull request from a fork or from Dependabot. A maintainer can"
                    " push its commit to a branch of this repository once they have read it.\n"
                )
            self._show(request, page)

    def publish(self, run: Run, folder: Path, read: ReadTrial, *, hurry: bool) -> None:
        self.set_outputs(runner.outputs(run, folder, self.workspace))
        for annotation in runner.annotations(run):
            self._here.out.raw(annotation)
        with self._warning_of("the summary was not written"):
            self._summarise((markdown.comment if hurry else markdown.summary)(run, read), run, read)
        if not run.shard:
            name = run.name if run.selection else None  # a run that never read its config is named after the folder
            seconds = _SECONDS_IN_A_HURRY if hurry else PATIENCE
            self._comment(run.context, name, lambda: markdown.comment(run, read), seconds)

    def set_outputs(self, values: Mapping[str, str]) -> None:
        self.reported = True
        with self._warning_of("the outputs were not set"):
            self._append("GITHUB_OUTPUT", runner.output_lines(values))

    def describe(self, request: RunRequest) -> Repo | None:
        """Fill in the context. Its folder and job key the comment, so they must not depend on what the config says."""
        env, context, event = self._here.env, request.context, self.event
        config = request.config / NAMES[0] if request.config.is_dir() else request.config
        repo = Repo.find(config.parent, env)
        context.folder = posixpath.relpath(config.parent, repo.root if repo else self.workspace)
        context.repo, context.event, context.url = event.repo or None, event.name or None, event.url
        context.pull_request, context.branch = event.number, event.branch
        context.head_sha = event.head_sha or context.head_sha
        variant = (config.name not in NAMES and config.name, request.target, env.get("GATE_COMMENT_KEY"))
        context.job = " / ".join(part for part in (env.get("GITHUB_WORKFLOW"), env.get("GITHUB_JOB"), *variant) if part)
        return repo

    def _show(self, request: RunRequest, page: str) -> None:
        with self._warning_of("the summary was not written"):
            self._summarise(page)
        if not request.shard:
            self._comment(request.context, None, lambda: page, PATIENCE)

    def _api(self, seconds: float) -> Api:
        if not (token := github_token(self._here.env)):
            raise GitHubError(NO_TOKEN)
        return Api(self._here.env, self.event.repo, token, seconds)

    def _read_label(self, request: RunRequest) -> None:
        event, label = self.event, github_label.LABEL
        if event.number is None:
            return
        try:
            covers = github_label.covers(self._api(PATIENCE), event, event.number)
        except GitHubError as error:
            if not request.accept and (event.pull is None or label in event.pull.labels):
                request.warnings.append(f"the label {label} could not be read, so it does not apply: {error}")
            return
        self._labelled = bool(covers)
        if covers is False and not request.accept:
            request.warnings.append(
                f"the label {label} covers only the commit on which it was set, and nothing shows that to be this one;"
                " remove it and set it again"
            )
        request.accept = request.accept or self._labelled

    def _summarise(self, page: str, run: Run | None = None, read: ReadTrial | None = None) -> None:
        """Other commands of this step share the limit."""
        path = self._here.env.get("GITHUB_STEP_SUMMARY", "")
        room = runner.MOST_SUMMARY_BYTES - (os.path.getsize(path) if os.path.isfile(path) else 0) - 1
        if len(page.encode()) > room and run and read:
            page = markdown.comment(run, read)
        if len(page.encode()) > room:
            raise CannotTell("this step's summary is full")
        self._append("GITHUB_STEP_SUMMARY", page + "\n")

    def _append(self, variable: str, text: str) -> None:
        if path := self._here.env.get(variable):
            with open(path, "a", encoding="utf-8", errors="replace") as file:
                file.write(text)

    def _comment(self, context: Context, name: str | None, text: Callable[[], str], seconds: float) -> None:
        with self._warning_of("the comment was not posted"):
            event = self.event
            if event.pull is None or self._here.env.get("GATE_COMMENT", "").lower() == "false":
                return
            if event.head_sha and context.head_sha != event.head_sha:
                raise CannotTell("the run is not of this pull request's commit")
            marker = comment.Marker.of(context, name, event.run_id, self._labelled)
            try:
                self._here.out.line(comment.post(self._api(seconds), event.pull.number, marker, text()))
            except GitHubError as error:
                if error.status not in (403, 404):
                    raise
                read_only = "forks and Dependabot get a read-only token, so see the job's summary"
                raise CannotTell(f"{error}; {read_only if event.read_only else NO_PERMISSION}") from error

    @contextlib.contextmanager
    def _warning_of(self, loss: str) -> Iterator[None]:
        """No trouble with reporting, whatever its kind, may change the verdict."""
        try:
            yield
        except Exception as error:
            cause = str(error) if isinstance(error, CannotTell | OSError) else repr(error)
            self._here.out.raw(runner.annotation("warning", self._here.redactor.text(f"{loss}: {cause}"), "gate"))
