"""Runs the commands that prepare the copy of the base commit, in an environment that leads to the copy alone."""

import asyncio
import os
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from gate.agents.base import AgentContext
from gate.agents.process import ChildProcess, environment
from gate.changes.base_copy import redirect_paths
from gate.config.agents import AgentSettings
from gate.core.codec import map_texts
from gate.core.errors import CannotTell
from gate.core.trial import Side
from gate.runner.project import Project

Progress = Callable[[str], None]

_SECONDS_BETWEEN_LINES = 15
# Each of these would lead an installer out of the copy, to a place that the user chose for the draft.
_DROPPED = (
    *("PIP_TARGET", "PIP_PREFIX", "PIP_ROOT", "PIP_USER", "PIP_PYTHON", "UV_SYSTEM_PYTHON", "UV_PYTHON"),
    "CONDA_DEFAULT_ENV",  # while this is "base", Poetry passes over the active environment
)
_ADDED = {
    "PIP_REQUIRE_VIRTUALENV": "1",
    "UV_VENV_CLEAR": "1",  # `uv venv` in a setup would refuse to replace the environment that gate made
    "SETUPTOOLS_SCM_PRETEND_VERSION": "0.0.0",  # the copy has no .git from which to take a version
}


class CopyCommands:
    def __init__(self, project: Project, agent: AgentSettings, progress: Progress) -> None:
        self.project = project
        self.config = project.base_config or project.config
        self.progress = progress
        self.scratch = project.base_root.parent / ".gate-scratch"
        self.moved: dict[str, str] = {}  # paths outside the working tree, and what stands for them
        self.variables: dict[str, str] = {}  # these win over the job's own, and over the agent's `env`
        self.first_on_path: list[Path] = []
        self._agent = agent
        self.scratch.mkdir(exist_ok=True)

    def redirect(self, text: str, *, also_new: bool = True) -> str:
        for old, new in self.moved.items():
            text = new.join(re.split(rf"(?<![\w./-]){re.escape(old)}(?![\w.-])", text))
        return redirect_paths(text, self.project.root, self.project.base_root, self.project.changed, also_new=also_new)

    def agent(self) -> tuple[AgentSettings, AgentContext]:
        """The baseline's settings and context, with all that has been prepared so far."""
        given = map_texts(self._agent.model_dump(exclude_unset=True), self.redirect)
        context = self.project.agent_context(self.config, at_base=True, other_root=self.project.root)
        own = {name: value for name, value in given.get("env", {}).items() if name not in _DROPPED}
        env = {name: self.redirect(value, also_new=False) for name, value in context.env.items()}
        env = _ADDED | {name: value for name, value in env.items() if name not in _DROPPED}
        for variables in (env, own):
            if os.path.isabs(variables.get("UV_PROJECT_ENVIRONMENT", "")):
                variables["UV_PROJECT_ENVIRONMENT"] = self.variables.get("VIRTUAL_ENV", ".venv")
            variables |= self.variables
            if "PATH" in variables:
                variables["PATH"] = os.pathsep.join([*map(str, self.first_on_path), variables["PATH"]])
        return type(self._agent).model_validate(given | {"env": own}), replace(context, env=env)

    async def run(self, command: str | Sequence[str], folder: str, what: str) -> None:
        """Run a command in a folder of the copy. Raises CannotTell if it fails, calling it `what`."""
        agent, context = self.agent()
        context = replace(context, folder=context.root / folder)
        await self._wait_for(command, context, environment(context, agent.env), what)

    async def ask_draft(self, command: Sequence[str], what: str) -> None:
        """Run a command that only reads, where the draft runs. Which Python a name leads to depends on the folder."""
        context = self.project.agent_context()
        await self._wait_for(command, context, environment(context, self._agent.env), what)

    async def _wait_for(
        self, command: str | Sequence[str], context: AgentContext, env: dict[str, str], what: str
    ) -> None:
        seconds, started = self.config.settings.baseline.setup_timeout, time.monotonic()
        try:
            child = await ChildProcess.start(
                command, context.folder, env, self.project.logs[Side.BASELINE], interactive=False
            )
        except OSError as error:
            raise CannotTell(f"{what} could not be started ({error.strerror}: {error.filename})") from error
        try:
            while (left := started + seconds - time.monotonic()) > 0:
                if (code := await child.exit_code(min(left, _SECONDS_BETWEEN_LINES))) == 0:
                    return
                if code is not None:
                    raise CannotTell(f"{what} exited with {code}{await child.log_tail()}")
                self.progress(f"  {what} has run for {time.monotonic() - started:.0f} s")
            raise CannotTell(f"{what} took more than {seconds:g} s (`baseline.setup_timeout`){await child.log_tail()}")
        finally:
            await asyncio.shield(child.stop(grace=0))
