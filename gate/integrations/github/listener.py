"""The listener for GitHub Actions: takes the base commit from the event, and reports the run to the reviewer."""

import contextlib
import os
import posixpath
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path

from gate.changes.git import Repo, github_token
from gate.config.loader import NAMES
from gate.core.errors import CannotTell, InputError
from gate.core.request import RunRequest
from gate.core.run import Context, Run, Verdict
from gate.integrations.github import comment
from gate.integrations.github import workflow_commands as commands
from gate.integrations.github.api import DEADLINE_SECONDS, GitHubApi, GitHubError
from gate.integrations.github.earlier_runs import earlier_results
from gate.integrations.github.event import GitHubEvent, base_commit, refuse_unsafe
from gate.integrations.github.label import LABEL, covers
from gate.reports import markdown
from gate.reports.markdown_text import inline
from gate.reports.shell import Shell
from gate.runner.conclusion import withdraw_acceptance
from gate.runner.failed_start import replace_reports, run_without_trials
from gate.runner.history_update import Update
from gate.runner.listener import Listener
from gate.runner.prepare import RunSetup
from gate.store.journal import Journal
from gate.store.runs import load_run

_SECONDS_IN_A_HURRY = 1.8
NO_TOKEN = "there is no token; map `GITHUB_TOKEN: ${{ github.token }}` under `env:`"
NO_PERMISSION = "give the job `permissions: pull-requests: write`"


class GitHubListener(Listener):
    def __init__(self, shell: Shell) -> None:
        self._shell = shell
        self._labelled: bool | None = None  # whether the accept label covers this commit, once we have looked
        self._accepted_by_label = False
        self.reported = False  # whether the step's outputs are set

    @cached_property
    def event(self) -> GitHubEvent:
        return GitHubEvent.read(self._shell.env)

    @property
    def workspace(self) -> Path:
        return Path(self._shell.env.get("GITHUB_WORKSPACE") or ".").resolve()

    def requested(self, request: RunRequest) -> None:
        """Fill in the context, the base commit and `accept`, and refuse to run a fork's code beside secrets."""
        repo = self._fill_context(request)
        self._accepted_by_label = request.accepted_by_label  # a merge learns that from its shards
        if not request.config.is_file():  # a merge outside a checkout, which cannot play anything
            return
        refuse_unsafe(self.event, repo)
        if request.base is None and request.base_commit is None:
            request.base_commit = base_commit(self.event, repo, request.warnings)
        self._read_label(request)

    def earlier_runs(self, setup: RunSetup) -> Iterator[tuple[str, list[Path]]]:
        if not self.event.may_reuse_a_result:
            return
        scratch = setup.project.cleanup.enter_context(tempfile.TemporaryDirectory(prefix="gate-earlier-"))
        say = self._shell.out.line
        try:
            yield from earlier_results(partial(self._api, DEADLINE_SECONDS), self.event, Path(scratch), say)
        except CannotTell as error:
            is_forbidden = isinstance(error, GitHubError) and error.status == 403
            remedy = "; give the job `permissions: actions: read`" if is_forbidden else ""
            say(f"An earlier result of this commit cannot be had, so the cases are played: {error}{remedy}")

    def concluded(self, run: Run, folder: Path) -> None:
        """The label may have come or gone while the cases were played, and this job may be the last to report."""
        depends_on_label = run.accepted if self._accepted_by_label else run.blocks and self._labelled is False
        if not depends_on_label or run.shard or self.event.number is None or self._shell.interrupt.signal:
            return
        with self._warning_of(f"the label {LABEL} was not read again"), self._api(DEADLINE_SECONDS) as api:
            self._labelled = bool(covers(api, self.event, self.event.number))
            if self._accepted_by_label and not self._labelled:
                withdraw_acceptance(run, f"the label {LABEL} was removed after this run began")
            elif self._labelled and not self._accepted_by_label:
                run.notices.append(f"the label {LABEL} was set after this run began; run the job again to apply it")

    def finished(self, run: Run, folder: Path) -> None:
        """Set the outputs, and write the summary, the annotations and the comment. Trouble is only a warning."""
        hurry = self._shell.interrupt.signal is not None
        with Journal(folder) as journal:
            self.set_outputs(commands.outputs(run, folder, self.workspace))
            for annotation in commands.annotations(run):
                self._shell.out.raw(annotation)
            short = partial(markdown.comment, run, journal.read)
            self._summarise([short] if hurry else [partial(markdown.summary, run, journal.read), short])
            if not run.shard:
                name = run.name if run.selection else None  # a run that never read its config is named after the folder
                self._comment(run.context, name, short, _SECONDS_IN_A_HURRY if hurry else DEADLINE_SECONDS)

    def could_not_start(self, request: RunRequest, error: Exception, folder: Path | None) -> None:
        if folder:
            self.finished(load_run(folder), folder)
        elif not self.reported:
            self.set_outputs({"verdict": Verdict.ERROR})
            if isinstance(error, InputError):
                self._show_refusal(request, error)
            else:
                crashed = "gate itself crashed; the job's log has the details"
                self._show_no_verdict(request, str(error) if isinstance(error, CannotTell) else crashed)

    def _show_no_verdict(self, request: RunRequest, cause: str) -> None:
        cause = self._shell.redactor.text(cause)
        self._shell.out.raw(commands.annotation("error", cause, "gate: could not tell"))
        with self._warning_of("that was not reported"):
            repo = self._fill_context(request)
            config = os.path.relpath(request.config, repo.root if repo else self.workspace)
            self._show(request, markdown.no_verdict(cause, config))

    def _show_refusal(self, request: RunRequest, error: InputError) -> None:
        problems = [self._shell.redactor.value(problem) for problem in error.problems]
        with self._warning_of("the refusal was not reported"):
            repo = self._fill_context(request)
            root = repo.root if repo else self.workspace
            for problem in problems[: commands.MOST_ANNOTATIONS]:
                file = problem.file and os.path.relpath(problem.file, root)
                place = (file, problem.line) if file and (root / file).is_file() else (None, None)
                self._shell.out.raw(commands.annotation("error", str(problem), "gate: not run", *place))
            page = markdown.bad_input(problems, os.path.relpath(request.config, root))
            if self.event.read_only and any("is not set" in problem.cause for problem in problems):
                page += (
                    "\nGitHub gives no secrets to a pull request from a fork or from Dependabot. A maintainer can"
                    " push its commit to a branch of this repository once they have read it.\n"
                )
            self._show(request, page)

    def set_outputs(self, values: Mapping[str, str]) -> None:
        self.reported = True
        with self._warning_of("the outputs were not set"):
            self._append("GITHUB_OUTPUT", commands.output_lines(values))

    def _fill_context(self, request: RunRequest) -> Repo | None:
        """The context's folder and job identify the comment, so they must be known even if the config is broken."""
        env, context, event = self._shell.env, request.context, self.event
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
        self._summarise([lambda: page])
        if not request.shard:
            self._comment(request.context, None, lambda: page, DEADLINE_SECONDS)

    def _api(self, seconds: float) -> GitHubApi:
        if not (token := github_token(self._shell.env)):
            raise GitHubError(NO_TOKEN)
        return GitHubApi(self._shell.env, self.event.repo, token, seconds)

    def _read_label(self, request: RunRequest) -> None:
        event = self.event
        if event.number is None:
            return
        try:
            with self._api(DEADLINE_SECONDS) as api:
                covered = covers(api, event, event.number)
        except GitHubError as error:
            if not request.accept and (event.pull is None or LABEL in event.pull.labels):
                request.warnings.append(f"the label {LABEL} could not be read, so it does not apply: {error}")
            return
        self._labelled = bool(covered)
        if covered is False and not request.accept:
            request.warnings.append(
                f"the label {LABEL} covers only the commit on which it was set, and nothing shows that to be this one;"
                " remove it and set it again"
            )
        if self._labelled and not request.accept:
            request.accept = request.accepted_by_label = self._accepted_by_label = True

    def _summarise(self, pages: Sequence[Callable[[], str]]) -> None:
        """Add the first page that fits to the step's summary. Other commands may have left little room."""
        with self._warning_of("the summary was not written"):
            path = self._shell.env.get("GITHUB_STEP_SUMMARY", "")
            room = commands.MOST_SUMMARY_BYTES - (os.path.getsize(path) if os.path.isfile(path) else 0) - 1
            for write in pages:
                if len((page := write()).encode()) <= room:
                    return self._append("GITHUB_STEP_SUMMARY", page + "\n")
            raise CannotTell("this step's summary is full")

    def _append(self, variable: str, text: str) -> None:
        if path := self._shell.env.get(variable):
            with open(path, "a", encoding="utf-8", errors="replace") as file:
                file.write(text)

    def _comment(self, context: Context, name: str | None, text: Callable[[], str], seconds: float) -> None:
        with self._warning_of("the comment was not posted"):
            event = self.event
            switched_off = self._shell.env.get("GATE_COMMENT", "").lower() == "false"
            if event.pull is None or event.labels_merged_pull or switched_off:
                return
            if event.head_sha and context.head_sha != event.head_sha:
                raise CannotTell("the run is not of this pull request's commit")
            marker = comment.Marker.of(context, name, event.run_id, self._labelled)
            try:
                with self._api(seconds) as api:
                    self._shell.out.line(comment.post(api, event.pull.number, marker, text()))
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
            self._shell.out.raw(commands.annotation("warning", self._shell.redactor.text(f"{loss}: {cause}"), "gate"))


class ActionListener(GitHubListener):
    """The action also leaves reports after bad input, for the steps that upload them and for `gate comment`."""

    def could_not_start(self, request: RunRequest, error: Exception, folder: Path | None) -> None:
        super().could_not_start(request, error, folder)
        if isinstance(error, InputError) and request.out and not (request.out / "plan.json").exists():
            run = run_without_trials(request, [str(problem) for problem in error.problems[:200]], self._shell.redactor)
            run.report_only = False  # bad input fails the check all the same
            if replace_reports(request, run):
                self.set_outputs(commands.outputs(run, request.out, self.workspace))

    def history_updated(self, update: Update) -> None:
        self.set_outputs(commands.history_outputs(update, self.workspace))
        self._report_history(update.summary(), update.warnings)

    def history_left_alone(self, reason: str) -> None:
        self.set_outputs({})
        self._report_history([], [f"no history is kept: {reason}"])

    def _report_history(self, lines: Sequence[str], warnings: Sequence[str]) -> None:
        masked = self._shell.redactor.text
        if warnings:
            self._shell.out.raw(commands.annotation("warning", masked("\n".join(warnings)), "gate: main's history"))
        items = "".join(f"\n- {inline(masked(line), 500)}" for line in (*lines, *warnings))
        self._summarise([lambda: f"**Main's history** (this job gives no verdict)\n{items}"])
