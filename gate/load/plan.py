"""Which cases a load test plays, how hard, and under which limits. Bad input is refused here."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from gate.config.agents import AgentSettings, Runtime
from gate.config.load import MAX_USERS, LoadSettings
from gate.core.case import Case, LoadShape
from gate.core.check import Check
from gate.core.errors import InputError, Problem, raise_any, refuse
from gate.core.load import Workload
from gate.core.request import RunRequest
from gate.core.text import count
from gate.load.overhead import allow_files
from gate.runner.baseline import Baseline, choose_baseline
from gate.runner.project import Project

_REQUESTS = 10
# At a fixed rate, the most conversations that may be open. An agent that is not served takes a process for each.
_OPEN_SERVED, _OPEN_PROCESSES = 1000, 32


@dataclass(frozen=True, slots=True)
class Stage:
    """One workload, played with these cases in turn."""

    name: str
    cases: list[Case]
    workload: Workload


@dataclass(slots=True, kw_only=True)
class LoadPlan:
    project: Project
    settings: LoadSettings
    false_block_rate: float
    accept: bool
    draft: AgentSettings
    baseline: Baseline  # has an agent only where a slowdown is to be measured
    stages: list[Stage]
    warnings: list[str] = field(default_factory=list)


def choose_cases(picked: list[Case], request: RunRequest) -> list[Case]:
    """The cases that the user named. If none were, the load cases, or all cases if there are no load cases."""
    return picked if request.words or request.tags else [case for case in picked if case.load] or picked


def plan_load(project: Project, request: RunRequest, cases: Sequence[Case], flags: dict[str, Any]) -> LoadPlan:
    """`flags` are keys of the `load` block that the command line gave."""
    config = project.config
    rules_config = config if request.accept else project.base_config or config
    settings = rules_config.settings.load.model_copy(update=flags)
    draft = config.agent(request.target).require()
    if draft.is_sandbox:
        cause = "a load test drives the real agent, and a prompt agent is a sandbox"
        raise InputError(config.problem(("agent",), cause, "list the real one under `targets`, and use --target"))
    warnings: list[str] = []
    scripted = [_for_load(case, draft, project) for case in _scripted(cases, project, warnings)]
    mocked = config.settings.mocks or config.settings.mock_all or any(case.mocks or case.mock_all for case in cases)
    if mocked:
        warnings.append("a load test applies no mocks: the agent calls its real tools")
    baseline = _baseline(project, request, draft, settings, asked="max_slowdown" in flags)
    if settings.max_slowdown is not None and baseline.agent is None:
        warnings.append(f"`load.max_slowdown` was not tested, as {baseline.note}")
    stages = _stages(scripted, settings, flags, draft, config.settings.limits.concurrency)
    allow_files(max(stage.workload.users for stage in stages) * (2 if baseline.agent else 1))
    return LoadPlan(
        project=project,
        settings=settings,
        false_block_rate=rules_config.settings.policy.false_block_rate,
        accept=request.accept,
        # An agent that is offered mocks asks gate before each tool call, which would add to its times.
        draft=draft.without_mocks(),
        baseline=replace(baseline, agent=baseline.agent.without_mocks()) if baseline.agent else baseline,
        stages=stages,
        warnings=warnings,
    )


def _scripted(cases: Sequence[Case], project: Project, warnings: list[str]) -> list[Case]:
    scripted = [case for case in cases if case.turns]
    problems = [
        Problem(
            f'the case "{case.name}" has no `turns`, and a load test has no simulated user',
            "write the user's messages under `turns`",
            os.path.relpath(project.config.folder / case.file),
            case.line,
        )
        for case in cases
        if not case.turns and (case.load or not scripted)
    ]
    raise_any(problems)
    if left_out := len(cases) - len(scripted):
        warnings.append(f"{count(left_out, 'case was', 'cases were')} left out: a load test has no simulated user")
    return scripted


def _for_load(case: Case, agent: AgentSettings, project: Project) -> Case:
    """The case without its mocks, its `python` checks and whatever needs a model. One with mocks loses all checks."""
    settings = project.config.settings
    setup = {part: value for part, value in case.setup.items() if part in agent.abilities.setup}
    as_written = not (case.mocks or case.mock_all or settings.mocks or settings.mock_all) and setup == case.setup

    def kept(checks: tuple[Check, ...]) -> tuple[Check, ...]:
        return tuple(check for check in checks if as_written and not check.needs_judge and not check.calls)

    return replace(
        case,
        turns=tuple(replace(turn, checks=kept(turn.checks)) for turn in case.turns),
        checks=kept(case.checks) if case.script is None else (),
        script=None,
        rubric=None,
        mocks=(),
        mock_all=False,
        setup=setup,
    )


def _baseline(
    project: Project, request: RunRequest, draft: AgentSettings, settings: LoadSettings, *, asked: bool
) -> Baseline:
    """The baseline to put under load. It may be production, so there is one only if `max_slowdown` is set."""
    if settings.max_slowdown is None:
        return Baseline()
    config = project.base_config or project.config
    if config.settings.baseline.file and not config.baseline_agent:
        baseline = Baseline(note="a recorded baseline holds no times; set `baseline.agent`")
    else:
        baseline = choose_baseline(
            project, draft, request.target, [], {}, config, config.settings.policy.case_threshold
        )
    if baseline.agent and baseline.agent.is_sandbox:
        baseline = Baseline(note="the baseline is a prompt agent, which is a sandbox; set `baseline.agent`")
    if asked and baseline.agent is None:
        raise refuse("--max-slowdown needs a baseline", baseline.note)
    return baseline


def _stages(
    cases: list[Case], settings: LoadSettings, flags: dict[str, Any], agent: AgentSettings, concurrency: int
) -> list[Stage]:
    """Each load case is a stage of its own, unless the command line sets one load for all cases."""
    alone = [] if flags.keys() & {"users", "rate"} else [case for case in cases if case.load]
    mixed = [case for case in cases if not (alone and case.load)]
    stages = []
    for group in [*([case] for case in alone), *([mixed] if mixed else [])]:
        name = group[0].name if len(group) == 1 else count(len(group), "case")
        shapes = [case.load for case in group if case.load]
        if (settings.users or settings.requests) and set(shapes) == {LoadShape()} and not settings.rate:
            shapes = [LoadShape(settings.users or 1, settings.requests or 1)]  # marked as a load case, with no numbers
        workload = _workload(shapes, settings, flags, agent, concurrency)
        if workload.users > MAX_USERS:
            cause = f'the case "{name}" asks for {workload.users:,} users, past the limit of {MAX_USERS:,}'
            raise refuse(cause, "ask for fewer", group[0].file, group[0].line)
        if workload.duration and workload.ramp_up > workload.duration:
            cause = f"the ramp-up ({workload.ramp_up:g} s) is longer than the duration ({workload.duration:g} s)"
            raise refuse(cause, "shorten it: the duration includes the ramp-up")
        stages.append(Stage(name, group, workload))
    return stages


def _workload(
    shapes: list[LoadShape], settings: LoadSettings, flags: dict[str, Any], agent: AgentSettings, concurrency: int
) -> Workload:
    rate, duration = settings.rate, settings.duration
    if rate:
        users = settings.users or (_OPEN_SERVED if agent.runtime is Runtime.SERVER else _OPEN_PROCESSES)
        own = sum(shape.users * shape.requests for shape in shapes)
        default = max(_REQUESTS, round(rate * _REQUESTS))
    else:
        users = flags.get("users") or max((shape.users for shape in shapes), default=settings.users or concurrency)
        own = max((shape.requests for shape in shapes), default=0)
        default = _REQUESTS
    if flags.keys() & {"requests", "duration"}:
        requests, duration = flags.get("requests"), flags.get("duration")
    else:
        requests = settings.requests if duration else own or settings.requests or default
    return Workload(users=users, requests=requests, duration=duration, ramp_up=settings.ramp_up, rate=rate)
