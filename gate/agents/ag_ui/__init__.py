"""The `ag-ui` agent: an endpoint that answers each run of a thread with AG-UI's events."""

from functools import partial
from typing import Literal

from gate.agents.ag_ui.thread import Thread
from gate.agents.base import Adapter
from gate.agents.protocol import ChatSettings, connect_chat


class AgUiSettings(ChatSettings):
    type: Literal["ag-ui"]


ADAPTER = Adapter(AgUiSettings, partial(connect_chat, Thread))
