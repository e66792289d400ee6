"""The `a2a` agent: a server that speaks the Agent2Agent protocol, in version 1.0 or 0.3."""

from gate.agents.a2a.agent import A2aSettings, connect
from gate.agents.base import Adapter

ADAPTER = Adapter(A2aSettings, connect)
