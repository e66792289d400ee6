"""A support agent, built with pydantic-ai and served over AG-UI."""

import os
from pathlib import Path

from orders import cancel_order, find_order
from pydantic_ai import Agent
from pydantic_ai.ui.ag_ui import AGUIAdapter
from starlette.applications import Starlette
from starlette.routing import Route

agent = Agent(
    f"openai-chat:{os.environ.get('MODEL', 'gpt-4o-mini')}",
    instructions=Path(__file__).with_name("prompt.md").read_text(),
    tools=[find_order, cancel_order],
)


async def run(request):
    return await AGUIAdapter.dispatch_request(request, agent=agent)


app = Starlette(routes=[Route("/agent", run, methods=["POST"])])
