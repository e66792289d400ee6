"""Replay with the real frameworks and the providers' own clients, against a scripted model."""

import shutil
from pathlib import Path

import pytest
import yaml

from tests.real.frameworks.test_clients import CLIENTS, TOOLS, script
from tests.real.frameworks.test_clients import cases as client_cases
from tests.real.frameworks.test_objects import FRAMEWORKS, call, obedient_model, shop_model
from tests.replay.conftest import same
from tests.support.model import Says
from tests.support.project import ROOT
from tests.support.providers import provider, provider_env

LIMITS = {"concurrency": 2, "max_trials": 12}
GREETINGS = [
    {"name": f"greets {name}", "turns": [{"user": f"Hello, I am {name}", "expect": {"contains": "Welcome"}}]}
    for name in ("Ada", "Bo", "Cy")
]


def without_keys(env):
    return {name: "" for name in env if name.endswith("API_KEY")}


@pytest.mark.parametrize("name", ["openai-agents", "langgraph", "pydantic-ai"])
def test_a_refactor_is_free_and_a_changed_tool_pays_only_for_its_cases(project, serve, frameworks_env, name):
    shutil.copytree(ROOT / "examples" / name, project.path, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*"))
    model = provider(lambda seen: Says("Welcome") if seen.user.startswith("Hello") else shop_model(seen))
    server = serve(model)
    project.env = frameworks_env | provider_env(server)
    config = yaml.safe_load((project.path / "gate.yaml").read_text()) | {"limits": LIMITS}
    project.commit({".gitignore": "__pycache__", "gate.yaml": config, "cases/hello.yaml": {"cases": GREETINGS}})
    assert project.gate("history", "update").code == 0
    recorded, source = len(server.requests), (project.path / "shop.py").read_text()

    project.pull_request({"shop.py": source.replace("PROMPT", "INSTRUCTIONS")})
    refactor = project.run("--base", "main", env=without_keys(project.env))
    assert (refactor.code, same(refactor), len(server.requests)) == (0, list(refactor.cases), recorded), refactor

    (tools,) = (file for file in project.path.glob("*.py") if '"packing"' in file.read_text())
    project.git("checkout", "-q", "main")
    project.pull_request({tools.name: tools.read_text().replace('"packing"', '"being packed"')})
    tool = project.run("--base", "main")
    assert (tool.code, tool.cases.keys() - same(tool)) == (0, {"cancels an order that is still being packed"}), tool
    paid = model.seen[recorded:]
    assert {seen.user for seen in paid} == {"Please cancel order A-1"}
    replayed = refactor.run["sides"]["draft"]["model_calls_replayed"]
    print(f"\n{name}: history paid {recorded} calls, the refactor replayed {replayed}, the tool paid {len(paid)}")


@pytest.mark.parametrize("code", CLIENTS.values(), ids=CLIENTS)
def test_a_client_is_replayed_without_its_key_streamed_or_not(project, serve, frameworks_env, tmp_path, code):
    server = serve(provider(script))
    azure = {"AZURE_OPENAI_ENDPOINT": server.url, "AZURE_OPENAI_API_KEY": "azure-0123456789abcdef"}
    project.env = frameworks_env | provider_env(server) | azure | {"REFUNDS": str(tmp_path / "refunds")}
    config = {"agent": {"type": "python", "function": "agent:reply", "proxy": True}, "limits": LIMITS}
    files = {".gitignore": "__pycache__", "gate.yaml": config, "agent.py": TOOLS + code, "prompt.txt": "In a shop."}
    project.commit(files | {"cases/shop.yaml": {"cases": client_cases(False) + client_cases(True)}})
    assert project.gate("history", "update", "--repeat", "1").code == 0
    recorded = len(server.requests)

    project.pull_request({"agent.py": TOOLS + code.replace("history", "said").replace("config =", "config: dict =")})
    refactor = project.run("--base", "main", env=without_keys(project.env))
    assert (refactor.code, len(same(refactor)), len(server.requests)) == (0, 4, recorded), refactor
    assert not (tmp_path / "refunds").exists()


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_an_inner_agent_that_goes_around_the_proxy_is_never_the_same_as_main(project, serve, frameworks_env, framework):
    server = serve(provider(obedient_model))
    project.env = frameworks_env | provider_env(server) | {"DIRECT_URL": f"{server.url}/v1"}
    shutil.copytree(Path(__file__).with_name("objects"), project.path, dirs_exist_ok=True)
    asks = {"plain": "Hello", "delegates": call("delegate", input=call("look", item="bell"))}
    cases = [{"name": name, "turns": [text], "expect": {"regex": "."}} for name, text in asks.items()]
    config = {"agent": {"type": "python", "object": f"with_{framework}:delegating"}, "limits": LIMITS}
    project.commit({".gitignore": "__pycache__", "gate.yaml": config, "cases/a.yaml": {"cases": cases}})
    project.pull_request({"notes.py": ""})
    result = project.run("--base", "main", "--all")
    assert (result.code, same(result)) == (0, ["plain"]), result
    assert any("did not pass through the proxy" in warning for warning in result.run["warnings"])
