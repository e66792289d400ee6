"""The key `auth`: signs in to a served agent with OAuth2 client credentials."""

import base64
import contextlib
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING
from urllib.parse import quote

from gate.agents.base import Agent, AgentContext, Conversation, Message, SendMessage
from gate.agents.served import ServedSettings
from gate.core.transcript import Reply
from gate.net.forms import FORM
from gate.net.tokens import TokenRequest, Tokens

if TYPE_CHECKING:
    from gate.net.http import HttpClient


@dataclass(frozen=True, slots=True, kw_only=True)
class _SignedInContext(AgentContext):
    tokens: Tokens

    def http_client(self) -> "HttpClient":
        from gate.net.http import HttpClient

        return HttpClient(self.env, self.tokens)


def with_tokens(settings: ServedSettings, context: AgentContext) -> AgentContext:
    """A context whose HTTP clients send a token to the agent's server, if the settings have `auth`."""
    if (auth := settings.auth) is None:
        return context
    login = f"{quote(auth.client_id, safe='')}:{quote(auth.client_secret, safe='')}"
    context.redactor.add([auth.client_secret, login])
    body = {"grant_type": "client_credentials", "scope": auth.scope, "audience": auth.audience}
    headers = {"content-type": FORM}
    if auth.send_in == "body":
        body |= {"client_id": auth.client_id, "client_secret": auth.client_secret}
    else:
        headers["authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
    request = TokenRequest(auth.token_url, body, headers, "the keys under `auth`")
    same = {field.name: getattr(context, field.name) for field in fields(AgentContext)}
    return _SignedInContext(**same, tokens=Tokens(request, settings.address, context.redactor))


@dataclass(eq=False)
class RenewsTokenFirst:
    """Gets a token before each message if one is due, so that this is no part of the agent's latency."""

    agent: Agent
    client: "HttpClient"

    @contextlib.asynccontextmanager
    async def converse(self, conversation: Conversation) -> AsyncIterator[SendMessage]:
        async def send(message: Message) -> Reply:
            asked = time.perf_counter()
            await self.client.session().token()
            message.sent += time.perf_counter() - asked
            return await send_to_agent(message)

        await self.client.session().token()
        async with self.agent.converse(conversation) as send_to_agent:
            yield send
