"""A pool of processes that exchange lines of JSON with gate. Each serves one conversation at a time."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

from gate.agents import json_protocol
from gate.agents.base import Conversation, Message, SendMessage
from gate.agents.mocks import MockResponder
from gate.agents.process import ChildProcess, grace_period
from gate.core.errors import FaultKind, TrialError
from gate.core.text import as_text, clip
from gate.core.transcript import Reply
from gate.net.response import parse_json, too_large


class ProcessExited(TrialError):
    """The process closed its output instead of answering."""

    def __init__(self, code: int | None, log_tail: str) -> None:
        super().__init__(FaultKind.CRASHED, f"the agent's process exited with {code} before it answered{log_tail}")
        self.code = code


class WorkerPool(contextlib.AbstractAsyncContextManager["WorkerPool"]):
    def __init__(self, spawn: Callable[[], Awaitable[ChildProcess]]) -> None:
        self._spawn = spawn
        self._idle: list[ChildProcess] = []
        self._used: set[ChildProcess] = set()  # those that have answered a message
        self._one_shot = False  # the command answers one line and exits

    async def __aexit__(self, *_: object) -> None:
        # An agent may need the time to send its last traces. The wait ends as soon as its process does.
        seconds = grace_period(3)
        await asyncio.gather(*(child.stop(seconds) for child in self._idle))

    async def warm_up(self) -> None:
        self._idle.append(await self._spawn())

    @contextlib.asynccontextmanager
    async def converse(self, conversation: Conversation) -> AsyncIterator[SendMessage]:
        child = self._idle.pop() if self._idle else await self._spawn()
        reusable = True  # false from sending a message until its reply has been read
        responder = MockResponder(conversation)

        async def send(message: Message) -> Reply:
            nonlocal child, reusable
            request = json_protocol.build_request(conversation, message)
            reusable = False
            used = child in self._used
            if used and (self._one_shot or child.process.returncode is not None):
                await self._retire(child)
                child, used = await self._spawn(), False
            try:
                await write_line(child, request)
                while "mock" in (data := await read_line(child)) and "reply" not in data:
                    await write_line(child, responder.ask(data["mock"]))
            except ProcessExited as exited:
                if not used or exited.code != 0:
                    raise
                self._one_shot = True  # it may have read the message, so the trial starts afresh
                raise TrialError(FaultKind.UNAVAILABLE, str(exited)) from exited
            reusable = True
            self._used.add(child)
            if "reply" not in data and data.get("error"):
                raise TrialError(FaultKind.CRASHED, f"the agent raised {clip(as_text(data['error']), 2000)}")
            return responder.merge_calls(json_protocol.read_reply(data, conversation.meter))

        try:
            with responder:
                yield send
        finally:
            if reusable:
                self._idle.append(child)
            else:
                await self._retire(child)

    async def _retire(self, child: ChildProcess) -> None:
        self._used.discard(child)
        await child.stop(grace=0)


async def write_line(child: ChildProcess, data: dict[str, Any]) -> None:
    stdin = child.process.stdin
    assert stdin is not None
    with contextlib.suppress(ConnectionError):  # `read_line` reports how the process ended
        if not stdin.is_closing():
            stdin.write(json.dumps(data).encode() + b"\n")
            await stdin.drain()


async def read_line(child: ChildProcess) -> dict[str, Any]:
    """The next line that is a JSON object. Any other line goes to the process's log."""
    stdout = child.process.stdout
    assert stdout is not None
    while True:
        try:
            line = await stdout.readline()
        except ValueError as error:
            raise too_large() from error
        if not line:
            raise ProcessExited(await child.exit_code(1), await child.log_tail())
        if line.lstrip(b"\xef\xbb\xbf \t").replace(b" ", b"").startswith((b'{"', b"{}")):
            data: dict[str, Any] = parse_json(line.decode("utf-8-sig", errors="replace"))
            return data
        child.add_to_log(line)
        await asyncio.sleep(0)  # a process that never stops writing must not keep the timeout from firing
