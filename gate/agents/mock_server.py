"""Serves mocks over HTTP to an agent that asks for them. Each conversation has a URL of its own."""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any

from gate.agents.base import Agent, Conversation, Message, SendMessage
from gate.agents.mocks import MockResponder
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


@dataclass(eq=False)
class _MockedAgent:
    agent: Agent
    server: CallbackServer
    url: str

    @contextlib.asynccontextmanager
    async def converse(self, conversation: Conversation) -> AsyncIterator[SendMessage]:
        responder = MockResponder(conversation)
        url = f"{self.url}/mocks/{conversation.id}"
        errors: list[TrialError] = []  # kept, because the agent may ignore an error response

        async def answer(question: dict[str, Any]) -> CallbackResponse:
            try:
                return json_response(responder.ask(question))
            except TrialError as error:
                errors.append(error)
                return error_response(400, str(error))

        async def send(message: Message) -> Reply:
            responder.message = message
            message.metadata = message.metadata | {"mock_url": url}
            message.trace_headers = message.trace_headers | {HEADER: url}
            try:
                reply = await send_to_agent(message)
            except TrialError as error:
                errors.append(error)  # an error in answering a mock comes first, as the likely cause
            if errors:
                raise errors[0]
            return responder.merge_calls(reply)

        with self.server.route(conversation.id, answer), responder:
            async with self.agent.converse(conversation) as send_to_agent:
                yield send
