"""The table of adapters. An adapter's module is imported when a config first names its type."""

import contextlib
import importlib
from collections.abc import AsyncIterator, Iterator, Mapping

from gate.agents.base import Adapter, Agent, AgentContext
from gate.agents.oauth import RenewsTokenFirst, with_tokens
from gate.agents.seen_by_user import SeenByUser
from gate.agents.served import ServedSettings
from gate.agents.server_process import ExplainedByLog, run_server
from gate.config.agents import AgentSettings, AgentTypes

_MODULES = {
    "http": "gate.agents.http",
    "python": "gate.agents.python",
    "command": "gate.agents.command",
    "openai": "gate.agents.openai",
    "a2a": "gate.agents.a2a",
    "ag-ui": "gate.agents.ag_ui",
    "ai-sdk": "gate.agents.ai_sdk",
    "prompt": "gate.agents.prompt",
    "rasa": "gate.agents.rasa",
    "watsonx": "gate.agents.watsonx",
}


def _adapter(agent_type: str) -> Adapter[AgentSettings]:
    adapter: Adapter[AgentSettings] = importlib.import_module(_MODULES[agent_type]).ADAPTER
    return adapter


class _LazyAgentTypes(Mapping[str, type[AgentSettings]]):
    def __getitem__(self, agent_type: str) -> type[AgentSettings]:
        return _adapter(agent_type).settings

    def __iter__(self) -> Iterator[str]:
        return iter(_MODULES)

    def __len__(self) -> int:
        return len(_MODULES)


AGENT_TYPES: AgentTypes = _LazyAgentTypes()


def open_agent(settings: AgentSettings, context: AgentContext) -> contextlib.AbstractAsyncContextManager[Agent]:
    """Starts the agent if gate has to, and waits until it is ready. Raises CannotTell if it never is."""
    if proxy := settings.model_proxy:
        from gate.agents.proxied import open_proxied

        return open_proxied(settings, proxy, context, _open_one)
    return _open_one(settings, context)


@contextlib.asynccontextmanager
async def _open_one(settings: AgentSettings, context: AgentContext) -> AsyncIterator[Agent]:
    async with contextlib.AsyncExitStack() as stack:
        if isinstance(settings, ServedSettings) and (settings.start or settings.ready):
            settings = await stack.enter_async_context(run_server(settings, context))
        if isinstance(settings, ServedSettings):
            context = with_tokens(settings, context)
        agent = await stack.enter_async_context(_adapter(settings.type).connect(settings, context))
        if isinstance(settings, ServedSettings) and settings.auth:
            agent = RenewsTokenFirst(agent, await stack.enter_async_context(context.http_client()))
        yield SeenByUser(ExplainedByLog(agent, context.log) if isinstance(settings, ServedSettings) else agent)
