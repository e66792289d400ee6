"""The listener that shows a run's progress: a bar at a terminal, and a plain line now and then anywhere else."""

import time
from collections import Counter
from typing import Any

from gate.core.case import Case
from gate.core.text import count
from gate.core.trial import Outcome, Side, Trial
from gate.reports.console import Console
from gate.runner.listener import Listener

_SECONDS_BETWEEN_LINES = 10


class ProgressListener(Listener):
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
        if trial.retried:
            return
        self._done += 1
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
