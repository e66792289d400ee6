import json

import pytest

from tests.proxy.conftest import AGENT, FUNCTION
from tests.support.model import Says
from tests.support.providers import provider, provider_env

HELLO = {"name": "hello", "turns": [{"user": "Hello", "expect": {"contains": "Welcome"}}]}
ORDER = {"name": "order", "turns": [{"user": "Find my order", "expect": {"tool_called": "find_order"}}]}
REFACTOR = "\n# tidied up\n"
FEW_TRIALS = {"max_trials": 12}


def shop_model(seen):
    """Calls the tool that the user names. Its reply repeats the prompt and the results."""
    for word, tool in (("order", "find_order"), ("refund", "refund")):
        if word in seen.user.lower() and tool not in seen.results:
            return Says(tools=[(tool, {"id": "A-1"})])
    return " ".join(["Welcome.", seen.system, *seen.results.values()])


class Repo:
    """A repository with the agent of tool_agent.py behind the proxy, and a scripted model."""

    def __init__(self, project, serve):
        self.project, self.serve = project, serve
        self._log = project.path.parent / "tools.log"
        self._log.touch()

    def start(self, code="", cases=(HELLO, ORDER), script=shop_model, files=None, **settings):
        """Commits main, whose agent has `code` added to it."""
        self.server = self.serve(provider(script))
        self.project.env = provider_env(self.server) | {"TOOL_LOG": str(self._log)} | self.project.env
        self.code, self.settings = code, {"agent": FUNCTION, "limits": FEW_TRIALS, **settings}
        own = {"gate.yaml": self.settings, "agent.py": AGENT + code, "cases/a.yaml": {"cases": list(cases)}}
        self.project.commit(own | {".gitignore": "__pycache__\n.gate\n.env"} | (files or {}))
        return self

    def change_main(self, code):
        self.code = code
        self.project.git("checkout", "-q", "main")
        self.project.commit({"agent.py": AGENT + code})

    def change(self, *arguments, code=None, files=None, env=None, **settings):
        """Runs a pull request, which by default is a refactor. `code` takes the place of what was added on main."""
        own = {"agent.py": AGENT + (self.code if code is None else code) + REFACTOR}
        self.project.pull_request(own | {"gate.yaml": self.settings | settings} | (files or {}))
        before = len(self.server.requests)
        result = self.project.run("--base", "main", "--all", *arguments, env=env)
        result.requests = self.server.requests[before:]
        return result

    def ran(self):
        """The tools that ran for real."""
        return [value for what, value in map(json.loads, self._log.read_text().splitlines()) if what == "ran"]


def same(result):
    """The names of the cases that the run found to be the same as on main."""
    return [name for name, case in result.cases.items() if case["same_as_main"]]


def played(result, side, purposes=("first", "confirm")):
    return [trial for trial in result.trials if trial["side"] == side and trial["purpose"] in purposes]


def replay_warnings(result):
    return [warning for warning in result.run["warnings"] if "cannot replay" in warning]


@pytest.fixture
def repo(project, serve):
    return Repo(project, serve)
