"""A pool of worker processes. Each serves one conversation at a time."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import replace

from gate.agents.base import Conversation, Message, SendMessage
from gate.agents.log import AgentLog
from gate.agents.mocks import MockResponder
from gate.agents.pool import Pool
from gate.agents.process import grace_period
from gate.agents.worker import ProcessExited, Worker
from gate.core.errors import FaultKind, TrialError
from gate.core.transcript import Reply


class WorkerPool(contextlib.AbstractAsyncContextManager["WorkerPool"]):
    def __init__(self, spawn: Callable[[], Awaitable[Worker]], log: AgentLog) -> None:
        self._spawn = spawn
        self._log = log
        self._pool = Pool(spawn)
        self._one_shot = False  # the command answers one line and exits

    async def __aexit__(self, *_: object) -> None:
        # An agent may need the time to send its last traces. The wait ends as soon as its process does.
        seconds = grace_period(3)
        await asyncio.gather(*(worker.stop(seconds) for worker in self._pool.idle))

    async def warm_up(self) -> None:
        self._pool.give_back(await self._pool.take())

    @contextlib.asynccontextmanager
    async def converse(self, conversation: Conversation) -> AsyncIterator[SendMessage]:
        worker = await self._pool.take(conversation.meter)
        responder = MockResponder(conversation)

        async def send(message: Message) -> Reply:
            nonlocal worker
            responder.message = message
            if worker.has_answered and (self._one_shot or worker.has_exited):
                await worker.stop(grace=0)
                worker = await self._spawn()
            try:
                reply = await worker.ask(conversation, message, responder)
            except ProcessExited as exited:
                if worker.has_answered and exited.code == 0:
                    self._one_shot = True  # it may have read the message, so the trial starts afresh
                    exited.fault = replace(exited.fault, kind=FaultKind.UNAVAILABLE, routine=True)
                raise
            return responder.merge_calls(reply)

        try:
            with responder:
                yield send
        except TrialError as error:
            await worker.explain(error, self._log)
            raise
        finally:
            if worker.reusable:
                await worker.end_conversation()
                self._pool.give_back(worker)
            else:
                self._pool.note_stopped()
                await worker.stop(grace=0)
