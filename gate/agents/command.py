"""The `command` agent: a program that reads requests on its standard input and writes replies on its output."""

from typing import Literal

from gate.agents.base import Adapter, AgentContext
from gate.agents.process import ChildProcess, environment
from gate.agents.worker import Worker
from gate.agents.workers import WorkerPool
from gate.config.agents import Abilities, AgentSettings, Definition, Opening
from gate.config.validation import Command


class CommandSettings(AgentSettings):
    opening = Opening.STARTS_PROCESS

    type: Literal["command"]
    command: Command

    @property
    def own_abilities(self) -> Abilities:
        return Abilities(mocks=True)

    @property
    def definition(self) -> Definition:
        return Definition(command=self.command)


def connect(settings: CommandSettings, context: AgentContext) -> WorkerPool:
    env = environment(context, settings.env)

    async def spawn() -> Worker:
        return Worker(await ChildProcess.start(settings.command, context.folder, env, context.log, interactive=True))

    return WorkerPool(spawn, context.log)


ADAPTER = Adapter(CommandSettings, connect)
