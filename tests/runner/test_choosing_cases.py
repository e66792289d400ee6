"""`--failed` and `-k`."""

import gate
from tests.support.bots import answers, case, in_repo, suite

CASES = suite("Refund twice", "refund once", "hours", case("tools", expect={"tool_called": "find"}))


def test_k_selects_by_part_of_a_name_in_any_letter_case(project):
    project.write(in_repo(CASES, {}))
    assert list(project.run("-k", "REFUND").cases) == ["Refund twice", "refund once"]
    assert list(project.run("-k", "twice", "-k", "our").cases) == ["Refund twice", "hours"]
    assert [it["name"] for it in project.listed("-k", "once")] == ["refund once"]
    result = project.run("-k", "cancel")
    assert (result.code, '"cancel" in its name' in result.stderr) == (2, True)


def test_failed_plays_what_failed_or_ended_in_error_until_nothing_is_left(project):
    project.commit(in_repo(CASES, {"hours": "ok"}))
    assert "needs an earlier run" in project.run("--failed").stderr
    project.run()
    project.commit({"cases/all.yaml": {"cases": CASES["cases"]}, **answers(**{"refund once": "ok"})})
    result = project.run("--failed", "--base", "HEAD")
    assert list(result.cases) == ["Refund twice", "refund once", "tools"]
    assert result.run["selection"] == "3 cases that failed in the last run"

    project.write(answers(**{"Refund twice": "ok"}) | {"cases/all.yaml": suite("Refund twice", "hours")})
    with project.entered():
        run = gate.run(failed=True, keywords="refund")
    assert ([it.name for it in run.cases], run.exit_code) == (["Refund twice"], 0)
    result = project.run("--failed")
    assert (result.code, "no case failed in the last run" in result.stderr) == (2, True)


def test_shards_and_a_resumed_run_keep_to_the_same_failures(project):
    project.write(in_repo(suite("a", "b", "c"), {"c": "ok"})).run()
    project.write(answers(a="ok", c="ok"))
    shards = [project.run("--failed", "--shard", f"{index}/2") for index in (1, 2)]
    assert [list(shard.cases) for shard in shards] == [["a"], ["b"]]
    first = project.run("--failed")
    assert list(project.run("--failed", "--resume", out=first.folder).cases) == ["a", "b"]
