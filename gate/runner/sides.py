"""Opens the draft and the baseline agent, for a run or for a load test."""

import contextlib
import functools
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace

from gate.agents.base import Agent, AgentContext
from gate.agents.registry import open_agent
from gate.config.agents import AgentSettings
from gate.core.errors import CannotTell, InputError
from gate.core.trial import Side
from gate.runner.baseline import Baseline
from gate.runner.copy_commands import Progress
from gate.runner.copy_setup import borrow_files, set_up_copy
from gate.runner.project import Project


@dataclass(slots=True)
class Sides:
    draft: Agent
    baseline: Agent | None = None
    baseline_error: str | None = None  # why the baseline could not be opened
    baseline_expected: bool = True  # False for the change that first adds gate.yaml, which may add the agent too


@contextlib.asynccontextmanager
async def open_sides(
    project: Project, draft: AgentSettings, baseline: Baseline, progress: Progress
) -> AsyncIterator[Sides]:
    """Raises CannotTell if the draft does not start. A baseline that does not start is reported in the result."""
    announce = functools.cache(progress)  # what both sides have to say is said once
    async with contextlib.AsyncExitStack() as stack:
        if baseline.at_base and baseline.agent:
            borrow_files(project)
        context = project.agent_context(other_root=project.base_root if baseline.at_base else None)
        sides = Sides(await stack.enter_async_context(open_agent(draft, replace(context, announce=announce))))
        if baseline.agent:
            try:
                settings, context = await _set_up_baseline(project, baseline, progress)
                sides.baseline_expected = not baseline.at_base or project.base_config is not None
                sides.baseline = await stack.enter_async_context(
                    open_agent(settings, replace(context, announce=announce))
                )
            except (CannotTell, InputError) as error:
                sides.baseline_error = str(error)
        yield sides


@contextlib.asynccontextmanager
async def open_main_alone(project: Project, baseline: Baseline, progress: Progress) -> AsyncIterator[Sides]:
    """Main's agent stands on both sides, and the draft is not started. Raises if main does not start."""
    if baseline.at_base:
        borrow_files(project)
    settings, context = await _set_up_baseline(project, baseline, progress)
    async with open_agent(settings, replace(context, announce=functools.cache(progress))) as agent:
        yield Sides(agent, agent)


async def _set_up_baseline(
    project: Project, baseline: Baseline, progress: Progress
) -> tuple[AgentSettings, AgentContext]:
    assert baseline.agent
    settings, context = baseline.agent, project.agent_context(project.base_config)
    if baseline.at_base:
        settings, context = await set_up_copy(project, settings, progress)
    return settings, replace(context, log=project.logs[Side.BASELINE])
