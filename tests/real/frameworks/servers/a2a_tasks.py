"""An a2a-sdk server with no model, whose tasks end as the message says. It has only the routes of one binding."""

import os
from collections import Counter

from a2a.helpers import new_task_from_user_message, new_text_message, new_text_part
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface
from starlette.applications import Starlette

BINDING, VERSION = os.environ["FORM"].split()
turns = Counter()


class Tasks(AgentExecutor):
    async def execute(self, context, event_queue):
        said = context.get_user_input()
        turns[context.context_id] += 1
        count = f"Turn {turns[context.context_id]}."
        if said == "message":
            await event_queue.enqueue_event(new_text_message(count, context_id=context.context_id))
            return
        task = context.current_task or new_task_from_user_message(context.message)
        if not context.current_task:
            await event_queue.enqueue_event(task)
        updater = TaskUpdater(event_queue, task.id, task.context_id)

        def message(text):
            return updater.new_agent_message([new_text_part(text)])

        await updater.start_work(message("Searching"))
        if said == "ask":
            await updater.add_artifact([new_text_part("A draft.")])
            await updater.requires_input(message("Which order?"))
        elif said == "fail":
            await updater.add_artifact([new_text_part("Half of")])
            await updater.failed(message("the database is down"))
        elif said == "reject":
            await updater.reject(message("I do not do that."))
        else:
            text = f"Resumed with {said}." if context.current_task else count
            await updater.add_artifact([new_text_part(text[:3])], artifact_id="answer")
            await updater.add_artifact([new_text_part(text[3:])], artifact_id="answer", append=True, last_chunk=True)
            await updater.complete()

    async def cancel(self, context, event_queue):
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


card = AgentCard(
    name="Tasks",
    description="Ends tasks as it is told.",
    version="1",
    supported_interfaces=[
        AgentInterface(url="http://127.0.0.1/a2a", protocol_binding=BINDING, protocol_version=VERSION)
    ],
    capabilities=AgentCapabilities(streaming=os.environ["STREAMS"] == "streaming"),
)
handler = DefaultRequestHandler(Tasks(), InMemoryTaskStore(), card)
if BINDING == "JSONRPC":
    routes = create_jsonrpc_routes(handler, "/a2a", enable_v0_3_compat=VERSION == "0.3")
else:
    routes = create_rest_routes(handler, enable_v0_3_compat=VERSION == "0.3", path_prefix="/a2a")
app = Starlette(routes=[*create_agent_card_routes(card), *routes])
