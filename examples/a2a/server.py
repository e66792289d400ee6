"""A support agent, served with a2a-sdk. It keeps one conversation for each A2A context."""

import json
import os
from pathlib import Path

from a2a.helpers import new_task_from_user_message, new_text_part
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface
from openai import AsyncOpenAI
from orders import cancel_order, find_order
from starlette.applications import Starlette

PROMPT = Path(__file__).with_name("prompt.md").read_text()
MODEL = os.environ.get("MODEL", "gpt-4o-mini")
FUNCTIONS = {function.__name__: function for function in (find_order, cancel_order)}
PARAMETERS = {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]}
TOOLS = [
    {"type": "function", "function": {"name": name, "description": function.__doc__, "parameters": PARAMETERS}}
    for name, function in FUNCTIONS.items()
]
client = AsyncOpenAI()


async def answer(messages):
    while True:
        async with client.chat.completions.stream(model=MODEL, messages=messages, tools=TOOLS) as stream:
            message = (await stream.get_final_completion()).choices[0].message
        messages.append(message)
        if not message.tool_calls:
            return message.content
        for call in message.tool_calls:
            result = FUNCTIONS[call.function.name](**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})


class Support(AgentExecutor):
    def __init__(self):
        self.conversations = {}

    async def execute(self, context, event_queue):
        task = context.current_task or new_task_from_user_message(context.message)
        if not context.current_task:
            await event_queue.enqueue_event(task)
        updater = TaskUpdater(event_queue, task.id, task.context_id)
        await updater.start_work()
        messages = self.conversations.setdefault(task.context_id, [{"role": "system", "content": PROMPT}])
        messages.append({"role": "user", "content": context.get_user_input()})
        await updater.add_artifact([new_text_part(await answer(messages))])
        await updater.complete()

    async def cancel(self, context, event_queue):
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


interface = AgentInterface(url="https://support.example.com/a2a", protocol_binding="JSONRPC", protocol_version="1.0")
card = AgentCard(
    name="Support",
    description="Finds and cancels orders.",
    version="1.0.0",
    supported_interfaces=[interface],
    capabilities=AgentCapabilities(streaming=True),
)
handler = DefaultRequestHandler(Support(), InMemoryTaskStore(), card)
app = Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/a2a")])
