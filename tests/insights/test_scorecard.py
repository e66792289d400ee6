import json

import pytest

from tests.support.puppet import case, config, puppet, says

YES = {"contains": "yes"}
CASES = [case("a", YES, critical=True), case("b", YES), case("c", YES), case("off", YES, enabled=False)]


@pytest.fixture
def shop(project, serve):
    project.replies = {name: says("yes", ("find", {}, "")) | {"cost": 0.01} for name in "abc"}
    server = serve(puppet(project.replies))
    project.configure = lambda **more: project.write({"gate.yaml": config(server, **more)})
    return project.configure().write({"cases/all.yaml": {"cases": CASES}})


def card(project, *arguments):
    result = project.gate("scorecard", *arguments, "--json")
    found = json.loads(result.stdout)
    assert found["ready"] == (result.code == 0)
    return result.code, found["failed"], found["missing"]


def test_is_ready_only_on_whole_fresh_and_repeated_evidence(shop):
    assert card(shop) == (3, [], ["cases"])
    shop.run("b")
    assert card(shop) == (3, [], ["cases", "critical", "flakiness"])
    whole = shop.run("--repeat", 2)
    shop.run("b")
    result = shop.gate("scorecard")
    assert result.code == 0, result
    assert whole.run["id"] in result.stdout.splitlines()[0], "a later run of one case does not displace the whole one"
    assert "✓ score      1.00, excellent" in result.stdout
    assert "$0.01 a conversation" in result.stdout
    assert result.stdout.endswith("Ready for promotion\n")

    shop.replies["a"] = says("no")
    shop.run("a")
    assert card(shop) == (1, ["verdict", "critical"], [])

    (whole.folder / "run.json").write_text(json.dumps(whole.run | {"started": whole.run["started"] - 8 * 86_400}))
    shop.write({"cases/more.yaml": case("d", YES)})
    assert card(shop, whole.folder) == (3, [], ["cases", "age", "code"])


def test_every_limit_can_be_missed(shop):
    limits = {"min_score": 0.9, "max_p95_ms": 0.001, "max_cost": 0.001, "min_coverage": 0.9, "require": "load"}
    shop.configure(scorecard=limits, coverage={"tools": ["find", "refund"]}, policy={"min_score": 0.1})
    shop.run()
    shop.replies |= {"b": says("no"), "c": [says("yes"), says("no")]}
    shop.run("--repeat", 2)
    assert card(shop) == (1, ["score", "flakiness", "latency", "cost", "coverage", "trend"], ["load"])
    shop.run("a", "--users", 1, "--requests", 2, "--max-p95-ms", 0.001, command="load")
    assert "load" in card(shop)[1]
    shop.run("a", "--users", 1, "--requests", 2, "--max-p95-ms", 100_000, command="load")
    assert card(shop)[1:] == (["score", "flakiness", "latency", "cost", "coverage", "trend"], [])


def test_a_limit_on_what_was_not_measured_is_missing_and_targets_stay_apart(shop):
    shop.replies |= {name: {"reply": "yes"} for name in "abc"}
    limits = {"max_cost": 1, "min_coverage": 0.1, "require": []}
    shop.configure(scorecard=limits, coverage={"tools": "find"}, targets={"local": {"headers": {"x-place": "here"}}})
    shop.run("--local")
    assert card(shop, "--local") == (3, [], ["cost", "coverage"])
    assert card(shop) == (3, [], ["cases"])
