import pytest

from tests.support.bots import BOT, answers, case, config, in_repo, served, suite
from tests.support.project import Project


def test_names_what_regressed_and_what_was_fixed(project):
    project.commit(in_repo(suite("a", "b", "c", "d"), {"a": "ok", "b": "no", "c": "ok"}))
    project.pull_request(answers(a="sorry", b="ok", c="ok"))
    result = project.run("--base", "main")
    assert result.code == 1, result
    assert {name: (case["outcome"], case["change"]) for name, case in result.cases.items()} == {
        "a": ("failed", "regressed"),
        "b": ("passed", "fixed"),
        "c": ("passed", "unchanged"),
        "d": ("failed", "still_failing"),
    }
    assert {name: len(case["draft"]) for name, case in result.cases.items()} == {"a": 12, "b": 4, "c": 3, "d": 1}
    assert (result.run["schema"], result.run["verdict"], result.run["reasons"]) == (1, "block", ["1 case regressed"])
    for shown in ('turn 1, "a": did not say "ok"', "│ sorry", "main 11/11, draft 0/12", "replay: gate run --base "):
        assert shown in result.stdout
    assert "Average score 0.50, failing" in result.stdout
    assert all(result.text(name) for name in ("junit.xml", "comment.md", "report.html"))
    assert len({trial["conversation_id"] for trial in result.trials}) == len(result.trials) == 36
    assert project.git("status", "--porcelain") == ""


def test_compares_the_working_tree_with_the_merge_base(project):
    project.commit(in_repo(suite("a"), {"a": "ok"}))
    project.git("branch", "change")
    project.commit(answers(a="main moved on and broke"))
    project.git("checkout", "-q", "change")
    assert project.gate("run", "--base", "main").code == 0
    again = project.run("--base", "main")
    assert again.run["cases"] == [], "what a run leaves is no change"
    assert "no case is affected" in again.stdout
    project.write(answers(a="not yet committed"))
    assert project.run("--base", "main").cases["a"]["change"] == "regressed"


@pytest.mark.parametrize(
    ("change", "selected"),
    [
        ({"docs/é.md": "x"}, []),
        ({"elsewhere.txt": "x"}, []),
        ({"agent/prompt.txt": "x"}, ["general"]),
        ({"refunds/rules.txt": "x"}, ["own"]),
        ({"billing/rates.txt": "x"}, ["inherits"]),
        ({"cases/general.yaml": case("general", tags=["new tag"])}, ["general"]),
        ({"cases/billing/test-suite.yaml": {"name": "Bills", "watch": "billing/**"}}, ["inherits", "own"]),
        ({"cases/billing/test-suite.yaml": None}, ["inherits", "own"]),
        ({"agent/old.txt": None, "docs/old.txt": "moved out of the watched folder"}, ["general"]),
        (config(watch=["agent/**"], ignore=["docs/**"], name="renamed"), ["general", "inherits", "own"]),
    ],
)
def test_selects_the_cases_that_a_change_can_affect(project, change, selected):
    project.commit(
        {
            **config(watch=["agent/**"], ignore=["docs/**"]),
            "agent/bot.py": "def reply(request): return 'ok'",
            "agent/old.txt": "moved out of the watched folder",
            "cases/general.yaml": case("general"),
            "cases/billing/test-suite.yaml": {"watch": ["billing/**"]},
            "cases/billing/both.yaml": suite("inherits", case("own", watch="refunds/**")),
        }
    )
    project.pull_request(change)
    result = project.run("--base", "main")
    assert (result.code, sorted(result.cases)) == (0, selected), result


def test_a_config_in_a_subfolder_watches_from_the_root(project):
    files = in_repo(suite("a"), {"a": "ok"}, watch=["bots/one/agent/**"])
    project.commit({f"bots/one/{name}": content for name, content in files.items()})
    project.pull_request({"bots/one/agent/answers.txt": "{}"})
    result = project.run("--config", "bots/one/gate.yaml", "--base", "main")
    assert (result.run["name"], result.cases["a"]["id"], result.code) == ("bots/one", "cases/all.yaml::a", 1)
    assert (
        f"gate run --config bots/one/gate.yaml --base {project.git('rev-parse', 'main')[:12]} cases/all.yaml::a"
        in result.stdout
    )


def test_runs_by_path_suite_name_and_tag(project, serve):
    project.write(served(serve(lambda _: {"reply": "ok"}).url))
    project.write(
        {
            "cases/one.yaml": suite("a", case("b", tags="slow"), case("off", enabled=False)),
            "cases/shop/test-suite.yaml": {"name": "Shop Tests", "tags": ["shop"]},
            "cases/shop/two.yaml": suite("c", "c"),
        }
    )

    def ran(*arguments):
        return [case["id"].partition("::")[2] for case in project.run(*arguments).run["cases"]]

    assert ran() == ["a", "b", "c", "c#2"]
    assert ran("cases/one.yaml") == ["a", "b"]
    assert ran("Shop Tests", "off") == ["off", "c", "c#2"]
    assert ran("--tag", "slow", "--tag", "shop") == ["b", "c", "c#2"]
    assert ran("cases/shop/two.yaml::c#2") == ["c#2"]


def test_fetches_the_base_into_a_shallow_clone_or_exits_3(project, tmp_path):
    project.commit(in_repo(suite("a"), {"a": "ok"}))
    project.pull_request(answers(a="no"))
    project.commit({"more.txt": "x"})
    project.git("clone", "-q", "--depth=1", "--branch=change", project.path.as_uri(), str(tmp_path / "clone"))
    clone = Project(tmp_path / "clone")
    assert clone.run("--base", "main").cases["a"]["change"] == "regressed"
    clone.git("remote", "set-url", "origin", str(tmp_path / "gone"))
    lost = clone.run("--base", "release")
    assert (lost.code, lost.run["verdict"]) == (3, "error")
    assert "fetch-depth" in lost.stderr
    assert clone.run("--base", "release", "--report-only").code == 0


def test_the_baseline_keeps_the_function_of_the_base_commit(project):
    files = in_repo(suite("a"), {"a": "ok"}) | {"agent/bot.py": BOT + "\ndef worse(request): return 'no'\n"}
    project.commit(files)
    project.pull_request(config(agent={"type": "python", "function": "agent.bot:worse"}))
    assert project.run("--base", "main").cases["a"]["change"] == "regressed"


def test_the_baseline_keeps_the_model_of_the_base_commit(project, serve):
    server = serve(
        lambda asked: {"choices": [{"message": {"content": "ok" if asked.json["model"] == "big" else "no"}}]}
    )
    agent = {"type": "openai", "base_url": server.url}
    project.commit({**config(agent=agent | {"model": "big"}), "cases/a.yaml": case("a")})
    project.pull_request(config(agent=agent | {"model": "small"}))
    assert project.run("--base", "main").cases["a"]["change"] == "regressed"


EDITABLE_HOOK = """
import sys
from importlib.machinery import PathFinder

class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        return PathFinder.find_spec(name, [{source!r}]) if name == "shop" else None

sys.meta_path.append(Finder)
"""


@pytest.mark.parametrize("install", ["path", "import hook", "copy"])
def test_the_baseline_never_imports_the_drafts_installed_code(project, tmp_path, install):
    serve = "import json, sys, shop\nfor line in sys.stdin: print(json.dumps({'reply': shop.WORD}))"
    agent = {"type": "command", "command": "python serve.py"}
    project.commit({**config(agent=agent), "serve.py": serve, "lib/x": "", "cases/a.yaml": case("a")})
    project.commit({"src/shop/__init__.py": "WORD = 'ok'"})
    project.pull_request({"src/shop/__init__.py": "WORD = 'no'"})
    packages = Project(tmp_path / "site-packages")
    if install == "import hook":
        packages.write({"sitecustomize.py": EDITABLE_HOOK.format(source=str(project.path / "src"))})
    elif install == "copy":
        packages.write(
            {
                "shop/__init__.py": "WORD = 'no'",
                "shop-1.dist-info/direct_url.json": f'{{"url": "{project.path.as_uri()}"}}',
                "shop-1.dist-info/RECORD": "shop/__init__.py,,",
            }
        )
    path = project.path / "src" if install == "path" else packages.path
    result = project.run("--base", "main", env={"PYTHONPATH": str(path)})
    assert result.cases["a"]["change"] == "regressed", result


def test_the_change_that_first_adds_the_gate(project):
    project.commit({"README": "x"})
    project.pull_request(in_repo(suite("a", "b"), {"a": "ok"}, policy={"min_pass_rate": 0.5}))
    result = project.run("--base", "main")
    assert (result.code, result.run["baseline"]) == (0, "none"), result
    assert [case["change"] for case in result.run["cases"]] == [None, None]


def test_targets_lay_their_keys_over_the_agent(project, serve):
    server = serve(lambda asked: {"reply": asked.headers["x-team"]})
    preview = "http://127.0.0.1:${GATE_PR}/"
    agent = {"type": "http", "url": preview, "ready": {"url": preview}, "headers": {"X-Team": "ok"}}
    project.write({**config(agent=agent, targets={"local": {"url": server.url}}), "cases/a.yaml": case("a")})
    assert project.run("--local").code == 0
    assert "GATE_PR is not set" in project.run().stderr
    assert 'did you mean "local"?' in project.run("--target", "locl").stderr


def test_says_what_moved_since_the_previous_local_run(project):
    project.write(in_repo(suite("a", "b"), {"a": "ok"}, policy={"min_score": 0.5}))
    project.gate("run")
    project.write(answers(b="ok"))
    result = project.run()
    assert result.code == 0
    assert (result.run["previous"]["regressed"], result.run["previous"]["fixed"]) == (
        ["cases/all.yaml::a"],
        ["cases/all.yaml::b"],
    )


@pytest.mark.parametrize("folder", ["${WORKSPACE}", "$WORKSPACE"], ids=["expanded by us", "by the shell"])
def test_an_absolute_path_does_not_lead_the_baseline_to_the_draft(project, folder):
    agent = {"type": "command", "command": f"sh {folder}/bot.sh"}
    says = """while read -r line; do echo '{"reply": "%s"}'; done"""
    project.commit({**config(agent=agent), "bot.sh": says % "ok", "cases/a.yaml": case("a")})
    project.pull_request({"bot.sh": says % "no"})
    assert project.run("--base", "main", env={"WORKSPACE": str(project.path)}).cases["a"]["change"] == "regressed"


def test_warns_of_a_watch_that_matches_nothing(project):
    project.commit({f"svc/{name}": content for name, content in in_repo(suite("a"), {}, watch="agent/**").items()})
    project.pull_request({"svc/agent/answers.txt": "broken"})
    assert 'write "svc/agent/**"' in project.run("--base", "main", cwd="svc").run["warnings"][0]


def test_a_linked_case_file_selects_and_another_programs_packages_keep_the_baseline(project):
    project.write({**in_repo(suite("a"), {"a": "ok", "b": "ok"}, watch="agent/**"), "common/b.yaml": case("b")})
    (project.path / "cases/b.yaml").symlink_to("../common/b.yaml")
    project.commit()
    project.pull_request({"common/b.yaml": case("b", tags="x"), "website/package.json": "{}"})
    result = project.run("--base", "main")
    assert (list(result.cases), result.run["baseline"]) == (["b"], "base_commit")
