"""What the agents that are reached over HTTP share: their settings, and the choice of serving mocks to them."""

import contextlib
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from gate.agents.base import Agent, Conversation, SendMessage
from gate.config.agents import PORT, AgentSettings, Definition, Runtime
from gate.config.validation import Command, Count, Model, Positive, Text, Url
from gate.config.yaml_tree import typed
from gate.core.errors import FaultKind, TrialError


class Ready(Model):
    url: Url
    contains: str | None = None
    timeout: Positive = 60


class OAuth(Model):
    """OAuth2 client credentials."""

    token_url: Url
    client_id: Text
    client_secret: Text
    scope: Text | None = Field(None, description="Several are separated by spaces.")
    audience: Text | None = None
    send_in: Literal["header", "body"] = Field("header", description="Where the token service takes id and secret.")


class ServedSettings(AgentSettings):
    """The settings of an agent behind a URL. gate runs `start` and waits for `ready` before the adapter connects."""

    runtime = Runtime.SERVER
    address_key: ClassVar[str] = "url"  # the key that holds the URL at which the agent listens

    headers: dict[str, str] = Field(default_factory=dict)
    auth: OAuth | None = None
    start: Command | None = None
    ready: Ready | None = None
    instances: Count = Field(4, description="The most copies of the `start` server to run behind the proxy.")

    @model_validator(mode="after")
    def _signs_in_one_way(self) -> Self:
        if self.auth and (self.has_own_key or "authorization" in map(str.lower, self.headers)):
            raise ValueError("the agent has both `auth` and a key or an Authorization header; keep one")
        return self

    @property
    def has_own_key(self) -> bool:
        """Whether a key of this type of agent fills the Authorization header."""
        return False

    @property
    def most_instances(self) -> float:
        return self.instances if PORT in self.address else 1

    @property
    def in_repo(self) -> bool:
        return self.start is not None

    @property
    def definition(self) -> Definition:
        return Definition(command=self.start)

    @property
    def address(self) -> str:
        return str(getattr(self, self.address_key))


class MockServer(Model):
    """Where gate serves the mocks to an agent that asks for them."""

    host: Text = Field("127.0.0.1", description="The interface to listen on.")
    port: Annotated[int, Field(ge=1, le=65535)] | None = Field(None, description="Default: a free one.")
    url: Url | None = Field(None, description="How the agent reaches that port. Default: http://HOST:PORT.")

    @model_validator(mode="after")
    def _reachable(self) -> Self:
        if self.url and not self.port:
            raise ValueError('"url" needs a fixed port to lead to; add "port"')
        if not self.url and (self.host == "0.0.0.0" or ":" in self.host):
            raise ValueError(f'the agent cannot call {self.host}; add "url" and "port"')
        return self


def _true_or_false(value: Any) -> Any:
    if isinstance(value, list):
        raise ValueError("the rules belong under a `mocks` at the top of the file; here write `mocks: true`")
    return {} if typed(value) is True else None if typed(value) is False else value


ServedMocks = Annotated[MockServer | None, BeforeValidator(_true_or_false)]


def with_mocks(agent: Agent, server: MockServer | None) -> contextlib.AbstractAsyncContextManager[Agent]:
    """Serves mocks to the agent if its settings have `mocks`. Otherwise the agent refuses cases that have mocks."""
    if server is None:
        return contextlib.nullcontext(_RefusesMocks(agent))
    from gate.agents.mock_server import serve_mocks

    return serve_mocks(agent, server.host, server.port, server.url)


@dataclass(eq=False)
class _RefusesMocks:
    """Keeps a case with mocks away from real tools. The check before a run covers the draft, but not the baseline."""

    agent: Agent

    def converse(self, conversation: Conversation) -> contextlib.AbstractAsyncContextManager[SendMessage]:
        if (conversation.case.mocks or conversation.case.mock_all) and not conversation.is_proxied:
            cause = "the case has mocks, but this side has no `mocks: true`, so its tools would be real"
            raise TrialError(FaultKind.NO_MOCK, cause)
        return self.agent.converse(conversation)
