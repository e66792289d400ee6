import pytest
from hypothesis import settings

from tests.support.project import Project
from tests.support.server import Server

ECHO = """
    def reply(request):
        return {"reply": "You said: " + request["message"], "tool_calls": []}
"""

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=100)
settings.load_profile("seeded")


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture
def serve():
    """Starts loopback servers that stop when the test ends."""
    servers = []

    def start(respond, **options):
        servers.append(Server(respond, **options))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()


@pytest.fixture
def play(project):
    """Runs cases against an agent that echoes, with a server as the judge. Further keys go into gate.yaml."""

    def run(server, cases, *arguments, env=None, **settings):
        config = {
            "agent": {"type": "python", "function": "agent:reply"},
            "judge": server and {"model": "m", "base_url": server.url} | settings.pop("judge", {}),
            "prices": {"m": {"input": 1000, "output": 2000}},
        }
        if not (project.path / "agent.py").exists():
            project.write({"agent.py": ECHO})
        project.write({"gate.yaml": config | settings, "cases/all.yaml": {"cases": cases}})
        return project.run(*arguments, env=env)

    return run
