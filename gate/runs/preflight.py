"""Refuses, before anything is played, a case that needs what the run lacks."""

import os
from collections.abc import Iterator, Sequence

from gate.agents.base import Abilities
from gate.agents.registry import abilities
from gate.config.agents import AgentSettings
from gate.config.loader import Config
from gate.core.case import Case
from gate.core.errors import Problem
from gate.scoring.scorer import needs

_THINGS = {"tools": "tool calls", "intent": "intents", "events": "events"}


def problems(cases: Sequence[Case], agent: AgentSettings, config: Config, yardstick: Config) -> list[Problem]:
    able = abilities(agent)
    found = [
        Problem(
            f'the case "{case.name}" {cause}', remedy, os.path.relpath(config.folder / case.file), line or case.line
        )
        for case in cases
        for cause, remedy, line in _lacking(case, agent, able, yardstick)
    ]
    if yardstick.judge and any(case.needs_judge for case in cases):
        found += yardstick.judge.unset
    if yardstick.simulator and any(case.script is not None for case in cases):
        found += yardstick.simulator.unset
    return found


def _lacking(case: Case, agent: AgentSettings, able: Abilities, yardstick: Config) -> Iterator[tuple[str, str, int]]:
    if case.needs_judge and yardstick.judge is None:
        yield "needs a judge", "add `judge: {model: ...}` to gate.yaml", 0
    elif case.script is not None and yardstick.simulator is None:
        yield "needs a model to play its script", "add `judge` or `simulator` to gate.yaml", 0
    if (case.mocks or case.mock_all) and not able.mocks:
        yield f"has mocks, which this {agent.type} agent cannot apply", "remove them, or see docs/mocks.md", 0
    for part in case.setup.keys() - able.setup:
        yield f"has {part}, which this {agent.type} agent cannot apply", "remove them, or use a rasa agent", 0
    for _, check in case.all_checks():
        if (needed := needs(check)) and needed not in able.shows:
            remedy = "give its JSONPath under `response`" if agent.type == "http" else "use an agent that does"
            yield (
                f"checks {check.kind}, but this {agent.type} agent does not show {_THINGS[needed]}",
                remedy,
                check.line,
            )
            return
