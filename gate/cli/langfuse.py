"""Starts the export to Langfuse where its keys are set."""

from collections.abc import Callable
from typing import Protocol

from gate.core.case import Case
from gate.core.run import Run
from gate.core.trial import Trial
from gate.runs.driver import Sink
from gate.runs.prepare import Setup
from gate.runs.sitting import Sitting


class Exporter(Sink, Protocol):
    def baggage(self, case: Case, trial: Trial) -> str: ...

    def finish(self, run: Run, out_of_time: Callable[[], bool]) -> None:
        """Send what is left. Sets `run.tracing`, and adds to its warnings or unknowns."""


def open_exporter(setup: Setup, sitting: Sitting) -> Exporter | None:
    return None
