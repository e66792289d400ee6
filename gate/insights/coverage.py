"""Which tools, flows, flow steps and commands the cases exercised, and which never."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from gate.core.events import dig, items
from gate.core.trial import Outcome, Trial
from gate.insights.coverage_sources import FlowStep, Inventory
from gate.insights.coverage_steps import StepFinder
from gate.insights.past_runs import StoredRun, draft_trials
from gate.llm.tool_definitions import definitions

_Seen = defaultdict[str, set[str]]  # the cases that exercised each thing


@dataclass(frozen=True, slots=True)
class CoveredItem:
    name: str
    cases: int
    passing_cases: int
    place: str | None = None


@dataclass(slots=True)
class Area:
    """`share` is None where nothing is declared, or where the agent did not show what it did."""

    shown: bool
    share: float | None = None
    exercised: list[CoveredItem] = field(default_factory=list)
    never: list[CoveredItem] = field(default_factory=list)
    undeclared: list[CoveredItem] = field(default_factory=list)

    @property
    def declared(self) -> int:
        return len(self.exercised) + len(self.never)


def measure(runs: Sequence[StoredRun], declared: Inventory) -> dict[str, Area]:
    """The coverage of tools, flows, steps and commands. Tools are always listed, the others if any are known."""
    counter = _CoverageCounter(declared)
    for stored in runs:
        for trial in draft_trials(stored):
            counter.add(trial)
    tools = [*declared.tools, *(name for stored in runs for name in definitions(stored.run.tools))]
    steps = {name: step.place for (_, step), name in counter.step_names.items()}
    passing = {case.id for stored in runs for case in stored.run.cases if case.outcome is Outcome.PASSED}
    names: dict[str, dict[str, str | None]] = {
        "tools": dict.fromkeys(tools),
        "flows": dict.fromkeys(declared.flows),
        "steps": dict(steps),
        "commands": dict.fromkeys(declared.commands),
    }
    return {
        area: _area(names[area], seen, passing, shown=counter.shows_tools if area == "tools" else counter.shows_events)
        for area, seen in counter.seen.items()
        if area == "tools" or names[area] or seen
    }


def _area(places: dict[str, str | None], seen: _Seen, passing: set[str], *, shown: bool) -> Area:
    area = Area(shown)
    if not shown:
        return area
    for name in [*places, *sorted(seen.keys() - places.keys())]:
        cases = seen.get(name, set())
        item = CoveredItem(name, len(cases), len(cases & passing), places.get(name))
        (area.undeclared if name not in places else area.exercised if cases else area.never).append(item)
    area.share = len(area.exercised) / area.declared if area.declared else None
    return area


class _CoverageCounter:
    def __init__(self, declared: Inventory) -> None:
        self.seen: dict[str, _Seen] = {area: defaultdict(set) for area in ("tools", "flows", "steps", "commands")}
        self.shows_tools = self.shows_events = False
        self.step_names = {
            (flow, step): _step_name(flow, step) for flow, steps in declared.flows.items() for step in steps
        }
        self._finder = StepFinder(declared.flows)

    def add(self, trial: Trial) -> None:
        transcript = trial.transcript
        self.shows_tools |= transcript.shows_tools
        self.shows_events |= transcript.shows_events
        events = [
            *transcript.opening_events,
            *(event for reply in transcript.replies() for event in reply.events or ()),
        ]
        started = (event.get("flow_id") for event in events if event.get("event") == "flow_started")
        commands = (command for event in events for command in items(dig(event, "parse_data", "commands")))
        found: dict[str, Iterable[object]] = {
            "tools": (call.name for call in transcript.tool_calls()),
            "flows": (flow for flow in started if not str(flow).startswith("pattern_")),
            "steps": (self.step_names[visit] for visit in self._finder.visited(events)),
            "commands": (dig(command, "command") for command in commands),
        }
        for area, names in found.items():
            for name in names:
                if isinstance(name, str):
                    self.seen[area][name].add(trial.case_id)


def _step_name(flow: str, step: FlowStep) -> str:
    return f"{flow}, step {step.index + 1}: {step.kind} {', '.join(step.subjects)}"
