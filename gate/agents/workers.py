"""A pool of processes that speak the plain protocol in lines of JSON. Each serves one conversation at a time."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, Self

from gate.agents import plain
from gate.agents.base import Conversation, Message, Talk
from gate.agents.mocks import MockResponder, keep_calls
from gate.agents.process import ChildProcess, grace
from gate.core.errors import FaultKind, TrialError
from gate.core.text import as_text, clip
from gate.core.transcript import Reply
from gate.net.replies import parse_json, too_large


class Ended(TrialError):
    """The process closed its output instead of answering."""

    def __init__(self, code: int | None, last_words: str) -> None:
        super().__init__(FaultKind.CRASHED, f"the agent's process exited with {code} before it answered{last_words}")
        self.code = code


class Workers:
    def __init__(self, spawn: Callable[[], Awaitable[ChildProcess]]) -> None:
        self._spawn = spawn
        self._idle: list[ChildProcess] = []
        self._answered: set[ChildProcess] = set()
        self._one_shot = False  # the command answers one line and exits

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        # The grace ends when the process does. An agent may need it to send its last traces.
        seconds = grace(3)
        await asyncio.gather(*(child.stop(seconds) for child in self._idle))

    async def warm_up(self) -> None:
        self._idle.append(await self._spawn())

    @contextlib.asynccontextmanager
    async def converse(self, conversation: Conversation) -> AsyncIterator[Talk]:
        child = self._idle.pop() if self._idle else await self._spawn()
        in_step = True  # false while an answer is owed: such a process is never used again
        responder = MockResponder(conversation)

        async def talk(message: Message) -> Reply:
            nonlocal child, in_step
            request = plain.request(conversation, message)
            in_step = False
            used = child in self._answered
            if used and (self._one_shot or child.process.returncode is not None):
                await self._retire(child)
                child, used = await self._spawn(), False
            try:
                await send(child, request)
                while "mock" in (data := await receive(child)) and "reply" not in data:
                    await send(child, responder.ask(data["mock"]))
            except Ended as ended:
                if not used or ended.code != 0:
                    raise
                self._one_shot = True  # it may have read the message, so the trial starts afresh
                raise TrialError(FaultKind.UNAVAILABLE, str(ended)) from ended
            in_step = True
            self._answered.add(child)
            if "reply" not in data and data.get("error"):
                raise TrialError(FaultKind.CRASHED, f"the agent raised {clip(as_text(data['error']), 2000)}")
            return responder.settle(plain.read_reply(data, conversation.meter))

        try:
            yield talk
            responder.finish()
        finally:
            keep_calls(conversation, responder.asked)
            if in_step:
                self._idle.append(child)
            else:
                await self._retire(child)

    async def _retire(self, child: ChildProcess) -> None:
        self._answered.discard(child)
        await child.stop(grace=0)


async def send(child: ChildProcess, data: dict[str, Any]) -> None:
    stdin = child.process.stdin
    assert stdin is not None
    with contextlib.suppress(ConnectionError):  # `receive` tells how it ended
        if not stdin.is_closing():
            stdin.write(json.dumps(data).encode() + b"\n")
            await stdin.drain()


async def receive(child: ChildProcess) -> dict[str, Any]:
    """The next line that is a JSON object. Any other line is taken for the process's log."""
    stdout = child.process.stdout
    assert stdout is not None
    while True:
        try:
            line = await stdout.readline()
        except ValueError as error:
            raise too_large() from error
        if not line:
            raise Ended(await child.exit_code(1), await child.last_words())
        if line.lstrip(b"\xef\xbb\xbf \t").replace(b" ", b"").startswith((b'{"', b"{}")):
            data: dict[str, Any] = parse_json(line.decode("utf-8-sig", errors="replace"))
            return data
        child.note(line)
        await asyncio.sleep(0)  # a process that never stops writing must not keep the timeout from firing
