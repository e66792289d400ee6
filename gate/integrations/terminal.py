"""The listeners that print a run: what it will play and cost, its progress, and its report."""

import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gate.core.case import Case
from gate.core.errors import CannotTell
from gate.core.request import RunRequest
from gate.core.run import Run
from gate.core.spend import describe_cost, dollars, total
from gate.core.text import count
from gate.core.trial import Outcome, Purpose, Side, Trial
from gate.reports.shell import Console, Shell
from gate.reports.terminal import show_run, show_start
from gate.runner.estimate import Estimate, estimate_run
from gate.runner.expected_trials import expected_trials
from gate.runner.listener import Listener
from gate.runner.prepare import RunSetup
from gate.runner.preview import Preview
from gate.store.journal import Journal
from gate.store.plan import Plan

if TYPE_CHECKING:
    from gate.core.load import LoadResult

_SECONDS_BETWEEN_LINES = 10


class ProgressListener(Listener):
    """Shows a bar at a terminal, and a plain line now and then anywhere else."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._expected = 0
        self._done = 0
        self._rounds = 0
        self._draft: Counter[Outcome] = Counter()
        self._last_line = time.monotonic()
        self._bar: Any = None

    def playing_ended(self) -> None:
        if self._bar:
            self._bar.stop()

    def trials_ordered(self, trials: int) -> None:
        self._expected += trials
        self._rounds += 1
        if self._console.interactive:
            self._show_bar()
        elif self._rounds == 1:
            self._console.line(f"Playing {count(trials, 'trial')}")
        elif self._rounds == 2:
            self._console.line("Playing further trials where there is doubt")

    def trial_ended(self, trial: Trial, case: Case) -> None:
        if trial.retried or trial.purpose is Purpose.REPLAY:
            return
        self._done += 1
        self._expected = max(self._expected, self._done)  # trials that record main are not ordered beforehand
        if trial.side is Side.DRAFT:
            self._draft[trial.outcome] += 1
        if self._bar:
            self._show_bar()
        elif time.monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            self._console.line(f"  {self._done:,} of {self._expected:,} trials{self._counts('; ')}")

    def _counts(self, lead: str = "") -> str:
        counts = ", ".join(f"{self._draft[outcome]:,} {outcome}" for outcome in Outcome if self._draft[outcome])
        return counts and f"{lead}draft: {counts}"

    def _show_bar(self) -> None:
        if self._bar is None:
            from rich import progress

            columns = (progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn())
            self._bar = progress.Progress(
                "{task.description}", *columns, "{task.fields[counts]}", console=self._console.rich, transient=True
            )
            self._bar.add_task("", counts="")
            self._bar.start()
        self._bar.update(
            self._bar.task_ids[0],
            description="Playing" if self._rounds == 1 else "Confirming",
            total=self._expected,
            completed=self._done,
            counts=self._counts(),
        )


class TerminalListener(ProgressListener):
    """With `estimate`, the likely cost is printed even if gate calls no model."""

    def __init__(self, shell: Shell, *, verbose: bool = False, estimate: bool = False) -> None:
        super().__init__(shell.out)
        self._shell = shell
        self._verbose = verbose
        self._always_estimate = estimate

    def planned(self, setup: RunSetup, preview: Preview) -> None:
        out, run = self._shell.out, setup.plan.run
        if setup.plan.request.draft_only:
            out.line(f"Recording {count(len(setup.cases), 'case')}, {count(run.repeat, 'trial')} each")
        else:
            show_start(out, run)
        if preview.tools:
            out.line(f"Tools: {preview.tools}")
        for warning in preview.warnings:
            self._shell.warn(warning)
        if setup.cases and (run.models or setup.draft.model_proxy or self._always_estimate):
            self._show_estimate(setup, preview)
        elif self._always_estimate:
            out.line("Estimate: no case to play, so no tokens and no cost")

    def merge_started(self, plan: Plan, folder: Path, shards: Sequence[Path], config: Path | None) -> None:
        show_start(self._shell.out, plan.run)

    def reuse_started(self, plan: Plan, folder: Path, earlier: Path, config: Path) -> None:
        self._shell.out.line("An earlier run tested exactly this, so its trials are used")

    def progress(self, text: str) -> None:
        self._shell.out.line(text)

    def load_ended(self, result: "LoadResult") -> None:
        from gate.reports.load_wording import show_load

        show_load(self._shell.out, result)

    def finished(self, run: Run, folder: Path) -> None:
        with self._shell.interrupt.handled(), Journal(folder) as journal:
            show_run(self._shell.out, run, journal.read, folder, verbose=self._verbose)

    def could_not_start(self, request: RunRequest, error: Exception, folder: Path | None) -> None:
        if isinstance(error, CannotTell):  # any other error is raised again, and the command prints it
            self._shell.could_not_tell(str(error))

    def _show_estimate(self, setup: RunSetup, preview: Preview) -> None:
        out, trials = self._shell.out, expected_trials(setup)
        estimates, known = estimate_run(setup, preview.prompt, trials)
        fewest, most = sum(trials.fewest.values()), sum(trials.most.values())
        size = f"{count(len(setup.cases), 'case')}, {f'{fewest:,} to ' if fewest < most else ''}{count(most, 'trial')}"
        if not known and not any(estimate.spender.model for estimate in estimates):
            is_proxied = setup.draft.model_proxy
            cost = "what the agent spends is known after a first run" if is_proxied else "gate calls no model"
            out.line(f"Estimate: {size}; {cost}")
            return
        basis = f"from earlier runs of {count(known, 'case')}" if known else "a guess until there are earlier runs"
        out.line(f"Estimate: {size}, {_range(estimates)} ", (f"({basis})", "dim"))
        for estimate in estimates:
            role, model = estimate.spender.role, estimate.spender.model
            amount = _range([estimate]) if model or estimate.high.tokens or estimate.high.known_cost else None
            out.line((f"  {role:<10} {model or 'its own'}: {amount or 'spending unknown'}", "dim"))
        if trials.replayable:
            recorded = f"{trials.recorded:,} of {count(trials.replayable, 'case')} recorded so far"
            out.line((f"  The low end holds if replays show that the change touches no case ({recorded}).", "dim"))
        if setup.baseline.agent or setup.baseline.records:
            out.line(("  A case that looks worse is played again, which adds to this.", "dim"))
        limit = setup.project.config.settings.limits.max_run_cost
        if limit and total(estimate.low for estimate in estimates).known_cost > limit:
            self._shell.warn(f"this run will probably stop at limits.max_run_cost, {dollars(limit)}")


def _range(estimates: Sequence[Estimate]) -> str:
    low, high = total(estimate.low for estimate in estimates), total(estimate.high for estimate in estimates)
    cost = f"{dollars(low.known_cost)} to {describe_cost(high)}" if high.known_cost else describe_cost(high)
    return f"{low.tokens:,} to {high.tokens:,} tokens, {cost}"
