"""A process that exchanges lines of JSON with gate: a `command` agent, or the worker that runs a `python` one."""

import asyncio
import contextlib
import json
from typing import Any

from gate.agents import json_protocol
from gate.agents.base import Conversation, Message
from gate.agents.log import AgentLog
from gate.agents.mocks import MockResponder
from gate.agents.process import ChildProcess
from gate.agents.stream import StreamedReply
from gate.core.errors import FaultKind, TrialError
from gate.core.text import as_text, clip
from gate.core.transcript import Reply
from gate.net.response import bad_reply, parse_json, too_large
from gate.net.statuses import error_for_status, is_provider_outage, provider_outage

_LEVEL_KEYS = ("level", "levelname", "severity", "log.level")
_LEVELS = ("trace", "debug", "info", "notice", "warn", "warning", "error", "critical", "fatal")
_TIME_KEYS = ("time", "timestamp", "ts", "asctime", "@timestamp", "@t")
_RECORD_KEYS = ("msg", "message", "event", "level")
_MOST_WAITING = 100  # lines that have been read and not yet received
_DRAIN_SECONDS = 0.005  # a worker logs its traceback before it answers, so that only has to be read


class ProcessExited(TrialError):
    """The process closed its output instead of answering."""

    def __init__(self, code: int | None, log_tail: str) -> None:
        super().__init__(FaultKind.CRASHED, f"the agent's process exited with {code} before it answered{log_tail}")
        self.code, self.log_tail = code, log_tail


class Worker:
    """`shares_output` says that the agent's own logging may come between the lines that are meant for gate."""

    def __init__(self, child: ChildProcess, *, shares_output: bool = True) -> None:
        self._child = child
        self._shares_output = shares_output
        self._lines: asyncio.Queue[dict[str, Any] | TrialError] = asyncio.Queue(_MOST_WAITING)
        self._unasked = 0  # answers that have come, less the messages that were sent
        self._reading = asyncio.create_task(self._read())
        self.has_answered = False
        self.reusable = True  # False while a message is under way, and for good if the protocol was broken

    @property
    def has_exited(self) -> bool:
        return self._child.process.returncode is not None

    async def ask(self, conversation: Conversation, message: Message, responder: MockResponder) -> Reply:
        self.reusable = False
        self._refuse_extra_answer()
        self._unasked -= 1
        await self._write(self._request(conversation, message))
        stream = None
        while "reply" not in (data := await self.receive()):
            if "mock" in data:
                await self._write(responder.ask(data["mock"]))
            elif "yielded" in data:
                stream = stream or StreamedReply(message)
                piece = data["yielded"]
                stream.add(piece if isinstance(piece, dict | list | None) else {"delta": as_text(piece)})
            else:
                break
        message.shown_calls = data.get("tool_calls") or message.shown_calls
        self._refuse_extra_answer()
        self.has_answered = True
        if "reply" not in data and data.get("error"):
            self.reusable = not self._shares_output  # a command may have logged this, and still be going to answer
            raise raised_error(data, "the agent")
        if stream:
            streamed = stream.result()
            data = streamed | data | {"reply": streamed["reply"]}
        reply = json_protocol.read_reply(data, conversation.meter)
        reply.first_token_ms = stream.first_token_ms if stream else None
        self.reusable = True
        return reply

    async def exchange(self, request: dict[str, Any]) -> dict[str, Any]:
        """Sends one line, and gives the one that answers it."""
        await self._write(request)
        return await self.receive()

    async def receive(self) -> dict[str, Any]:
        """The next line that is meant for gate."""
        line = await self._lines.get()
        if isinstance(line, TrialError):
            raise line
        return line

    async def end_conversation(self) -> None:
        """Only a worker that keeps a conversation's state has anything to do."""

    async def explain(self, error: TrialError, log: AgentLog) -> None:
        await log.explain(error, [self._child.log], _DRAIN_SECONDS)

    async def stop(self, grace: float) -> None:
        try:
            await self._child.stop(grace)
        finally:
            self._reading.cancel()

    def _request(self, conversation: Conversation, message: Message) -> dict[str, Any]:
        return json_protocol.build_request(conversation, message)

    def _refuse_extra_answer(self) -> None:
        """Reading on would pair each later message with the answer to the one before."""
        if self._unasked > 0:
            raise bad_reply('the agent wrote more replies than it got messages; write one line with "reply" for each')

    async def _write(self, data: dict[str, Any]) -> None:
        stdin = self._child.process.stdin
        assert stdin is not None
        with contextlib.suppress(ConnectionError):  # `receive` reports how the process ended
            if not stdin.is_closing():
                stdin.write(json.dumps(data).encode() + b"\n")
                await stdin.drain()

    async def _read(self) -> None:
        """Sorts the output into lines for gate and lines for the log. The last thing in the queue is an error."""
        stdout = self._child.process.stdout
        assert stdout is not None
        try:
            while line := await stdout.readline():
                if (data := self._parse(line)) is None:
                    self._child.log.insert_line(line)
                    await asyncio.sleep(0)  # a process that never stops writing must not keep a timeout from firing
                else:
                    self._unasked += self._shares_output and "reply" in data
                    await self._lines.put(data)
            raise ProcessExited(await self._child.exit_code(1), await self._child.log_tail())
        except ValueError:
            await self._lines.put(too_large())
        except TrialError as error:
            await self._lines.put(error)

    def _parse(self, line: bytes) -> dict[str, Any] | None:
        """None for a line of the agent's own logging."""
        text = line.decode("utf-8-sig", errors="replace")
        if not text.lstrip().startswith("{"):
            return None
        try:
            data: dict[str, Any] = parse_json(text)
        except TrialError:
            if self._shares_output and '"reply"' not in text:
                return None
            raise
        return data if not self._shares_output or _is_for_gate(data) else None


def raised_error(data: dict[str, Any], who: str) -> TrialError:
    """An exception that comes from an outage of the model's provider is no crash of the agent."""
    cause, status = f"{who} raised {clip(as_text(data['error']), 2000)}", data.get("provider_status")
    if not (isinstance(status, int) and is_provider_outage(status, cause)):
        return TrialError(FaultKind.CRASHED, cause)
    kind = error_for_status(status, cause, {}).fault.kind
    return provider_outage(kind, f"the agent's model provider refused or failed a call: {cause}")


def _is_for_gate(data: dict[str, Any]) -> bool:
    """A record of a JSON logger may well have a key such as "error" too, and a reply one such as "severity"."""
    has_time = any(key in data for key in _TIME_KEYS)
    has_level = any(str(data.get(key)).lower() in _LEVELS for key in _LEVEL_KEYS)
    has_level |= isinstance(data.get("level"), int) and "time" in data  # as pino and bunyan write it
    if "reply" in data:
        return not (has_level and (has_time or any(key in data for key in _RECORD_KEYS)))
    if has_level or has_time or "msg" in data:
        return False
    return bool(data.get("error")) or isinstance(data.get("mock"), dict | str)
