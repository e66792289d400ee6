"""Holds the replies of every adapter to the definition in `gate.core.reply`."""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass

from gate.agents.base import Agent, Conversation, Message, SendMessage
from gate.core.reply import visible_text
from gate.core.transcript import Reply


@dataclass(eq=False)
class SeenByUser:
    """The registry puts this around every agent, so runs, load tests and `gate record` all get the same text."""

    agent: Agent

    @contextlib.asynccontextmanager
    async def converse(self, conversation: Conversation) -> AsyncIterator[SendMessage]:
        async def send(message: Message) -> Reply:
            reply = await send_to_agent(message)
            reply.text = visible_text(reply.text)
            return reply

        async with self.agent.converse(conversation) as send_to_agent:
            yield send
