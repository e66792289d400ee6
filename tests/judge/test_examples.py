import json
import shutil

import pytest

from tests.support.model import Says, judgement, model
from tests.support.project import ROOT


def stand_in(call):
    if call.body.get("tools"):
        order = {"id": "A-1" if "A-1" in call.text else "Z-9"}
        if call.messages[-1]["role"] == "user":
            return Says(tools=[("find_order", order)])
        return Says(tools=[("refund", order)]) if json.loads(call.last).get("status") else "That is all."
    if call.ids("c"):
        return judgement(call)
    return "yes" if "yes or no" in call.last else "A-17 [END]" if "Agent: " in call.last else "Where is my saddle?"


@pytest.mark.parametrize("name", ["judged", "sandbox", "simulated"])
def test_the_example_passes(project, serve, name):
    shutil.copytree(ROOT / "examples" / name, project.path, dirs_exist_ok=True)
    result = project.run(env={"OPENAI_BASE_URL": serve(model(stand_in)).url})
    assert result.code == 0, result
    assert [case["outcome"] for case in result.run["cases"]] == ["passed", "passed"]
