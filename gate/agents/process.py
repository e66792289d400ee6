"""Processes that we start for an agent: what they may see, and how they end with all that they started."""

import asyncio
import contextlib
import os
import signal
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from gate.agents.base import AgentContext
from gate.agents.orphans import watchdog
from gate.core.limits import MAX_REPLY_BYTES
from gate.core.text import CUT, one_line

BOOTSTRAP = Path(__file__).with_name("bootstrap")
SHADOWED = "INPUT_SHADOWED_"
"""Before a variable's name: the job's own value of one that the action has set from an input."""
_TOKENS = ("GITHUB_TOKEN", "GH_TOKEN", "GH_ENTERPRISE_TOKEN", "GATE_GITHUB_TOKEN", "INPUT_TOKEN", "INPUT_GITHUB-TOKEN")
_COMMAND_FOLDERS = ("/_runner_file_commands", "/github/file_commands")  # also of files that later runners add
_COMMAND_FILES = ("GITHUB_ENV", "GITHUB_OUTPUT", "GITHUB_PATH", "GITHUB_STATE", "GITHUB_STEP_SUMMARY")
_TAIL_BYTES = 8000


def environment(site: AgentContext, own: Mapping[str, str]) -> dict[str, str]:
    """Ours, less the GitHub token under any name, the action's inputs and the runner's command files."""
    hidden = [site.env[name] for name in (*_TOKENS, *_COMMAND_FILES) if len(site.env.get(name, "")) >= 8]
    hidden += _COMMAND_FOLDERS
    prefixes = ("INPUT_", "ACTIONS_") if site.env.get("GITHUB_ACTIONS") or "INPUT_TOKEN" in site.env else ()
    inherited = {name: value for name, value in site.env.items() if not name.startswith(prefixes)}
    for name, value in site.env.items():
        if name.startswith(SHADOWED):
            inherited.pop(name.removeprefix(SHADOWED), None)
            inherited |= {name.removeprefix(SHADOWED): value} if value else {}
    env = {
        name: value
        for name, value in (inherited | dict(own)).items()
        if name not in _TOKENS + _COMMAND_FILES and not any(secret in value for secret in hidden)
    }
    env |= {"PWD": str(site.folder), "PYTHONDONTWRITEBYTECODE": "1", "PYTHONUNBUFFERED": "1"}
    if site.other_root:
        env |= {"GATE_OWN_ROOT": str(site.root), "GATE_OTHER_ROOT": str(site.other_root)}
        env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(BOOTSTRAP), env.get("PYTHONPATH")]))
    return env


def grace(seconds: float) -> float:
    """How long a process may take to end by itself: that long, or hardly at all where a signal is stopping us."""
    task = asyncio.current_task()
    return min(seconds, 0.5) if task and task.cancelling() else seconds


class ChildProcess:
    """A process in a group of its own. Its log is kept for error messages and never reaches ours."""

    def __init__(self, process: asyncio.subprocess.Process, log: asyncio.StreamReader) -> None:
        self.process = process
        watchdog.watch(process.pid)
        self._tail = b""
        self._draining = asyncio.create_task(self._drain(log))

    @classmethod
    async def start(cls, command: str | Sequence[str], folder: Path, env: Mapping[str, str], *, talks: bool) -> Self:
        """A text is run by the shell. With `talks`, stdin and stdout are left to the caller."""
        pipe = asyncio.subprocess.PIPE
        options: dict[str, Any] = {
            "stdin": pipe if talks else asyncio.subprocess.DEVNULL,
            "stdout": pipe,
            "stderr": pipe if talks else asyncio.subprocess.STDOUT,
        }
        words = ["/bin/sh", "-c", command] if isinstance(command, str) else command

        async def spawn() -> Self:
            process = await asyncio.create_subprocess_exec(
                *words, cwd=folder, env=env, start_new_session=True, limit=MAX_REPLY_BYTES, **options
            )
            log = process.stderr or process.stdout
            assert log is not None
            return cls(process, log)

        # Cancelled half way, asyncio would kill only the shell, and then wait for pipes that its children hold.
        spawning: asyncio.Task[Self] = asyncio.create_task(spawn())
        try:
            return await asyncio.shield(spawning)
        except asyncio.CancelledError:
            await (await spawning).stop(grace=0)
            raise

    def note(self, output: bytes) -> None:
        self._tail = (self._tail + output)[-_TAIL_BYTES:]

    async def last_words(self) -> str:
        """The end of its log, ready to follow a sentence."""
        await asyncio.wait([self._draining], timeout=0.2)
        lines = [one_line(line, 300) for line in self._tail.decode(errors="replace").splitlines() if line.strip()]
        if lines and len(self._tail) == _TAIL_BYTES:
            lines[0] = CUT  # it starts in the middle, perhaps of a secret
        return f"; it last wrote: {' | '.join(lines[-4:])}" if lines else ""

    async def exit_code(self, seconds: float) -> int | None:
        """None where it is still running after that long. Unlike `wait`, this is not held up by its children."""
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
            self._draining.cancel()
            try:
                await self.exit_code(1)
            finally:
                self.process._transport.close()  # type: ignore[attr-defined]  # asyncio has no public way to do it

    def _signal(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, number)

    async def _drain(self, log: asyncio.StreamReader) -> None:
        while chunk := await log.read(65536):
            self.note(chunk)
