"""Whether the stored runs show an agent ready for promotion. What was not measured never counts as met."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from gate.core.errors import ExitCode
from gate.insights import scorecard_lines as lines
from gate.insights.past_runs import StoredRun, fullest
from gate.insights.scorecard_lines import Measurement, ScorecardInputs
from gate.runner.project import Project


class State(StrEnum):
    MET = "met"
    FAILED = "failed"
    MISSING = "missing"  # required, and not measured
    NOTED = "noted"  # has no limit, or is not measured and not required


@dataclass(frozen=True, slots=True)
class Line:
    name: str
    state: State
    text: str
    remedy: str
    figures: dict[str, Any]


@dataclass(slots=True)
class Scorecard:
    name: str
    target: str | None
    run: str | None  # the id of the run that most lines rest on
    lines: list[Line] = field(default_factory=list)

    def named(self, state: State) -> list[str]:
        return [line.name for line in self.lines if line.state is state]

    @property
    def exit_code(self) -> ExitCode:
        if self.named(State.FAILED):
            return ExitCode.BLOCK
        return ExitCode.CANNOT_TELL if self.named(State.MISSING) else ExitCode.PASS


_LINES: dict[str, Callable[[ScorecardInputs], Measurement]] = {
    "verdict": lines.verdict,
    "cases": lines.cases,
    "score": lines.score,
    "critical": lines.critical,
    "flakiness": lines.flakiness,
    "latency": lines.latency,
    "load": lines.load,
    "cost": lines.cost,
    "coverage": lines.coverage,
    "age": lines.age,
    "code": lines.code,
    "trend": lines.trend,
}
_ALWAYS_REQUIRED = ("verdict", "cases", "score", "critical", "age")


def assess(
    project: Project, target: str | None, runs: Sequence[StoredRun], due: dict[str, bool], now: float
) -> Scorecard:
    """`runs` are newest first. `due` holds the cases that are on today, and whether each is critical."""
    main = fullest(runs, due)
    if main is None:
        line = Line("cases", State.MISSING, "no completed run is stored", lines.rerun(target), {})
        return Scorecard(project.name, target, None, [line])
    settings = project.config.settings.scorecard
    limited = {"latency": settings.max_p95_ms, "cost": settings.max_cost, "coverage": settings.min_coverage}
    required = {*_ALWAYS_REQUIRED, *settings.require, *(name for name, limit in limited.items() if limit is not None)}
    inputs = ScorecardInputs(project, runs, main, due, now)
    card = Scorecard(project.name, target, main.run.id)
    for name, take in _LINES.items():
        reading = take(inputs)
        state = _state(reading, required=name in required)
        remedy = reading.remedy if state is State.FAILED or not reading.measured else ""
        card.lines.append(Line(name, state, reading.text, remedy, reading.figures))
    return card


def _state(reading: Measurement, *, required: bool) -> State:
    if reading.holds is False:
        return State.FAILED
    if not reading.measured:
        return State.MISSING if required else State.NOTED
    return State.MET if reading.holds else State.NOTED
