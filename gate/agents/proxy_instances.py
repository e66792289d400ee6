"""Runs copies of an agent behind the model proxy. Each has its own address, and plays one conversation at a time."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass

from gate.agents.base import Agent, AgentContext, Conversation, Message, SendMessage
from gate.agents.pool import Pool
from gate.config.agents import AgentSettings, Runtime
from gate.core.errors import CannotTell, FaultKind, InputError, TrialError
from gate.core.text import count
from gate.core.transcript import Reply
from gate.proxy.model_server import ModelServer, ProxyAddress
from gate.proxy.traffic import Traffic

OpenAgent = Callable[[AgentSettings, AgentContext], contextlib.AbstractAsyncContextManager[Agent]]

_MAY_STILL_RUN = (FaultKind.UNAVAILABLE, FaultKind.BAD_REPLY, FaultKind.TIMEOUT)


@dataclass(slots=True)
class _Instance:
    agent: Agent
    address: ProxyAddress
    cleanup: contextlib.AsyncExitStack
    is_answering: bool = False


class Instances(contextlib.AbstractAsyncContextManager["Instances"]):
    def __init__(
        self, settings: AgentSettings, context: AgentContext, server: ModelServer, open_one: OpenAgent
    ) -> None:
        self._settings = settings
        self._context = context
        self._server = server
        self._open_one = open_one
        self._pool = Pool(self._start, settings.most_instances)

    async def __aenter__(self) -> "Instances":
        """Starts the first, so that an agent which cannot start is reported as it is without the proxy."""
        self._pool.give_back(await self._pool.take())
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.gather(*(instance.cleanup.aclose() for instance in self._pool.idle))

    @contextlib.asynccontextmanager
    async def converse(self, conversation: Conversation, traffic: Traffic) -> AsyncIterator[SendMessage]:
        """An instance that may still be at work afterwards is stopped, or its calls would escape their mocks."""
        instance = await conversation.meter.off_the_clock(self._take())
        instance.address.traffic = traffic

        async def send(message: Message) -> Reply:
            instance.is_answering = True
            try:
                reply = await send_to_agent(message)
            except TrialError as error:
                instance.is_answering = error.fault.kind in _MAY_STILL_RUN and self._settings.runtime is Runtime.SERVER
                raise
            instance.is_answering = False
            return reply

        try:
            async with instance.agent.converse(conversation) as send_to_agent:
                yield send
        except TrialError as error:
            instance.is_answering |= error.fault.kind is FaultKind.UNREACHABLE  # its process has ended
            raise
        finally:
            if instance.is_answering:
                traffic.stop(TrialError(FaultKind.UNAVAILABLE, "the conversation is over"))
                self._pool.note_stopped()
                await instance.cleanup.aclose()
            else:
                self._pool.give_back(instance)

    async def _take(self) -> _Instance:
        while True:
            try:
                return await self._pool.take()
            except (CannotTell, InputError) as error:
                if not self._pool.size:
                    raise TrialError(FaultKind.UNREACHABLE, str(error)) from error
                if self._pool.limit == self._settings.most_instances:
                    running = count(self._pool.size, "copy", "copies")
                    self._context.warnings.append(f"no more than {running} of the agent would start ({error})")
                self._pool.limit = self._pool.size

    async def _start(self) -> _Instance:
        async with contextlib.AsyncExitStack() as stack:
            address = stack.enter_context(self._server.new_address())
            env = self._settings.env | address.env | self._not_through_an_http_proxy()
            agent = await stack.enter_async_context(
                self._open_one(self._settings.model_copy(update={"env": env}), self._context)
            )
            return _Instance(agent, address, stack.pop_all())

    def _not_through_an_http_proxy(self) -> dict[str, str]:
        env = {name.lower(): value for name, value in {**self._context.env, **self._settings.env}.items()}
        if not (env.get("http_proxy") or env.get("all_proxy")) or env.get("no_proxy") == "*":
            return {}
        return dict.fromkeys(("NO_PROXY", "no_proxy"), ",".join(filter(None, [env.get("no_proxy"), "127.0.0.1"])))
