"""An agent that is a program: the plain protocol on its standard input and output."""

import contextlib
from collections.abc import AsyncIterator

from gate.agents.base import Abilities, Agent, AgentContext
from gate.agents.process import ChildProcess, environment
from gate.agents.workers import Workers
from gate.config.agents import CommandSettings


def abilities(settings: CommandSettings) -> Abilities:
    return Abilities(mocks=True)


@contextlib.asynccontextmanager
async def connect(settings: CommandSettings, site: AgentContext) -> AsyncIterator[Agent]:
    env = environment(site, settings.env)
    async with Workers(lambda: ChildProcess.start(settings.command, site.folder, env, talks=True)) as workers:
        yield workers
