"""Opens the draft and the baseline agent, for a run or for a load test."""

import contextlib
import functools
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass, replace

from gate.agents.base import Agent, AgentContext
from gate.agents.function_workers import FunctionWorkers
from gate.agents.python import find_interpreter
from gate.agents.registry import open_agent
from gate.config.agents import AgentSettings
from gate.core.case import Case
from gate.core.errors import CannotTell, InputError
from gate.core.trial import Side
from gate.play.user_functions import require_functions
from gate.runner.baseline import Baseline
from gate.runner.copy_commands import Progress
from gate.runner.copy_setup import borrow_files, set_up_copy
from gate.runner.project import Project


@dataclass(slots=True)
class Sides:
    draft: Agent
    functions: dict[Side, FunctionWorkers]  # for `python` checks and hooks
    baseline: Agent | None = None
    baseline_error: str | None = None  # why the baseline could not be opened
    baseline_expected: bool = True  # False for the change that first adds gate.yaml, which may add the agent too


@contextlib.asynccontextmanager
async def open_sides(
    project: Project, draft: AgentSettings, baseline: Baseline, cases: Iterable[Case], progress: Progress
) -> AsyncIterator[Sides]:
    """Raises CannotTell if the draft does not start. A baseline that does not start is reported in the result."""
    announce = functools.cache(progress)  # what both sides have to say is said once
    async with contextlib.AsyncExitStack() as stack:
        if baseline.at_base and baseline.agent:
            borrow_files(project)
        context = project.agent_context(other_root=project.base_root if baseline.at_base else None)
        functions = await stack.enter_async_context(function_workers(project, draft, context))
        await require_functions(functions, cases)
        agent = await stack.enter_async_context(open_agent(draft, replace(context, announce=announce)))
        sides = Sides(agent, {Side.DRAFT: functions})
        if baseline.agent:
            try:
                settings, context = await _set_up_baseline(project, baseline, progress)
                sides.baseline_expected = not baseline.at_base or project.base_config is not None
                workers = function_workers(project, settings, context)
                sides.functions[Side.BASELINE] = await stack.enter_async_context(workers)
                sides.baseline = await stack.enter_async_context(
                    open_agent(settings, replace(context, announce=announce))
                )
            except (CannotTell, InputError) as error:
                sides.baseline_error = str(error)
        yield sides


@contextlib.asynccontextmanager
async def open_main_alone(
    project: Project, baseline: Baseline, cases: Iterable[Case], progress: Progress
) -> AsyncIterator[Sides]:
    """Main's agent stands on both sides, and the draft is not started. Raises if main does not start."""
    if baseline.at_base:
        borrow_files(project)
    settings, context = await _set_up_baseline(project, baseline, progress)
    async with function_workers(project, settings, context) as functions:
        await require_functions(functions, cases)
        async with open_agent(settings, replace(context, announce=functools.cache(progress))) as agent:
            yield Sides(agent, dict.fromkeys(Side, functions), agent)


def function_workers(project: Project, agent: AgentSettings, context: AgentContext) -> FunctionWorkers:
    """An agent that is not in Python has no interpreter, so both sides then use the working tree's."""
    definition = agent.definition
    found_from = context if definition.python_function else project.agent_context()
    interpreter = functools.partial(find_interpreter, definition.interpreter, found_from)
    return FunctionWorkers(context, interpreter, agent.env, project.root)


async def _set_up_baseline(
    project: Project, baseline: Baseline, progress: Progress
) -> tuple[AgentSettings, AgentContext]:
    assert baseline.agent
    settings, context = baseline.agent, project.agent_context(project.base_config)
    if baseline.at_base:
        settings, context = await set_up_copy(project, settings, progress)
        settings = project.pins.agent(settings, project.config)  # the copy's settings were made anew
    return settings, replace(context, log=project.logs[Side.BASELINE])
