"""Opens the adapter that an `agent` block names."""

import contextlib
import importlib
from collections.abc import AsyncIterator
from typing import Any

from gate.agents.base import Abilities, Agent, AgentContext
from gate.config.agents import AgentSettings, ServedSettings


def abilities(settings: AgentSettings) -> Abilities:
    found: Abilities = _adapter(settings).abilities(settings)
    return found


@contextlib.asynccontextmanager
async def open_agent(settings: AgentSettings, site: AgentContext) -> AsyncIterator[Agent]:
    """Start the agent where we must, and wait until it is ready. Raises CannotTell where it never is."""
    async with contextlib.AsyncExitStack() as stack:
        if isinstance(settings, ServedSettings) and (settings.start or settings.ready):
            from gate.agents.server import serve

            settings = await stack.enter_async_context(serve(settings, site))
        yield await stack.enter_async_context(_adapter(settings).connect(settings, site))


def _adapter(settings: AgentSettings) -> Any:
    return importlib.import_module(f"gate.agents.{settings.adapter}")
