"""The keys `start` and `ready`: runs a served agent's server during a run, and waits until it is ready."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from gate.agents.base import Agent, AgentContext, Conversation, SendMessage
from gate.agents.log import AgentLog
from gate.agents.oauth import with_tokens
from gate.agents.process import ChildProcess, environment, grace_period
from gate.agents.served import Ready, ServedSettings
from gate.config.agents import PORT
from gate.core.codec import map_texts
from gate.core.errors import CannotTell, TrialError
from gate.core.text import one_line
from gate.net.addresses import free_port, is_listening, origin
from gate.net.statuses import HttpError

if TYPE_CHECKING:
    from gate.net.http import HttpClient

S = TypeVar("S", bound=ServedSettings)

_DEFAULT_TIMEOUT = 60.0
_TRACEBACK_DELAY = 0.15  # seconds; many servers answer 500 first, and log the reason afterwards


@contextlib.asynccontextmanager
async def run_server(settings: S, context: AgentContext) -> AsyncIterator[S]:
    """Yields the settings with a free port in place of {{port}}."""
    if settings.start is None:
        await _wait_until_ready(settings, context, None)
        yield settings
        return
    fixed_port = PORT not in settings.address
    port = str(free_port())
    filled = map_texts(settings.model_dump(exclude_unset=True), lambda text: text.replace(PORT, port))
    settings = type(settings).model_validate(filled)
    if fixed_port and await is_listening(settings.address):
        raise CannotTell(
            f"something already listens at {origin(settings.address)}, and it would be tested in place of the agent;"
            f" stop it, or use {PORT} in `start` and `url`"
        )
    env = environment(context, settings.env if fixed_port else {"PORT": port, **settings.env})
    child = await ChildProcess.start(str(settings.start), context.folder, env, context.log, interactive=False)
    try:
        await _wait_until_ready(settings, context, child)
        yield settings
        if code := child.process.returncode:
            side = "baseline" if context.is_base_copy else "agent"
            context.warnings.append(f"the {side}'s server exited with {code} during the run{await child.log_tail()}")
    finally:
        await child.stop(grace_period(2))  # time to flush its own traces


@dataclass(eq=False)
class ExplainedByLog:
    """Gives a served agent's crash the end of the logs of the servers that gate started for it."""

    agent: Agent
    log: AgentLog

    @contextlib.asynccontextmanager
    async def converse(self, conversation: Conversation) -> AsyncIterator[SendMessage]:
        try:
            async with self.agent.converse(conversation) as send:
                yield send
        except TrialError as error:
            await self.log.explain(error, self.log.running, _TRACEBACK_DELAY)
            raise


async def _wait_until_ready(settings: ServedSettings, context: AgentContext, child: ChildProcess | None) -> None:
    ready = settings.ready
    seconds = ready.timeout if ready else _DEFAULT_TIMEOUT
    problem: str | None = "it did not answer"
    pause = 0.02
    try:
        async with with_tokens(settings, context).http_client() as client, asyncio.timeout(seconds):
            while True:
                if ready:
                    problem = await _probe(ready, settings, client)
                else:
                    problem = None if await is_listening(settings.address) else "nothing listens at its address"
                if problem is None:
                    return
                if child and (code := child.process.returncode):
                    raise CannotTell(f"`start` exited with {code} before it was ready{await child.log_tail()}")
                await asyncio.sleep(pause)
                pause = min(pause * 1.5, 0.25 if child else 2)
    except TimeoutError:
        log = await child.log_tail() if child else ""
        raise CannotTell(
            f"the agent was not ready after {seconds:g} s: {problem}{log}; check `ready`, or raise its `timeout`"
        ) from None


async def _probe(ready: Ready, settings: ServedSettings, client: "HttpClient") -> str | None:
    """Requests the `ready` URL once. Returns why the agent is not ready, or None if it is."""
    headers = settings.headers if origin(ready.url) == origin(settings.address) else {}
    try:
        async with asyncio.timeout(15), client.session().request("GET", ready.url, headers=headers) as response:
            text = await response.text()
    except TrialError as error:
        return error.cause if isinstance(error, HttpError) else str(error)
    except TimeoutError:
        return "it did not answer"
    if ready.contains and ready.contains not in text:
        return f'its answer lacks "{ready.contains}" and reads: {one_line(text)}'
    return None
