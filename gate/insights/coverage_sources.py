"""What an agent can do, as its tool definitions, its Rasa flows and gate.yaml declare it."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gate.config.loader import Config
from gate.config.text_file import read_text
from gate.config.yaml_tree import is_null, parse_all, problem_at
from gate.core.errors import InputError
from gate.core.events import dig, items
from gate.runner.declared_tools import coverage_files, declared_tools, tools_in_file

RASA_COMMANDS = (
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

    index: int
    kind: str
    subjects: tuple[str, ...]  # the action, the flow or the slots
    fills: tuple[str, ...]  # the slots that get a value (emptied slots do not count: every flow's end empties some)
    id: str | None
    question: str | None  # the response that asks for a collected slot
    place: str


@dataclass(slots=True)
class Inventory:
    tools: list[str] = field(default_factory=list)
    flows: dict[str, list[FlowStep]] = field(default_factory=dict)
    commands: list[str] = field(default_factory=list)


def inventory(config: Config) -> Inventory:
    settings, agent = config.settings.coverage, config.draft.value.definition
    found = Inventory(list(settings.tools), {flow: [] for flow in settings.flows}, list(settings.commands))
    found.tools += declared_tools(config)
    if agent.tools_file:
        found.tools += tools_in_file(config.folder / agent.tools_file)

    by_habit = [agent.flows_folder] if agent.flows_folder and (config.folder / agent.flows_folder).is_dir() else []
    flows: dict[str, list[FlowStep]] = {}
    for path in coverage_files(config, "flow_files", settings.flow_files or by_habit, (".yaml", ".yml")):
        flows |= _flows(path)
    if settings.flow_files and not flows:
        remedy = "name the files that have a top-level `flows` key"
        raise InputError(config.problem(("coverage", "flow_files"), "these files hold no flow", remedy))
    found.flows |= flows
    if flows and not found.commands:
        found.commands = list(RASA_COMMANDS)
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
                steps = (_step(index, step, file) for index, step in enumerate(_depth_first(flow["steps"])))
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


def _step(index: int, step: Any, file: str) -> FlowStep | None:
    """The step, or None for one that only branches, since that leaves no event."""
    kind = next((kind for kind in _STEP_KINDS if kind in step), None)
    if kind is None:
        return None
    slots = {str(name): entry[name] for entry in items(step[kind]) if isinstance(entry, dict) for name in entry}
    subjects = tuple(slots) or (str(step[kind]),)
    fills = subjects if kind == "collect" else tuple(name for name, value in slots.items() if not is_null(value))
    question = str(step.get("utter") or f"utter_ask_{subjects[0]}") if kind == "collect" else None
    return FlowStep(
        index, kind, subjects, fills, str(step.get("id", "")) or None, question, f"{file}:{step.position[0]}"
    )
