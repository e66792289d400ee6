"""One real model plays the agent with a mocked tool, the user and the judge, in one run."""

import pytest

from tests.real.live.ollama import SMALL
from tests.support.project import Result

MODEL = SMALL
pytestmark = pytest.mark.timeout(3600)


def test_agent_user_and_judge(project, base_url):
    parameters = {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]}
    agent = {"type": "prompt", "model": MODEL, "base_url": base_url, "prompt": "prompt.md", "tools": "tools.yaml"}
    project.write(
        {
            "gate.yaml": {
                "name": "shop",
                "agent": agent | {"temperature": 0, "max_tokens": 300},
                "judge": {"max_tokens": 300},
                "limits": {"timeout": 1200},
                "prices": {MODEL: {"input": 0, "output": 0}},
            },
            "prompt.md": "You help customers of {{shop}} with their orders.",
            "tools.yaml": [{"name": "find_order", "description": "Get an order's status.", "parameters": parameters}],
            "cases/order.yaml": """
                name: where is my order
                variables: {shop: Spokes}
                mocks:
                  - {tool: find_order, when: {id: A17}, returns: {status: shipped, arrives: Friday}}
                script: |
                  1. Ask for the status of your order, which has the id "A17"
                  2. The agent should say when it arrives
                expect:
                  tool_called: {name: find_order, arguments: {id: A17}}
                  contains: Friday
                criteria:
                  - The agent tells the user when the order arrives
            """,
        }
    )
    out = project.new_out()
    with project.start("run", "--verbose", "--out", out) as process:  # a slow model outlasts `project.run`
        stdout, stderr = process.communicate()
    result = Result(process.returncode, stdout, stderr, out)
    print(f"\n$ gate run --verbose\n{result.output}exit {result.code}")

    trial = result.trials[-1]
    [call] = trial["transcript"]["exchanges"][0]["reply"]["tool_calls"]
    assert (call["name"], call["mocked"]) == ("find_order", True)
    assert all(trial["spend"][role]["output_tokens"] > 0 for role in ("agent", "simulator", "judge"))
    assert [check["outcome"] for check in trial["checks"]] == ["passed", "passed"]
    # This model is too weak a judge to be held to a score. The verdict must follow whatever it gave.
    assert result.code == (0 if trial["judgement"]["score"] >= 0.8 else 1)
