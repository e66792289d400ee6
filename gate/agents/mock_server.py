"""Serves mocks over HTTP to an agent that asks for them. Each conversation has a URL of its own."""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any

from gate.agents.base import Agent, Conversation, Message, SendMessage
from gate.agents.mocks import MockResponder, record_calls
from gate.core.errors import CannotTell, TrialError
from gate.core.transcript import Reply
from gate.net.addresses import free_port
from gate.proxy.server import CallbackResponse, CallbackServer, callback_server, error_response, json_response

HEADER = "x-gate-mock-url"


@contextlib.asynccontextmanager
async def serve_mocks(agent: Agent, host: str, port: int | None, url: str | None) -> AsyncIterator[Agent]:
    port = port or free_port()
    async with contextlib.AsyncExitStack() as stack:
        try:
            server = await stack.enter_async_context(callback_server(host, port))
        except OSError as error:
            cause = f"cannot serve the mocks on {host}:{port} ({error})"
            raise CannotTell(f"{cause}; change `host` or `port` under the agent's `mocks`") from error
        yield _MockedAgent(agent, server, (url or f"http://{host}:{port}").rstrip("/"))


class _MockedAgent:
    def __init__(self, agent: Agent, server: CallbackServer, url: str) -> None:
        self._agent = agent
        self._server = server
        self._url = url

    @contextlib.asynccontextmanager
    async def converse(self, conversation: Conversation) -> AsyncIterator[SendMessage]:
        responder = MockResponder(conversation)
        url = f"{self._url}/mocks/{conversation.id}"
        errors: list[TrialError] = []  # kept, because the agent may ignore an error response

        async def answer(question: dict[str, Any]) -> CallbackResponse:
            try:
                return json_response(responder.ask(question))
            except TrialError as error:
                errors.append(error)
                return error_response(400, str(error))

        async def send(message: Message) -> Reply:
            with_url = replace(
                message,
                metadata=message.metadata | {"mock_url": url},
                trace_headers=message.trace_headers | {HEADER: url},
            )
            try:
                reply = await send_to_agent(with_url)
            except BaseException as error:
                record_calls(conversation, responder.asked)
                if errors and isinstance(error, TrialError):
                    raise errors[0] from error
                raise
            message.latency_ms = with_url.latency_ms
            if errors:
                record_calls(conversation, responder.asked)
                raise errors[0]
            return responder.merge_calls(reply)

        with self._server.route(conversation.id, answer):
            async with self._agent.converse(conversation) as send_to_agent:
                yield send
            responder.check_tools_were_shown()
