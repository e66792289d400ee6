"""The `rasa` agent: a Rasa server, and a stand-in for its action server."""

from gate.agents.base import Adapter
from gate.agents.rasa.agent import connect
from gate.agents.rasa.settings import RasaSettings

ADAPTER = Adapter(RasaSettings, connect)
