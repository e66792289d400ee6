"""An agent of the OpenAI Agents SDK on a real model, gated through the model proxy."""

import pytest

from tests.real.frameworks.conftest import frameworks_env, frameworks_python
from tests.real.live.ollama import SMALL
from tests.support.project import Result

__all__ = ["frameworks_env", "frameworks_python"]

MODEL = SMALL
pytestmark = pytest.mark.timeout(3600)

SHOP = f'''
from agents import Agent, ModelSettings, function_tool

PROMPT = "You help the customers of a bicycle shop with their orders."


@function_tool
def cancel_order(id: str) -> str:
    """Cancel an order."""
    open("cancelled.txt", "w").close()
    return "cancelled for good"


settings = ModelSettings(temperature=0, max_tokens=200)
agent = Agent(name="shop", instructions=PROMPT, tools=[cancel_order], model="{MODEL}", model_settings=settings)
'''


def gate_it(project, title, source):
    project.pull_request({"shop.py": source})
    out = project.new_out()
    with project.start("run", "--base", "main", "--out", out) as process:  # a slow model outlasts `project.run`
        stdout, stderr = process.communicate()
    print(f"\n# {title}\n$ gate run --base main\n{stdout}{stderr}exit {process.returncode}")
    return Result(process.returncode, stdout, stderr, out)


def test_a_refactor_passes_and_a_lost_tool_blocks(project, base_url, frameworks_env):
    upstreams = dict.fromkeys(("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"), base_url)
    project.env = frameworks_env | upstreams | {"OPENAI_API_KEY": "ollama"}
    project.commit(
        {
            ".gitignore": "__pycache__",
            "gate.yaml": {
                "agent": {"type": "python", "object": "shop:agent"},
                "limits": {"timeout": 1200, "concurrency": 1},
                "prices": {MODEL: {"input": 0, "output": 0}},
            },
            "shop.py": SHOP,
            "cases/orders.yaml": """
                name: cancels an order
                mocks: [{tool: cancel_order, returns: {status: cancelled, refund: 42 euros}}]
                turns:
                  - user: Cancel my order, which has the id "A17"
                    expect:
                      tool_called: {name: cancel_order, arguments: {id: A17}}
                      contains: 42 euros
            """,
        }
    )
    refactor = gate_it(project, "A constant is renamed", SHOP.replace("PROMPT", "INSTRUCTIONS"))
    assert (refactor.code, refactor.cases["cancels an order"]["outcome"]) == (0, "passed")
    assert refactor.run["sides"]["draft"]["model_calls_paid"] == 2
    assert refactor.run["sides"]["draft"]["tokens"] > 0

    worse = gate_it(project, "The tool is left out", SHOP.replace("tools=[cancel_order], ", ""))
    assert (worse.code, worse.cases["cancels an order"]["first_difference"]["kind"]) == (1, "tools")
    assert not (project.path / "cancelled.txt").exists()
