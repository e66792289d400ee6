"""What a run tells those who follow it, such as the terminal, GitHub and Langfuse."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from gate.core.case import Case
from gate.core.request import RunRequest
from gate.core.run import Run
from gate.core.trial import Trial
from gate.play.player import Baggage
from gate.runner.prepare import RunSetup
from gate.runner.preview import Preview
from gate.store.plan import Plan

if TYPE_CHECKING:
    from gate.core.load import LoadResult


class Listener:
    """Override the events that you need. They are listed in the order in which they happen."""

    baggage: Baggage | None = None  # set it in `started` to have the agent's own spans join each trial's trace

    def requested(self, request: RunRequest) -> None:
        """Nothing has been read yet. The listener may fill in the request, or refuse it with an InputError."""

    def planned(self, setup: RunSetup, preview: Preview) -> None:
        """The cases and the baseline are chosen, and nothing is written yet. The listener may still refuse the run."""

    def earlier_runs(self, setup: RunSetup) -> Iterable[tuple[str, list[Path]]]:
        """Offer trusted results whose trials may serve for this run, newest first: a name, and its run folders."""
        return ()

    def started(self, setup: RunSetup, folder: Path) -> None:
        """The run has its folder. If it is resumed, the journal there holds its earlier trials."""

    def merge_started(self, plan: Plan, folder: Path, shards: Sequence[Path], config: Path | None) -> None:
        """A merge has this in place of `planned` and `started`. The journal in `folder` holds the shards' trials."""

    def reuse_started(self, plan: Plan, folder: Path, earlier: Path, config: Path) -> None:
        """A run that goes by an earlier one's trials has this in place of `started`. It is like a merge of that run."""
        self.merge_started(plan, folder, [earlier], config)

    def progress(self, text: str) -> None:
        """A line about slow work that is under way, such as building main's environment, or a load test."""

    def trials_ordered(self, trials: int) -> None:
        """That many more trials are about to be played."""

    def trial_ended(self, trial: Trial, case: Case) -> None:
        """The trial is in the journal, with its secrets masked. This must not block."""

    def playing_ended(self) -> None:
        """No more trials will be played, whatever the reason."""

    def load_ended(self, result: "LoadResult") -> None:
        """The load test has its figures."""

    def concluded(self, run: Run, folder: Path) -> None:
        """The verdict is known, and the reports are not written yet. The listener may add to the run."""

    def finished(self, run: Run, folder: Path) -> None:
        """The run and its reports are in `folder`."""

    def could_not_start(self, request: RunRequest, error: Exception, folder: Path | None) -> None:
        """The job ended with `error` and will not finish. `folder` holds reports that say so, if any were written."""
