import pytest
from junitparser import JUnitXml

from tests.support.bots import scripted, served, suite
from tests.support.project import Project

NAMES = [f"c{number}" for number in range(9)]


@pytest.fixture
def shards(project, serve):
    def play(draft, count=2, *, on_main=False, **settings):
        agents = serve(scripted(**draft)).url, serve(scripted(**draft) if on_main else scripted()).url
        project.commit({**served(*agents, **settings), "cases/all.yaml": suite(*NAMES)})
        return [project.run("--shard", f"{index}/{count}") for index in range(1, count + 1)]

    return play


def test_shards_split_the_cases_and_the_merge_decides(shards, tmp_path):
    parts = shards({"c3": ["no"]}, count=3, policy={"min_pass_rate": 0.95})
    assert [part.code for part in parts] == [0, 0, 0]
    assert sorted(name for part in parts for name in part.cases) == NAMES
    merged = Project(tmp_path / "no-checkout").run(*(part.folder for part in parts), command="merge")
    assert (merged.code, [block["rule"] for block in merged.run["blocks"]]) == (1, ["regression", "min_pass_rate"])
    assert list(merged.cases) == NAMES
    assert JUnitXml.fromfile(str(merged.folder / "junit.xml")).tests == len(NAMES) + 1


def test_the_merge_plays_further_trials_where_a_drop_is_in_doubt(project, shards, tmp_path):
    parts = shards({name: ["no", "ok", "ok", "ok"] + ["no", "ok"] * 50 for name in NAMES}, policy={"look": "quick"})
    folders = [part.folder for part in parts]
    merged = project.run(*folders, command="merge")
    assert len(merged.trials) > sum(len(part.trials) for part in parts)
    assert (merged.code, merged.run["blocks"][0]["rule"]) == (1, "drop"), merged
    elsewhere = Project(tmp_path / "no-checkout").run(*folders, command="merge")
    assert (elsewhere.code, "in a checkout of the shards' commit" in elsewhere.stderr) == (3, True), elsewhere


def test_a_merge_without_a_checkout_does_without_trials_that_would_only_rule_more_out(project, shards, tmp_path):
    folders = [part.folder for part in shards({name: ["no"] for name in NAMES[2:]}, on_main=True)]
    merged = Project(tmp_path / "no-checkout").run(*folders, command="merge")
    assert (merged.code, merged.run["status"]) == (0, "completed"), merged
    assert "could not play the trials that would rule out smaller falls" in merged.run["warnings"][0]
    loss = "the suite losing a fifth of its passes"
    assert loss in merged.run["assurance"]["could_have_missed"]
    assert loss in project.run(*folders, command="merge").run["assurance"]["ruled_out"]


def test_refuses_missing_repeated_and_foreign_shards(project, shards):
    one, two = (part.folder for part in shards({}))
    project.commit({"agent.py": "changed"})
    foreign = project.run("--shard", "2/2").folder
    for folders, said in (
        ([one], "2/2 is missing"),
        ([one, one, two], "1/2 is repeated"),
        ([one, foreign], "another run"),
    ):
        result = project.run(*folders, command="merge")
        assert result.code == 2
        assert said in result.stderr


def test_shards_divide_the_budget(project, serve):
    server = serve(lambda _: {"reply": "ok", "cost": 1})
    project.write({**served(server.url, limits={"max_run_cost": 4, "concurrency": 1}), "cases/all.yaml": suite(*NAMES)})
    parts = [project.run("--shard", f"{index}/2") for index in (1, 2)]
    assert ([part.code for part in parts], len(server.requests)) == ([3, 3], 4)
    assert project.run(*(part.folder for part in parts), command="merge").code == 3
