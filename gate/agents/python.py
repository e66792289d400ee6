"""The `python` agent: a function or a framework's agent, run in worker processes under the user's interpreter."""

import asyncio
import contextlib
import os
import shutil
import sys
from collections.abc import AsyncIterator
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from gate.agents.base import Adapter, Agent, AgentContext
from gate.agents.object_worker import NEEDS_PROXY, ObjectWorker
from gate.agents.process import BOOTSTRAP, ChildProcess, environment
from gate.agents.worker import Worker, raised_error
from gate.agents.workers import WorkerPool
from gate.config.agents import Abilities, AgentSettings, Definition, Opening
from gate.config.proxy import ProxySettings
from gate.config.validation import Count, FunctionName, Text, names_in_module
from gate.core.errors import TrialError, refuse


def _object(name: str) -> str:
    if not names_in_module(name):
        raise ValueError(f'"{name}" does not name an object; write it as module:name')
    return name


class PythonSettings(AgentSettings):
    opening = Opening.SILENT

    type: Literal["python"]
    function: FunctionName | None = None
    object: Annotated[Text, AfterValidator(_object)] | None = Field(
        None, description="In place of `function`: an agent of the OpenAI Agents SDK, LangGraph or pydantic-ai."
    )
    context: FunctionName | None = Field(
        None, description="A function that builds the context or deps of `object` from the first request."
    )
    max_model_calls: Count | None = Field(None, description="How often `object` may call its model in one turn.")
    python: Text | None = None

    @model_validator(mode="after")
    def _names_one_agent(self) -> Self:
        if self.function and self.object:
            raise ValueError("`function` and `object` name two agents; keep one of them")
        if not (self.function or self.object):
            raise ValueError('"function" is missing; add it as module:name, or name a framework\'s agent in `object`')
        if self.function and (self.context or self.max_model_calls):
            key = "context" if self.context else "max_model_calls"
            raise ValueError(f"`{key}` applies only to an `object`; remove it")
        return self

    @property
    def model_proxy(self) -> ProxySettings | None:
        return ProxySettings() if self.object and self.proxy is None else super().model_proxy

    @property
    def own_abilities(self) -> Abilities:
        if self.object:
            return Abilities(shows=frozenset({"tools"}), refuses_shared_mocks=True, remedies={"mocks": NEEDS_PROXY})
        return Abilities(mocks=True)

    @property
    def definition(self) -> Definition:
        return Definition(python_function=self.function or self.object, interpreter=self.python)


@contextlib.asynccontextmanager
async def connect(settings: PythonSettings, context: AgentContext) -> AsyncIterator[Agent]:
    names = {"function": settings.function, "object": settings.object, "context": settings.context}
    command = [
        find_interpreter(settings.python, context),
        str(BOOTSTRAP / "gate_worker.py"),
        str(context.root),
        *(f"{key}={name}" for key, name in names.items() if name),
    ]
    env = environment(context, settings.env)

    async def spawn() -> Worker:
        child = await ChildProcess.start(command, context.folder, env, context.log, interactive=True)
        worker = (
            ObjectWorker(child, settings.max_model_calls) if settings.object else Worker(child, shares_output=False)
        )
        try:
            greeting = await worker.receive()
            if "bad_setting" in greeting:
                key, cause, *own = greeting["bad_setting"]
                usual = f"write `{key}` as module:name, with the module found from the folder of gate.yaml"
                raise refuse(cause, own[0] if own else usual, context.config_file, context.line_of(key))
            if "error" in greeting:
                raise raised_error(greeting, "importing the agent")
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
