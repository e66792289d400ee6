"""Which tools, flows, flow steps and commands the cases exercised, and which never."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gate.config.loader import Config
from gate.config.text_file import read_text
from gate.config.yaml_tree import is_null, parse_all, problem_at
from gate.core.errors import InputError
from gate.core.json_data import Event, dig, items
from gate.core.transcript import Transcript
from gate.core.trial import Outcome
from gate.insights.past_runs import StoredRun, draft_trials
from gate.runner.declared_tools import coverage_files, declared_tools, tools_in_file
from gate.transcripts.tool_calls import definitions

_Seen = defaultdict[str, set[str]]  # the cases that exercised each thing
_Sign = tuple[str, str, str]  # a flow, a kind of sign and its value
_OPENS = ("flow_started", "flow_resumed")
_CLOSES = ("flow_completed", "flow_cancelled", "flow_interrupted")
_RASA_COMMANDS = (
    "start flow",
    "set slot",
    "cancel flow",
    "clarify",
    "skip question",
    "knowledge",
    "chitchat",
    "human handoff",
)
_STEP_KINDS = ("collect", "action", "call", "link", "set_slots")


@dataclass(frozen=True, slots=True)
class FlowStep:
    """`index` counts a flow's steps depth first, as Rasa does to name those without an `id`."""

    flow: str
    index: int
    kind: str
    subjects: tuple[str, ...]  # the action, the flow or the slots
    fills: tuple[str, ...]  # the slots that get a value (emptied slots do not count: every flow's end empties some)
    id: str | None
    question: str | None  # the response that asks for a collected slot
    place: str

    @property
    def name(self) -> str:
        return f"{self.flow}, step {self.index + 1}: {self.kind} {', '.join(self.subjects)}"


@dataclass(slots=True)
class Inventory:
    tools: list[str] = field(default_factory=list)
    flows: dict[str, list[FlowStep]] = field(default_factory=dict)
    commands: list[str] = field(default_factory=list)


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


def inventory(config: Config) -> Inventory:
    """What an agent can do, as its tool definitions, its Rasa flows and gate.yaml declare it."""
    settings, agent = config.settings.coverage, config.draft.value.definition
    found = Inventory(list(settings.tools), {flow: [] for flow in settings.flows}, list(settings.commands))
    found.tools += declared_tools(config)
    if agent.tools_file:
        found.tools += tools_in_file(config.folder / agent.tools_file)

    usual = [agent.flows_folder] if agent.flows_folder and (config.folder / agent.flows_folder).is_dir() else []
    flows: dict[str, list[FlowStep]] = {}
    for path in coverage_files(config, "flow_files", settings.flow_files or usual, (".yaml", ".yml")):
        flows |= _flows(path)
    if settings.flow_files and not flows:
        remedy = "name the files that have a top-level `flows` key"
        raise InputError(config.problem(("coverage", "flow_files"), "these files hold no flow", remedy))
    found.flows |= flows
    if flows and not found.commands:
        found.commands = list(_RASA_COMMANDS)
    return found


def _flows(path: Path) -> dict[str, list[FlowStep]]:
    """The flows in a Rasa data file, without the `pattern_` flows that Rasa itself provides."""
    file = os.path.relpath(path)
    text = read_text(path, file)
    found = {}
    for document in parse_all(text, file) if "flows" in text else ():
        flows = dig(document, "flows")
        if is_null(flows):
            continue
        if not isinstance(flows, dict):
            raise InputError(problem_at(file, document, ["flows"], '"flows" is no mapping', "key each flow by its id"))
        for name, flow in flows.items():
            if not isinstance(dig(flow, "steps"), list):
                cause = f'the flow "{name}" has no list of steps'
                raise InputError(problem_at(file, flows, [name], cause, "indent `steps` under it"))
            if not name.startswith("pattern_"):
                steps = (_step(str(name), index, step, file) for index, step in enumerate(_depth_first(flow["steps"])))
                found[str(name)] = [step for step in steps if step]
    return found


def _depth_first(steps: Any) -> Iterator[Any]:
    for step in items(steps):
        if not isinstance(step, dict):
            continue
        if "then" in step or "else" in step:
            yield from _depth_first(step.get("then", step.get("else")))
        else:
            yield step
            yield from _depth_first(step.get("next"))


def _step(flow: str, index: int, step: Any, file: str) -> FlowStep | None:
    """The step, or None for one that only branches, since that leaves no event."""
    kind = next((kind for kind in _STEP_KINDS if kind in step), None)
    if kind is None:
        return None
    slots = {str(name): entry[name] for entry in items(step[kind]) if isinstance(entry, dict) for name in entry}
    subjects = tuple(slots) or (str(step[kind]),)
    fills = subjects if kind == "collect" else tuple(name for name, value in slots.items() if not is_null(value))
    question = str(step.get("utter") or f"utter_ask_{subjects[0]}") if kind == "collect" else None
    place = f"{file}:{step.position[0]}"
    return FlowStep(flow, index, kind, subjects, fills, str(step.get("id", "")) or None, question, place)


def measure(runs: Sequence[StoredRun], declared: Inventory) -> dict[str, Area]:
    """The coverage of tools, flows, steps and commands. Tools are always listed, the others if any are known."""
    steps = [step for its_steps in declared.flows.values() for step in its_steps]
    tools = [*declared.tools, *(name for stored in runs for name in definitions(stored.run.tools))]
    places: dict[str, dict[str, str | None]] = {
        "tools": dict.fromkeys(tools),
        "flows": dict.fromkeys(declared.flows),
        "steps": {step.name: step.place for step in steps},
        "commands": dict.fromkeys(declared.commands),
    }
    seen: dict[str, _Seen] = {area: defaultdict(set) for area in places}
    step_by_sign = _steps_by_sign(steps)
    shows_tools = shows_events = False
    for trial in (trial for stored in runs for trial in draft_trials(stored)):
        shows_tools |= trial.transcript.shows_tools
        shows_events |= trial.transcript.shows_events
        for area, name in _exercised(trial.transcript, step_by_sign):
            if isinstance(name, str):
                seen[area][name].add(trial.case_id)
    passing = {case.id for stored in runs for case in stored.run.cases if case.outcome is Outcome.PASSED}
    return {
        area: _area(places[area], seen[area], passing, shown=shows_tools if area == "tools" else shows_events)
        for area in places
        if area == "tools" or places[area] or seen[area]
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


def _exercised(transcript: Transcript, step_by_sign: dict[_Sign, FlowStep]) -> Iterator[tuple[str, object]]:
    """The area and the name of each thing that a conversation exercised."""
    events = [*transcript.opening_events, *(event for reply in transcript.replies() for event in reply.events or ())]
    yield from (("tools", call.name) for call in transcript.tool_calls())
    yield from (("steps", step_by_sign[sign].name) for sign in _shown(events) if sign in step_by_sign)
    for event in events:
        if event.get("event") == "flow_started" and not str(event.get("flow_id")).startswith("pattern_"):
            yield "flows", event.get("flow_id")
        for command in items(dig(event, "parse_data", "commands")):
            yield "commands", dig(command, "command")


def _steps_by_sign(steps: Iterable[FlowStep]) -> dict[_Sign, FlowStep]:
    """A step was visited if an event has its id, or shows something that no other step of the open flow does."""
    found: defaultdict[_Sign, set[FlowStep]] = defaultdict(set)
    for step in steps:
        for kind, value in _signs(step):
            found[step.flow, kind, value].add(step)
    return {sign: its_steps.pop() for sign, its_steps in found.items() if len(its_steps) == 1}


def _signs(step: FlowStep) -> Iterator[tuple[str, str]]:
    subject = step.subjects[0]
    ending = {"action": subject, "set_slots": "set_slots"}.get(step.kind, f"{step.kind}_{subject}")
    for step_id in [step.id] if step.id else [f"{step.index}_{ending}", f"{step.flow}_{step.index}_{ending}"]:
        yield "id", step_id
    if step.question:
        yield "action", step.question
        yield "action", f"action_ask_{subject}"
    yield from (("slot", slot) for slot in step.fills)
    yield step.kind, subject


def _shown(events: Iterable[Event]) -> Iterator[_Sign]:
    open_flows: list[str] = []
    just_completed = ""
    for event in events:
        kind, flow = event.get("event"), str(event.get("flow_id"))
        current = open_flows[-1] if open_flows else ""
        yield flow, "id", str(event.get("step_id"))
        yield str(dig(event, "metadata", "active_flow")), "id", str(dig(event, "metadata", "step_id"))
        if kind == "action":
            yield current, "action", str(event.get("name"))
        elif kind == "bot":
            yield current, "action", str(dig(event, "metadata", "utter_action"))
        elif kind == "slot" and event.get("value") is not None:
            yield current, "slot", str(event.get("name"))
        elif kind == "user":
            just_completed = ""
        elif flow.startswith("pattern_"):
            continue
        elif kind in _OPENS:
            yield from ((current, "call", flow), (current, "link", flow), (just_completed, "link", flow))
            open_flows = [*(name for name in open_flows if name != flow), flow]
        elif kind in _CLOSES:
            open_flows = [name for name in open_flows if name != flow]
            just_completed = flow if kind == "flow_completed" else ""
