"""Serves the mocks over HTTP to an agent that can reach us. Each conversation has an address of its own."""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any

from gate.agents.base import Agent, Conversation, Message, Talk
from gate.agents.mocks import MockResponder, keep_calls
from gate.agents.server import free_port
from gate.config.agents import MockServer
from gate.core.errors import CannotTell, TrialError
from gate.core.transcript import Reply
from gate.proxy.server import CallbackResponse, CallbackServer, callback_server, error_response, json_response

HEADER = "x-gate-mock-url"


@contextlib.asynccontextmanager
async def serve_mocks(agent: Agent, settings: MockServer) -> AsyncIterator[Agent]:
    port = settings.port or free_port()
    async with contextlib.AsyncExitStack() as stack:
        try:
            listener = await stack.enter_async_context(callback_server(settings.host, port))
        except OSError as error:
            cause = f"cannot serve the mocks on {settings.host}:{port} ({error})"
            raise CannotTell(f"{cause}; change `host` or `port` under the agent's `mocks`") from error
        yield _MockedAgent(agent, listener, (settings.url or f"http://{settings.host}:{port}").rstrip("/"))


class _MockedAgent:
    def __init__(self, agent: Agent, listener: CallbackServer, url: str) -> None:
        self._agent = agent
        self._listener = listener
        self._url = url

    @contextlib.asynccontextmanager
    async def converse(self, conversation: Conversation) -> AsyncIterator[Talk]:
        responder = MockResponder(conversation)
        url = f"{self._url}/mocks/{conversation.id}"
        trouble: list[TrialError] = []  # the agent may swallow our refusal

        async def answer(question: dict[str, Any]) -> CallbackResponse:
            try:
                return json_response(responder.ask(question))
            except TrialError as error:
                trouble.append(error)
                return error_response(400, str(error))

        async def talk(message: Message) -> Reply:
            told = replace(message, metadata=message.metadata | {"mock_url": url}, trace=message.trace | {HEADER: url})
            try:
                reply = await inner(told)
            except BaseException as error:
                keep_calls(conversation, responder.asked)
                if trouble and isinstance(error, TrialError):
                    raise trouble[0] from error
                raise
            message.latency_ms = told.latency_ms
            if trouble:
                keep_calls(conversation, responder.asked)
                raise trouble[0]
            return responder.settle(reply)

        with self._listener.route(conversation.id, answer):
            async with self._agent.converse(conversation) as inner:
                yield talk
            responder.finish()
