"""An agent that is a Python function, run in worker processes under the user's own interpreter."""

import asyncio
import contextlib
import os
import shutil
import sys
from collections.abc import AsyncIterator

from gate.agents.base import Abilities, Agent, AgentContext
from gate.agents.process import BOOTSTRAP, ChildProcess, environment
from gate.agents.workers import Workers, receive
from gate.config.agents import PythonSettings
from gate.core.errors import FaultKind, TrialError, refuse
from gate.core.text import clip


def abilities(settings: PythonSettings) -> Abilities:
    return Abilities(mocks=True)


@contextlib.asynccontextmanager
async def connect(settings: PythonSettings, site: AgentContext) -> AsyncIterator[Agent]:
    command = [_interpreter(settings, site), str(BOOTSTRAP / "gate_worker.py"), settings.function, str(site.root)]
    env = environment(site, settings.env)

    async def spawn() -> ChildProcess:
        child = await ChildProcess.start(command, site.folder, env, talks=True)
        try:
            greeting = await receive(child)
            if "missing" in greeting:
                remedy = "write `function` as module:name, with the module found from the folder of gate.yaml"
                raise refuse(greeting["missing"], remedy, site.config_file, site.line_of("function"))
            if "error" in greeting:
                raise TrialError(FaultKind.CRASHED, f"importing the agent raised {clip(greeting['error'], 2000)}")
        except BaseException:
            await child.stop(grace=0)
            raise
        return child

    async with Workers(spawn) as workers:
        # A function that does not exist is a mistake in the config. Any other failure is left to the trials.
        with contextlib.suppress(TrialError, TimeoutError):
            async with asyncio.timeout(site.startup_timeout):
                await workers.warm_up()
        yield workers


def _interpreter(settings: PythonSettings, site: AgentContext) -> str:
    path = site.env.get("PATH")
    if settings.python:
        given = os.path.expanduser(settings.python)
        if found := shutil.which(site.folder / given if os.sep in given else given, path=path):
            return str(found)
        remedy = "give the path of a Python interpreter, or remove `python`"
        raise refuse(f'there is no interpreter "{given}"', remedy, site.config_file, site.line_of("python"))
    own = [folder / ".venv/bin/python" for folder in (site.folder, site.root)]
    # A .venv that `baseline.setup` made comes before an active one, which holds the draft's packages.
    made_here = [python for python in own if site.is_copy and not python.parent.parent.is_symlink()]
    active = "VIRTUAL_ENV" in site.env or "CONDA_PREFIX" in site.env
    candidates = [*(made_here if active else own), "python3", "python"]
    return next(filter(None, (shutil.which(str(name), path=path) for name in candidates)), sys.executable)
