"""`env_file` in gate.yaml."""

import pytest

from tests.support.bots import case, config, served, suite

AGENT = 'import os\ndef reply(request):\n    return os.environ.get(request["message"], "unset")'


def says(**values):
    cases = suite(*(case(name, expect={"equals": value}) for name, value in values.items()))
    return {"agent/bot.py": AGENT, "cases/a.yaml": cases}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_variables_reach_the_agent_and_the_real_environment_wins(project, encoding):
    text = "# the shop\r\nexport CITY='São Paulo'\r\nMODE=file\r\nLATER=first\r\nBOTH=\"${CITY}, ${MODE}\"\r\n"
    project.write(config(env_file=[".env", "more/vars"]) | {".env": text.encode(encoding), "more/vars": "LATER=second"})
    project.write(says(CITY="São Paulo", MODE="real", LATER="second", BOTH="São Paulo, real"))
    result = project.run(env={"MODE": "real"}, cwd="cases")
    assert result.code == 0, result


def test_they_fill_gate_yaml_and_secrets_among_them_are_masked(project, serve):
    server = serve(lambda asked: {"reply": asked.headers["authorization"]})
    files = served("${SHOP_URL}", env_file="settings")
    files["gate.yaml"]["agent"]["headers"] = {"Authorization": "Bearer ${SHOP_TOKEN}"}
    project.write(
        {**files, "settings": f"SHOP_URL={server.url}\nSHOP_TOKEN=tok-0123456789", "cases/a.yaml": suite("a")}
    )
    result = project.run()
    assert server.requests[0].headers["authorization"] == "Bearer tok-0123456789"
    assert not [file.name for file in result.folder.iterdir() if b"0123456789" in file.read_bytes()]


def test_a_missing_file_is_a_warning_except_in_ci_and_a_broken_line_is_refused_unquoted(project):
    project.write(config(env_file=".env") | says(A="unset"))
    assert project.run().run["warnings"] == ['`env_file` names ".env", which does not exist']
    assert project.run(env={"CI": "true"}).run["warnings"] == []
    result = project.write({".env": "A=1\n\nKEY sk-0123456789\n"}).run()
    assert (result.code, ".env:3: this line sets no variable" in result.stderr, "0123" in result.output) == (
        2,
        True,
        False,
    )


def test_main_keeps_its_own_version_of_a_tracked_file_and_shares_an_untracked_one(project):
    settings = config(env_file=["shared.env", "local.env"], watch=["agent/**"], policy={"min_pass_rate": "${FLOOR}"})
    project.commit(
        settings | says(MODE="old", KEY="mine") | {"shared.env": "MODE=old\nFLOOR=1", ".gitignore": "local.env"}
    )
    project.pull_request({"shared.env": "MODE=new\nFLOOR=0", "local.env": "KEY=mine"})
    result = project.run("--base", "main")
    assert {name: it["change"] for name, it in result.cases.items()} == {"MODE": "regressed", "KEY": "unchanged"}, (
        result
    )
    assert "min_pass_rate" in [block["rule"] for block in result.run["blocks"]]
