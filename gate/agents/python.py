"""The `python` agent: a function that runs in worker processes under the user's own interpreter."""

import asyncio
import contextlib
import os
import shutil
import sys
from collections.abc import AsyncIterator
from typing import Annotated, Literal

from pydantic import AfterValidator

from gate.agents.base import Adapter, Agent, AgentContext
from gate.agents.process import BOOTSTRAP, ChildProcess, environment
from gate.agents.worker import Worker
from gate.agents.workers import WorkerPool
from gate.config.agents import Abilities, AgentSettings, Definition, Opening
from gate.config.validation import Text
from gate.core.errors import FaultKind, TrialError, refuse
from gate.core.text import clip


def _function(name: str) -> str:
    if not all(name.rpartition(":")[::2]) and "${" not in name:
        raise ValueError(f'"{name}" does not name a function; write it as module:name')
    return name


class PythonSettings(AgentSettings):
    opening = Opening.SILENT

    type: Literal["python"]
    function: Annotated[Text, AfterValidator(_function)]
    python: Text | None = None

    @property
    def own_abilities(self) -> Abilities:
        return Abilities(mocks=True)

    @property
    def definition(self) -> Definition:
        return Definition(python_function=self.function, interpreter=self.python)


@contextlib.asynccontextmanager
async def connect(settings: PythonSettings, context: AgentContext) -> AsyncIterator[Agent]:
    command = [
        find_interpreter(settings.python, context),
        str(BOOTSTRAP / "gate_worker.py"),
        settings.function,
        str(context.root),
    ]
    env = environment(context, settings.env)

    async def spawn() -> Worker:
        child = await ChildProcess.start(command, context.folder, env, context.log, interactive=True)
        worker = Worker(child, shares_output=False)
        try:
            greeting = await worker.receive()
            if "missing" in greeting:
                remedy = "write `function` as module:name, with the module found from the folder of gate.yaml"
                raise refuse(greeting["missing"], remedy, context.config_file, context.line_of("function"))
            if "error" in greeting:
                raise TrialError(FaultKind.CRASHED, f"importing the agent raised {clip(greeting['error'], 2000)}")
        except BaseException as error:
            await worker.stop(grace=0)
            if isinstance(error, TrialError):
                await worker.explain(error, context.log)
            raise
        return worker

    async with WorkerPool(spawn, context.log) as workers:
        # A function that does not exist is a mistake in the config. Any other failure is left to the trials.
        with contextlib.suppress(TrialError, TimeoutError):
            async with asyncio.timeout(context.startup_timeout):
                await workers.warm_up()
        yield workers


def find_interpreter(named: str | None, context: AgentContext) -> str:
    """The Python that the settings name, or else the active environment's, or else the project's .venv."""
    path = context.env.get("PATH")
    if named:
        given = os.path.expanduser(named)
        if found := shutil.which(context.folder / given if os.sep in given else given, path=path):
            return str(found)
        remedy = "give the path of a Python interpreter, or remove `python`"
        raise refuse(f'there is no interpreter "{given}"', remedy, context.config_file, context.line_of("python"))
    own = [folder / ".venv/bin/python" for folder in (context.folder, context.root)]
    active = "VIRTUAL_ENV" in context.env or "CONDA_PREFIX" in context.env
    candidates = [*([] if active else own), "python3", "python"]
    return next(filter(None, (shutil.which(str(name), path=path) for name in candidates)), sys.executable)


ADAPTER = Adapter(PythonSettings, connect)
