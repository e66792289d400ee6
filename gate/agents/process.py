"""The processes that gate starts for an agent: their environment, their log, and stopping them with their children."""

import asyncio
import contextlib
import os
import signal
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from gate.agents.base import AgentContext
from gate.agents.log import AgentLog
from gate.agents.orphans import watchdog
from gate.core.limits import MAX_REPLY_BYTES

BOOTSTRAP = Path(__file__).with_name("bootstrap")
SHADOWED = "INPUT_SHADOWED_"
"""When the action sets a variable from an input, it keeps the job's own value under the name with this prefix."""
_TOKENS = ("GITHUB_TOKEN", "GH_TOKEN", "GH_ENTERPRISE_TOKEN", "GATE_GITHUB_TOKEN", "INPUT_TOKEN", "INPUT_GITHUB-TOKEN")
_COMMAND_FOLDERS = ("/_runner_file_commands", "/github/file_commands")  # these cover future command files too
_COMMAND_FILES = ("GITHUB_ENV", "GITHUB_OUTPUT", "GITHUB_PATH", "GITHUB_STATE", "GITHUB_STEP_SUMMARY")


def environment(context: AgentContext, own: Mapping[str, str]) -> dict[str, str]:
    """The run's variables and `own`, without the GitHub token, the action's inputs and the runner's command files."""
    hidden = [context.env[name] for name in (*_TOKENS, *_COMMAND_FILES) if len(context.env.get(name, "")) >= 8]
    hidden += _COMMAND_FOLDERS
    prefixes = ("INPUT_", "ACTIONS_") if context.env.get("GITHUB_ACTIONS") or "INPUT_TOKEN" in context.env else ()
    inherited = {name: value for name, value in context.env.items() if not name.startswith(prefixes)}
    for name, value in context.env.items():
        if name.startswith(SHADOWED):
            inherited.pop(name.removeprefix(SHADOWED), None)
            inherited |= {name.removeprefix(SHADOWED): value} if value else {}
    env = {
        name: value
        for name, value in (inherited | dict(own)).items()
        if name not in _TOKENS + _COMMAND_FILES and not any(secret in value for secret in hidden)
    }
    env |= {"PWD": str(context.folder), "PYTHONDONTWRITEBYTECODE": "1", "PYTHONUNBUFFERED": "1"}
    if context.other_root:
        env |= {"GATE_OWN_ROOT": str(context.root), "GATE_OTHER_ROOT": str(context.other_root)}
        env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(BOOTSTRAP), env.get("PYTHONPATH")]))
    return env


def grace_period(seconds: float) -> float:
    """The time that a process gets to exit by itself. It is cut short if the run is being cancelled."""
    task = asyncio.current_task()
    return min(seconds, 0.5) if task and task.cancelling() else seconds


class ChildProcess:
    """A process in its own process group. Its output goes to its side's log, and never to gate's own streams."""

    def __init__(self, process: asyncio.subprocess.Process, side_log: AgentLog) -> None:
        self.process = process
        watchdog.watch(process.pid)
        self._side_log = side_log
        self.log = side_log.begin()
        self._draining = asyncio.create_task(self._drain())

    @classmethod
    async def start(
        cls, command: str | Sequence[str], folder: Path, env: Mapping[str, str], log: AgentLog, *, interactive: bool
    ) -> Self:
        """A string is run by the shell. With `interactive`, the caller uses stdin and stdout, and the log is stderr."""
        pipe = asyncio.subprocess.PIPE
        options: dict[str, Any] = {
            "stdin": pipe if interactive else asyncio.subprocess.DEVNULL,
            "stdout": pipe,
            "stderr": pipe if interactive else asyncio.subprocess.STDOUT,
        }
        words = ["/bin/sh", "-c", command] if isinstance(command, str) else command

        async def spawn() -> Self:
            process = await asyncio.create_subprocess_exec(
                *words, cwd=folder, env=env, start_new_session=True, limit=MAX_REPLY_BYTES, **options
            )
            return cls(process, log)

        # Cancelled half way, asyncio would kill only the shell, and then wait for pipes that its children hold.
        spawning: asyncio.Task[Self] = asyncio.create_task(spawn())
        try:
            return await asyncio.shield(spawning)
        except asyncio.CancelledError:
            await (await spawning).stop(grace=0)
            raise

    async def log_tail(self) -> str:
        """The last lines of the log, as a clause to append to a message. Empty if there are none."""
        await asyncio.wait([self._draining], timeout=0.2)
        return self.log.last_words()

    async def exit_code(self, seconds: float) -> int | None:
        """Returns None if it still runs after that long. Unlike `wait`, it ignores pipes that children hold open."""
        deadline = asyncio.get_running_loop().time() + seconds
        while self.process.returncode is None and asyncio.get_running_loop().time() < deadline:
            await asyncio.sleep(0.005)
        return self.process.returncode

    async def stop(self, grace: float = 1.0) -> None:
        try:
            if grace:
                self._signal(signal.SIGTERM)
                await asyncio.wait([self._draining], timeout=grace)  # the log closes once the whole group is gone
        finally:
            self._signal(signal.SIGKILL)
            watchdog.forget(self.process.pid)
            try:
                await self.exit_code(1)
            finally:
                self._draining.cancel()
                self._side_log.end(self.log, f"process {self.process.pid}")
                self.process._transport.close()  # type: ignore[attr-defined]  # asyncio has no public way to do it

    def _signal(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, number)

    async def _drain(self) -> None:
        output = self.process.stderr or self.process.stdout
        assert output is not None
        while chunk := await output.read(65536):
            self.log.write(chunk)
            await asyncio.sleep(0)  # a process that never stops writing must not keep a timeout from firing
