"""The processes in which one side runs the user's `python` checks and hooks, under the agent's interpreter."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from gate.agents.base import AgentContext
from gate.agents.pool import Pool
from gate.agents.process import BOOTSTRAP, ChildProcess, environment, grace_period
from gate.agents.worker import ProcessExited, Worker
from gate.core.errors import TrialError
from gate.core.user_code import NamedFile, UserFunction

_MOST_POOLS = 8  # that keep idle processes, in case every case has a file of its own


class FunctionWorkers(contextlib.AbstractAsyncContextManager["FunctionWorkers"]):
    """No process is started until a function is called."""

    def __init__(
        self, context: AgentContext, interpreter: Callable[[], str], env: dict[str, str], draft_root: Path
    ) -> None:
        self.context = context
        self._interpreter, self._draft_root = interpreter, draft_root
        self._env = environment(context, env)
        self._env.pop("PYTHONOPTIMIZE", None)  # it would remove every assert
        self._pools: dict[frozenset[NamedFile], Pool[Worker]] = {}  # the one that was used last comes last

    async def __aexit__(self, *_: object) -> None:
        seconds = grace_period(3)
        await asyncio.gather(*(worker.stop(seconds) for pool in self._pools.values() for worker in pool.idle))

    @contextlib.asynccontextmanager
    async def lend(self, functions: Iterable[UserFunction]) -> AsyncIterator["LentWorker"]:
        """One process for all of these functions. It serves only those who need the same versions of the same files."""
        files = frozenset(function.file for function in functions if function.file)
        self._pools[files] = pool = self._pools.pop(files, None) or Pool(partial(self._start, files))
        lent = LentWorker(pool, self.context)
        try:
            yield lent
        finally:
            lent.give_back()
        for unused in list(self._pools.values())[:-_MOST_POOLS]:
            while unused.idle:
                unused.note_stopped()
                await unused.idle.pop().stop(grace=0)

    async def _start(self, files: frozenset[NamedFile]) -> Worker:
        context = self.context
        command = [self._interpreter(), str(BOOTSTRAP / "gate_functions.py")]
        child = await ChildProcess.start(command, context.folder, self._env, context.log, interactive=True)
        worker = Worker(child, shares_output=False)
        texts = {file.path: file.content for file in files}
        try:
            async with asyncio.timeout(context.startup_timeout):
                await worker.exchange({"root": str(context.root), "draft_root": str(self._draft_root), "texts": texts})
        except BaseException:
            await worker.stop(grace=0)
            raise
        return worker


class FunctionBroke(Exception):
    """The function hung or ended its process. The message goes on from the function's name."""


class LentWorker:
    def __init__(self, pool: Pool[Worker], context: AgentContext) -> None:
        self._pool, self._context = pool, context
        self._worker: Worker | None = None

    async def load(self, function: UserFunction, arguments: dict[str, Any]) -> dict[str, Any]:
        """Imports the function. The answer is empty if it can be called."""
        return await self._ask(function, {"with": arguments}, self._context.startup_timeout, "was not imported")

    async def call(self, function: UserFunction, arguments: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
        """Importing comes first and has its own time limit, since a framework may take longer than a check may."""
        request = {"with": arguments, "given": given}
        return await self.load(function, arguments) or await self._ask(
            function, request, self._context.timeout, "did not end"
        )

    def give_back(self) -> None:
        if self._worker:
            self._pool.give_back(self._worker)
            self._worker = None

    async def _ask(self, function: UserFunction, request: dict[str, Any], seconds: float, late: str) -> dict[str, Any]:
        request = request | {"function": function.reference, "file": function.file and function.file.path}
        try:
            self._worker = self._worker or await self._pool.take()
            async with asyncio.timeout(seconds):
                return await self._worker.exchange(request)
        except BaseException as error:
            if worker := self._worker:
                self._worker = None
                self._pool.note_stopped()
                await worker.stop(grace=0)
            if isinstance(error, TimeoutError):
                raise FunctionBroke(f"{late} within {seconds:g} s; raise limits.timeout if it needs longer") from None
            if isinstance(error, ProcessExited):
                raise FunctionBroke(f"ended its process with the exit code {error.code}{error.log_tail}") from None
            if isinstance(error, TrialError):
                raise FunctionBroke("gave a result that is too large or is not JSON data") from None
            raise
