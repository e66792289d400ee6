"""The `watsonx` agent: an agent on watsonx Orchestrate, in its draft or its live environment."""

from gate.agents.base import Adapter
from gate.agents.watsonx.agent import connect
from gate.agents.watsonx.settings import WatsonxSettings

ADAPTER = Adapter(WatsonxSettings, connect)
