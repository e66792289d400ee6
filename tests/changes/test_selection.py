"""Changes that select cases whatever `watch` and `ignore` say, and changes that count as edits of the cases."""

import pytest

from tests.support.bots import answers, case, config, in_repo, served, suite
from tests.support.model import model

NARROW = {"watch": "prompts/**", "ignore": ["*.md", "*.lock", "*.txt"]}


def test_the_agents_own_prompt_selects_under_ignore(project, serve):
    server = serve(model(lambda call: "ok" if "Be good" in str(call.messages) else "no"))
    agent = {"type": "prompt", "prompt": "my prompt.md", "model": "scripted", "base_url": server.url}
    project.commit({**config(agent=agent, **NARROW), "my prompt.md": "Be good", "cases/a.yaml": case("a")})
    project.pull_request({"my prompt.md": "Be bad"})
    result = project.run("--base", "main")
    assert (result.code, result.run["selection"]) == (1, "1 case, as my prompt.md changed")


@pytest.mark.parametrize(
    ("command", "file"),
    [
        ("python -m shop.main", "src/shop/main.py"),
        ("cd server && uvicorn app:api --port 1", "server/app.py"),
        ("cd server && uvicorn app:api --port 1", "server/uv.lock"),
        ("./run.sh", "server/app.py"),
        ("node $GITHUB_WORKSPACE/bot.js --prompt=system.md", "bot.js"),
        ("node bot.js --prompt=system.md", "system.md"),
        ("true", "requirements.txt"),
        ("true", "prompts/uv.lock"),
    ],
)
def test_files_that_the_config_names_and_dependency_files_always_select(project, command, file):
    files = {"run.sh": "cd server\nexec python app.py", "server/app.py": "", file: "", "cases/a.yaml": case("a")}
    project.commit(config(agent={"type": "command", "command": command}, **NARROW) | files)
    project.pull_request({file: "# changed"})
    assert f"1 case, as {file} changed" in project.gate("run", "--base", "main", "--estimate").stdout


def test_lists_the_changed_files_that_selected_nothing(project):
    cases = suite("a", case("b", watch="billing/**"))
    project.commit(in_repo(cases, {"a": "ok", "b": "ok"}, **NARROW) | {"prompts/x": "", "billing/x": ""})
    project.pull_request({"README.md": "", "agent/helper.py": "", "website/package.json": "{}"})
    nothing = project.run("--base", "main")
    assert nothing.run["selected_nothing"] == ["agent/helper.py", "website/package.json", "README.md"]
    for shown in (nothing.stdout, nothing.text("comment.md").replace("\\", ""), nothing.text("report.html")):
        assert "agent/helper.py, website/package.json, README.md" in shown
    project.commit({"billing/x": "new"})
    some = project.run("--base", "main")
    assert (list(some.cases), some.run["selected_nothing"]) == (["b"], nothing.run["selected_nothing"])
    assert "README.md selected nothing" in some.stdout


ASKS_FOR_A_MOCK = "def reply(request): return str(request.mock('stock', {}).get('result'))"


@pytest.mark.parametrize("mocks", [[{"tool": "stcok", "returns": "ok"}], [{"tool": "stock", "returns": "no"}], []])
def test_changing_the_configs_mocks_edits_the_cases(project, mocks):
    own = case("own", mocks=[{"tool": tool, "returns": "no"} for tool in ("stock", "stcok")])
    files = {"agent/bot.py": ASKS_FOR_A_MOCK, "cases/all.yaml": suite("a", own)}
    project.commit(config(mocks=[{"tool": "stock", "returns": "ok"}]) | files)
    project.pull_request(config(mocks=mocks))
    result = project.run("--base", "main")
    assert (result.code, result.run["reasons"]) == (1, ["1 new or edited case failed"]), result
    assert {name: case["edited"] for name, case in result.cases.items()} == {"a": True, "own": False}


@pytest.mark.parametrize("committed_first", [True, False])
def test_warns_once_the_agent_has_changed_since_its_record(project, committed_first):
    project.commit({"README.md": ""})
    project.write(in_repo(suite("a", "b"), {"a": "ok"}, baseline={"file": "baseline.json"}, ignore="*.md"))
    recorded_at = project.commit() if committed_first else project.git("rev-parse", "HEAD")
    assert project.gate("baseline").code == 0
    project.commit()
    project.commit({"README.md": "no change of the agent", "cases/more.yaml": case("c", "a")})
    project.pull_request({"agent/notes.txt": ""})
    fresh = project.run("--base", "main", "a", "b")
    assert not any("has changed since" in warning for warning in fresh.run["warnings"])
    assert f"at commit {recorded_at[:7]}" in fresh.run["baseline_note"]

    project.git("checkout", "-q", "main")
    project.commit(answers(a="ok", b="ok"))
    project.pull_request(answers(a="ok"))
    stale = project.run("--base", "main", "a", "b")
    assert "the agent has changed since baseline.json was recorded on 20" in stale.run["warnings"][0]


def test_a_missing_record_and_a_failing_case_is_no_pass(project, serve):
    server = serve(lambda asked: {"reply": "ok" if asked.json["message"] == "a" else "no"})
    settings = served(server.url, policy={"min_pass_rate": 0.5})
    settings["gate.yaml"]["baseline"] = {"file": "baseline.json"}
    project.write({**settings, "cases/all.yaml": suite("a", "b")})
    assert (project.run("a").code, project.run().code) == (0, 3)
