"""Gives the copy of the base commit Python environments of its own, so that nothing there can write into the user's."""

import contextlib
import json
import os
import re
import shutil
import sys
from pathlib import Path

from gate.agents.process import environment
from gate.agents.python import find_interpreter
from gate.changes.agent_files import project_of, with_parents
from gate.changes.packages import venv_script
from gate.changes.packages.rebuild import Rebuild, Step, Tree
from gate.config.agents import AgentSettings
from gate.core.errors import CannotTell
from gate.core.text import some_of
from gate.runner.copy_commands import CopyCommands

_NODE = re.compile(r"\b(node|npm|npx|pnpm|yarn|bun|deno|tsx)\b")
_PYTHON = re.compile(r"\b(python[\d.]*|uvx?|pip|poetry|uvicorn|gunicorn|flask|fastapi|rasa)\b|\.py\b")
_OWN_ENVIRONMENT = re.compile(r"\b(poetry|pdm|pipenv|hatch) run\b")  # these tools keep one outside the project
_INSTALLS = re.compile(r"\b(uv run|sync|install)\b")  # a command that brings its own packages up to date
_NAMED_VENV = re.compile(r"(?<![\w.$}])(/[^\s'\"=]+)/bin/")


class CopyPython:
    """Where the packages are the same, each environment reads the draft's. Where they differ, one is built anew."""

    def __init__(self, commands: CopyCommands, agent: AgentSettings) -> None:
        self._commands = commands
        self._project = project = commands.project
        self._definition = definition = agent.definition
        self._setup = commands.config.settings.baseline.setup
        self._shell_text = f"{definition.command or ''} {self._setup or ''}".strip()
        context = project.agent_context()
        self._env = environment(context, agent.env)
        self._path = self._env.get("PATH")
        folders = sorted(
            project.agent_files.folders, key=lambda folder: (folder != project.context.folder, -len(folder))
        )
        inside = [cfg.parent for folder in folders for cfg in sorted((project.root / folder).glob("*/pyvenv.cfg"))]
        named = [Path(path) for path in _NAMED_VENV.findall(self._shell_text)]
        self._venvs = [venv for venv in dict.fromkeys([*inside, *named]) if _is_venv(venv)]
        self._python: list[str] = []  # the draft's interpreter, as a command
        if definition.python_function:
            self._python = [find_interpreter(definition.interpreter, context)]
        elif tool := _OWN_ENVIRONMENT.search(definition.command or ""):
            self._python = [tool[1], "run", "python"]
        elif self._setup or _PYTHON.search(self._shell_text) or not _NODE.search(self._shell_text):
            self._python = [python] if (python := shutil.which("python3", path=self._path)) else []
        self.built: Path | None = None

    async def rebuild_needed(self, base: Tree, draft: Tree) -> Rebuild | None:
        from gate.changes.packages.python import Installed, agents_projects, changes_not_installed, python_rebuild

        # Asking the interpreter takes time, and only an installed package can hide a change to other files.
        could_differ = any(project_of(path) or path.endswith((".txt", ".whl")) for path in draft.changed)
        folders = {folder for path in draft.changed for folder in with_parents(path)[:-1]}
        if not (could_differ or any(base.is_python_package(folder) for folder in folders)):
            return None
        if not (self._python or self._venvs):
            return None
        file = self._commands.scratch / "installed.json"
        await self._script(self._agents_python(), "describe", file)
        installed = Installed(**json.loads(file.read_bytes()))
        projects = agents_projects(base, draft, self._project.agent_files, installed)
        stale = changes_not_installed(projects, installed)
        if stale and not _INSTALLS.search(self._definition.command or ""):
            self._project.notes.append(
                f"the change asks for {some_of(stale)}, but the draft ran with main's version, so that was not tested;"
                " install the change's dependencies, and run again"
            )
        use_uv = installed.made_by_uv and bool(shutil.which("uv", path=self._path))
        return python_rebuild(projects, draft, use_uv=use_uv)

    async def share_packages(self) -> None:
        for venv in self._venvs:
            with contextlib.suppress(CannotTell):  # it was made on another system, so the draft cannot use it either
                await self._make(
                    [str(venv / "bin/python")], "overlay", self._place_of(venv), with_pip=bool(self._setup)
                )
        own = next((venv for venv in self._venvs if Path(*self._python[:1]).parent.parent == venv), None)
        if own:
            self._activate(self._place_of(own))
        elif self._python and self._shell_text:
            venv = self._commands.scratch / "venv"
            await self._make(self._python, "overlay", venv, with_pip=bool(self._setup))
            self._stand_for_interpreter(venv)

    async def start_afresh(self, rebuild: Rebuild) -> None:
        """Make one empty environment, and let it stand for all of the draft's."""
        usual = self._project.config.folder / ".venv"
        self.built = venv = self._place_of(self._venvs[0] if self._venvs else usual)
        with_pip = bool(self._setup) or any(step.words[0] == "python" for step in rebuild.steps or ())
        await self._make(self._agents_python(), "empty", venv, with_pip=with_pip)
        for other in self._venvs[1:]:
            self._commands.moved[str(other)] = str(venv)
            if (link := self._place_of(other)).parent.is_dir():
                link.symlink_to(venv)
        for entry in self._env.get("PYTHONPATH", "").split(os.pathsep):
            if os.path.isabs(entry) and any(Path(entry).glob("*.dist-info")):  # as after `pip install --target`
                self._commands.moved[entry] = str(venv_script.packages_of(venv))
        self._stand_for_interpreter(venv)
        self._commands.variables["UV_PROJECT_ENVIRONMENT"] = str(venv)

    def follow_setup(self) -> None:
        """A .venv that `baseline.setup` made comes before any other environment."""
        for folder in (self._project.context.folder, "."):
            venv = self._project.base_root / folder / ".venv"
            if _is_venv(venv) and _has_packages(venv):
                self.built = self.built and venv
                return self._stand_for_interpreter(venv)
        return None

    async def lend_programs(self) -> None:
        """Call this once main's own packages are installed."""
        if self.built and self._definition.command:
            await self._script(self._agents_python(), "lend", self.built)

    def is_still_empty(self) -> bool:
        venvs = [self.built, *(cfg.parent for cfg in self._project.base_root.glob("*/pyvenv.cfg"))]
        return not any(venv and _has_packages(venv) for venv in venvs)

    async def provide_tool(self, step: Step) -> None:
        """The container has neither uv nor Poetry. They go into an environment of their own."""
        if step.tool and not shutil.which(step.tool, path=self._path):
            venv = self._commands.scratch / step.tool
            if not venv.exists():
                self._commands.progress(f"  {step.tool} is not on PATH, so it is installed for this run")
                await self._script([sys.executable], "empty", venv, "--with-pip")
                await self._commands.run(
                    [str(venv / "bin/pip"), "install", step.tool], ".", f"`pip install {step.tool}`"
                )
                self._commands.first_on_path.append(venv / "bin")

    def _agents_python(self) -> list[str]:
        """The project's .venv serves `uv run bot`, a command that names it, and a script that may activate it."""
        if self._definition.python_function or len(self._python) > 1 or not self._venvs:
            return self._python
        venv, command = self._venvs[0], self._definition.command or ""
        is_named = re.search(rf"\buv\b|{re.escape(venv.name)}/", command)
        follows_path = self._python and (self._env.get("VIRTUAL_ENV") or _PYTHON.match(command))
        return self._python if follows_path and not is_named else [str(venv / "bin/python")]

    def _place_of(self, venv: Path) -> Path:
        root = self._project.root
        if venv.is_relative_to(root):
            return self._project.base_root / venv.relative_to(root)
        return self._commands.scratch / f"venv-{self._venvs.index(venv)}"

    async def _make(self, python: list[str], kind: str, venv: Path, *, with_pip: bool) -> None:
        await self._script(python, kind, venv, *["--with-pip"] * with_pip)
        if original := (venv / "stands-for.txt").read_text():
            self._commands.moved[original] = str(venv)

    async def _script(self, python: list[str], action: str, path: Path, *options: str) -> None:
        command = [*python, venv_script.__file__, action, str(path), *options]
        await self._commands.ask_draft(command, f"making an environment from {' '.join(python)}")

    def _stand_for_interpreter(self, venv: Path) -> None:
        if self._definition.interpreter and "/" in self._definition.interpreter:
            self._commands.moved = {self._definition.interpreter: str(venv / "bin/python")} | self._commands.moved
        self._activate(venv)

    def _activate(self, venv: Path) -> None:
        self._commands.first_on_path.insert(0, venv / "bin")
        self._commands.variables["VIRTUAL_ENV"] = str(venv)
        if "--system" in self._shell_text:  # uv would pass over the active environment, and find the user's
            self._commands.variables["UV_PYTHON"] = str(venv / "bin/python")


def _is_venv(folder: Path) -> bool:
    return (folder / "pyvenv.cfg").is_file() and (folder / "bin/python").exists()


def _has_packages(venv: Path) -> bool:
    names = (path.name.partition("-")[0] for path in venv.glob("lib/*/site-packages/*.dist-info"))
    return any(name not in ("pip", "setuptools", "wheel") for name in names)
