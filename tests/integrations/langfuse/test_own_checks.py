"""A team's own checks, and keys from `env_file`."""

import shutil

from tests.support.project import ROOT


def test_they_are_scores_and_expected_output_like_any_other(project, langfuse):
    shutil.copytree(ROOT / "examples/sqlite", project.path, dirs_exist_ok=True)
    hub = langfuse()
    with (project.path / "gate.yaml").open("a") as file:
        file.write("env_file: .env\n")
    project.write({".env": "".join(f"{name}={project.env.pop(name)}\n" for name in hub.env)})
    assert project.run().code == 0
    names = {score["name"] for score in hub.scores.values()}
    assert {"check: python", "check: json (turn 3)", "check: json_schema (turn 3)", "check: tool_called"} <= names
    assert "checks:refund_equals_total" in str(hub.items)
