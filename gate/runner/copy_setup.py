"""Makes the copy of the base commit ready to run: its borrowed files, its packages and `baseline.setup`."""

import asyncio
import shutil
import time
from collections.abc import Sequence

from gate.agents.base import AgentContext
from gate.changes import ignored
from gate.changes.base_copy import redirect_in_files
from gate.changes.packages.node import MODULES, bumps_not_installed, copy_node_modules, node_rebuilds, shared_folders
from gate.changes.packages.rebuild import Rebuild, Tree
from gate.changes.selection import from_root
from gate.config.agents import AgentSettings
from gate.core.errors import CannotTell
from gate.core.text import one_line, some_of
from gate.runner.copy_commands import CopyCommands, Progress
from gate.runner.copy_python import CopyPython
from gate.runner.project import Project

_REMEDY = "on main, set `baseline.setup` to a command that installs its packages"


def borrow_files(project: Project) -> None:
    """Call this before the draft starts, since it may write to these files."""
    root, copy = project.root, project.base_root
    try:
        ignored.borrow(root, copy, project.borrowed)
        env_files = (path for path in project.borrowed if path.rpartition("/")[2].startswith(".env"))
        redirect_in_files(env_files, root, copy, project.changed)
    except OSError as error:
        raise CannotTell(f"a file could not be copied for the baseline ({error}); check `baseline.borrow`") from error


async def set_up_copy(project: Project, agent: AgentSettings, progress: Progress) -> tuple[AgentSettings, AgentContext]:
    """Gives the agent's settings for running in the copy. Raises CannotTell if no baseline can be built."""
    commands = CopyCommands(project, agent, progress)
    setup = commands.config.settings.baseline.setup
    if agent.is_sandbox and not setup:  # none of its code runs
        return commands.agent()
    base, draft = Tree(project.base_root), Tree(project.base_root, project.root, project.changed)
    python = CopyPython(commands, agent)
    for_python = await python.rebuild_needed(base, draft)
    await (python.start_afresh(for_python) if for_python else python.share_packages())
    has_node = any(shutil.which(name, path=project.config.env.get("PATH")) for name in ("node", "bun"))
    for_node = node_rebuilds(base, draft, project.agent_files) if has_node else []
    await _copy_node_packages(project, shared_folders(base, draft, project.agent_files, for_node), progress)

    failure = await _run_setup(commands, python) if setup else None
    # A setup that only builds an index, say, leaves the packages to gate. If it failed, it may have lacked them.
    left = [for_python] if for_python and python.is_still_empty() else []
    left += [rebuild for rebuild in for_node if not _has_node_packages(project, rebuild)]
    for rebuild in left:
        try:
            if rebuild.steps is not None or not setup:
                await _build(rebuild, commands, python)
        except CannotTell as error:
            raise (failure or error) from None
    if failure and (not left or (failure := await _run_setup(commands, python))):
        raise failure
    node_folders = (step.folder for rebuild in for_node for step in rebuild.steps or ())
    if same := [name for folder in node_folders for name in bumps_not_installed(base, draft, folder)]:
        project.notes.append(
            f"both sides ran with the same version of {some_of(same)};"
            " if the change updates that, install its dependencies, and run again"
        )
    await python.lend_programs()
    return commands.agent()


async def _copy_node_packages(project: Project, folders: Sequence[str], progress: Progress) -> None:
    if folders:
        progress(f"Copying {some_of([from_root(folder, MODULES) for folder in folders], 3)} for main")
    try:
        for folder in folders:
            await asyncio.to_thread(copy_node_modules, project.root, project.base_root, folder)
    except OSError as error:
        raise CannotTell(f"{MODULES} could not be copied for main ({str(error)[:300]})") from error


def _has_node_packages(project: Project, rebuild: Rebuild) -> bool:
    """Build tools keep caches in hidden folders of node_modules, so those do not count."""
    return all(any((project.base_root / step.folder / MODULES).glob("[!.]*")) for step in rebuild.steps or ())


async def _run_setup(commands: CopyCommands, python: CopyPython) -> CannotTell | None:
    """Gives the error if it fails."""
    setup = commands.redirect(str(commands.config.settings.baseline.setup))
    commands.progress("Running `baseline.setup` in the copy of main")
    try:
        await commands.run(setup, commands.project.context.folder, "`baseline.setup`")
    except CannotTell as error:
        return CannotTell(f"{error}; correct it on main")
    python.follow_setup()
    return None


async def _build(rebuild: Rebuild, commands: CopyCommands, python: CopyPython) -> None:
    if rebuild.steps is None:
        raise CannotTell(f"{rebuild.because} differs from main's, and gate cannot install from it; {_REMEDY}")
    started = time.monotonic()
    commands.progress(f"Building main's environment apart from yours, since {rebuild.because} differs")
    for step in rebuild.steps:
        commands.progress(f"  {step}")
        try:
            await python.provide_tool(step)
            await commands.run(step.words, step.folder, f"`{one_line(str(step), 80)}`")
        except CannotTell as error:
            cause = f"{rebuild.because} differs, and main's environment could not be built: {error}"
            raise CannotTell(f"{cause}; {_REMEDY}") from error
    commands.progress(f"  built in {time.monotonic() - started:.0f} s")
