"""`start` and `ready`: runs a served agent for the length of a run, and waits until it is the right one."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator
from typing import TypeVar
from urllib.parse import urlsplit

from gate.agents.base import AgentContext
from gate.agents.process import ChildProcess, environment, grace
from gate.config.agents import PORT, Ready, ServedSettings
from gate.core.codec import map_texts
from gate.core.errors import CannotTell, TrialError
from gate.core.text import one_line
from gate.net.http import HttpClient
from gate.net.statuses import HttpError
from gate.net.urls import origin

S = TypeVar("S", bound=ServedSettings)

_DEFAULT_WAIT = 60.0


@contextlib.asynccontextmanager
async def serve(settings: S, site: AgentContext) -> AsyncIterator[S]:
    """Yields the settings with a free port in place of {{port}}."""
    if settings.start is None:
        await _wait(settings, site, None)
        yield settings
        return
    fixed_port = PORT not in settings.address
    port = str(free_port())
    filled = map_texts(settings.model_dump(exclude_unset=True), lambda text: text.replace(PORT, port))
    settings = type(settings).model_validate(filled)
    if fixed_port and await _listening(settings.address):
        raise CannotTell(
            f"something already listens at {origin(settings.address)}, and it would be tested in place of the agent;"
            f" stop it, or use {PORT} in `start` and `url`"
        )
    env = environment(site, settings.env if fixed_port else {"PORT": port, **settings.env})
    child = await ChildProcess.start(str(settings.start), site.folder, env, talks=False)
    try:
        await _wait(settings, site, child)
        yield settings
        if code := child.process.returncode:
            side = "baseline" if site.is_copy else "agent"
            site.notes.append(f"the {side}'s server exited with {code} during the run{await child.last_words()}")
    finally:
        await child.stop(grace(2))  # time to flush its own traces


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


async def _wait(settings: ServedSettings, site: AgentContext, child: ChildProcess | None) -> None:
    ready = settings.ready
    seconds = ready.timeout if ready else _DEFAULT_WAIT
    lacking: str | None = "it did not answer"
    pause = 0.02
    try:
        async with asyncio.timeout(seconds), HttpClient(site.env) as pool:
            while True:
                if ready:
                    lacking = await _ask(ready, settings, pool)
                else:
                    lacking = None if await _listening(settings.address) else "nothing listens at its address"
                if lacking is None:
                    return
                if child and (code := child.process.returncode):
                    raise CannotTell(f"`start` exited with {code} before it was ready{await child.last_words()}")
                await asyncio.sleep(pause)
                pause = min(pause * 1.5, 0.25 if child else 2)
    except TimeoutError:
        log = await child.last_words() if child else ""
        raise CannotTell(
            f"the agent was not ready after {seconds:g} s: {lacking}{log}; check `ready`, or raise its `timeout`"
        ) from None


async def _ask(ready: Ready, settings: ServedSettings, pool: HttpClient) -> str | None:
    """What is still lacking, or None."""
    headers = settings.headers if origin(ready.url) == origin(settings.address) else {}
    try:
        async with asyncio.timeout(15), pool.session().request("GET", ready.url, headers=headers) as answer:
            text = await answer.text()
    except TrialError as error:
        return error.cause if isinstance(error, HttpError) else str(error)
    except TimeoutError:
        return "it did not answer"
    if ready.contains and ready.contains not in text:
        return f'its answer lacks "{ready.contains}" and reads: {one_line(text)}'
    return None


async def _listening(address: str) -> bool:
    try:
        url = urlsplit(address)
        _, writer = await asyncio.open_connection(url.hostname, url.port or (443 if url.scheme == "https" else 80))
    except (OSError, ValueError):
        return False
    writer.close()
    return True
