"""Opens the draft and the baseline agent, for a run or for a load test."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace

from gate.agents.base import Agent, AgentContext
from gate.agents.process import ChildProcess, environment
from gate.agents.registry import open_agent
from gate.changes.base_copy import link_installed, redirect_paths
from gate.config.agents import AgentSettings
from gate.core.codec import map_texts
from gate.core.errors import CannotTell, InputError
from gate.core.trial import Side
from gate.runner.baseline import Baseline
from gate.runner.project import Project


@dataclass(slots=True)
class Sides:
    draft: Agent
    baseline: Agent | None = None
    baseline_error: str | None = None  # why the baseline could not be opened
    baseline_expected: bool = True  # False for the change that first adds gate.yaml, which may add the agent too


@contextlib.asynccontextmanager
async def open_sides(project: Project, draft: AgentSettings, baseline: Baseline) -> AsyncIterator[Sides]:
    """Raises CannotTell if the draft does not start. A baseline that does not start is reported in the result."""
    async with contextlib.AsyncExitStack() as stack:
        context = project.agent_context(other_root=project.base_root if baseline.at_base else None)
        sides = Sides(await stack.enter_async_context(open_agent(draft, context)))
        if baseline.agent:
            sides.baseline_expected = not (baseline.at_base and project.base_config is None)
            try:
                settings, context = baseline.agent, project.agent_context(project.base_config)
                if baseline.at_base:
                    settings, context = await _prepare_copy(project, settings)
                context = replace(context, log=project.logs[Side.BASELINE])
                sides.baseline = await stack.enter_async_context(open_agent(settings, context))
            except (CannotTell, InputError) as error:
                sides.baseline_error = str(error)
        yield sides


async def _prepare_copy(project: Project, agent: AgentSettings) -> tuple[AgentSettings, AgentContext]:
    """Run `baseline.setup` in the copy of the base commit, and give the agent's settings for running there."""

    def redirect(text: str) -> str:
        return redirect_paths(text, project.root, project.base_root, project.changed)

    config = project.base_config or project.config
    agent = type(agent).model_validate(map_texts(agent.model_dump(exclude_unset=True), redirect))
    context = project.agent_context(config, at_base=True, other_root=project.root)
    folders = {str(project.root), str(project.config.folder)}  # such as the value of GITHUB_WORKSPACE
    env = {name: redirect(value) if value in folders else value for name, value in context.env.items()}
    context = replace(context, env=env)
    if setup := config.settings.baseline.setup:
        seconds = config.settings.baseline.setup_timeout
        child = await ChildProcess.start(
            redirect(setup), context.folder, environment(context, agent.env), context.log, interactive=False
        )
        try:
            if (code := await child.exit_code(seconds)) != 0:
                ending = f"took more than {seconds:g} s" if code is None else f"exited with {code}"
                raise CannotTell(f"`baseline.setup` {ending}{await child.log_tail()}")
        finally:
            await asyncio.shield(child.stop(grace=0))
    link_installed(project.root, project.base_root, project.context.folder)
    return agent, context
