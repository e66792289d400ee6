import json
from pathlib import Path

import pytest

from tests.support.providers import provider, provider_env

AGENT = Path(__file__).parents[1].joinpath("support/tool_agent.py").read_text()
FUNCTION = {"type": "python", "function": "agent:reply", "proxy": True}


class Shop:
    """A project with the agent of tool_agent.py behind the proxy, and a scripted model."""

    def __init__(self, project, serve):
        self.project = project
        self._serve = serve
        self._log = project.path.parent / "tools.log"
        self._log.touch()

    def prepare(self, script, cases, code="", agent=FUNCTION, **settings):
        """`code` is added to the agent's."""
        self.model = provider(script)
        self.server = self._serve(self.model)
        self.project.env = provider_env(self.server) | {"TOOL_LOG": str(self._log)} | self.project.env
        files = {"gate.yaml": {"agent": agent, **settings}, "agent.py": AGENT + code, "cases/a.yaml": {"cases": cases}}
        return self.project.write(files)

    def play(self, *arguments, **options):
        return self.prepare(*arguments, **options).run()

    def logged(self, kind):
        return [value for what, value in map(json.loads, self._log.read_text().splitlines()) if what == kind]


@pytest.fixture
def shop(project, serve):
    return Shop(project, serve)
