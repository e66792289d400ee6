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


class LineState(StrEnum):
    MET = "met"
    FAILED = "failed"
    MISSING = "missing"  # required, and not measured
    NOTED = "noted"  # has no limit, or is not measured and not required


@dataclass(frozen=True, slots=True)
class ScorecardLine:
    name: str
    state: LineState
    text: str
    remedy: str
    figures: dict[str, Any]


@dataclass(slots=True)
class Scorecard:
    name: str
    target: str | None
    run: str | None  # the id of the main run, from which most lines are taken
    lines: list[ScorecardLine] = field(default_factory=list)

    def named(self, state: LineState) -> list[str]:
        return [line.name for line in self.lines if line.state is state]

    @property
    def exit_code(self) -> ExitCode:
        if self.named(LineState.FAILED):
            return ExitCode.BLOCK
        return ExitCode.CANNOT_TELL if self.named(LineState.MISSING) else ExitCode.PASS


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
    project: Project, target: str | None, runs: Sequence[StoredRun], current_cases: dict[str, bool], now: float
) -> Scorecard:
    """`runs` are newest first. `current_cases` says of each enabled case whether it is critical."""
    main = fullest(runs, current_cases)
    if main is None:
        line = ScorecardLine("cases", LineState.MISSING, "no completed run is stored", lines.rerun(target), {})
        return Scorecard(project.name, target, None, [line])
    settings = project.config.settings.scorecard
    limited = {"latency": settings.max_p95_ms, "cost": settings.max_cost, "coverage": settings.min_coverage}
    required = {*_ALWAYS_REQUIRED, *settings.require, *(name for name, limit in limited.items() if limit is not None)}
    inputs = ScorecardInputs(project, runs, main, current_cases, now)
    card = Scorecard(project.name, target, main.run.id)
    for name, take in _LINES.items():
        measurement = take(inputs)
        state = _state(measurement, required=name in required)
        remedy = measurement.remedy if state is LineState.FAILED or not measurement.measured else ""
        card.lines.append(ScorecardLine(name, state, measurement.text, remedy, measurement.figures))
    return card


def _state(measurement: Measurement, *, required: bool) -> LineState:
    if measurement.holds is False:
        return LineState.FAILED
    if not measurement.measured:
        return LineState.MISSING if required else LineState.NOTED
    return LineState.MET if measurement.holds else LineState.NOTED
