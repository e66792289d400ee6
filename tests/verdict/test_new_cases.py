"""The rule for new and edited cases, through the command."""

import pytest

from tests.support.bots import answers, case, in_repo, scripted, served, suite

STRICTER = {"contains": ["ok", "more"]}


def test_a_new_or_edited_case_must_pass_and_a_moved_one_need_not(project):
    project.commit(in_repo(suite("moved", "edited"), {"good": "ok", "edited": "ok"}))
    edited = case("edited", expect=STRICTER)
    project.pull_request({"cases/all.yaml": suite(edited, "new", "good"), "cases/other.yaml": case("moved")})
    result = project.run("--base", "main")
    assert {name: (case["change"], case["blocked_by"]) for name, case in result.cases.items()} == {
        "edited": ("still_failing", ["new_case"]),
        "new": ("new", ["new_case"]),
        "good": ("new", []),
        "moved": ("still_failing", []),
    }
    assert (result.code, result.run["weakened"]) == (1, [])


@pytest.mark.parametrize(
    ("replies", "trials", "code"),
    [
        (["ok", "no"], 1, 0),
        (["no"], 3, 1),
        (["no", "ok"], 3, 0),
        (["no", "no", "ok", "no"], 5, 1),
        (["no", "no", *["ok", "no"] * 10], 15, 0),
    ],
)
def test_a_new_case_is_played_until_passes_lead_or_failures_lead_by_three(project, serve, replies, trials, code):
    agents = serve(scripted(new=replies)).url, serve(scripted()).url
    project.commit({**served(*agents, limits={"concurrency": 1}), "cases/all.yaml": suite("old")})
    project.pull_request({"cases/all.yaml": suite("old", "new")})
    result = project.run("--base", "main")
    assert (result.code, len(result.cases["new"]["draft"])) == (code, trials), result


def test_a_failing_new_case_that_a_limit_leaves_open_is_no_pass(project):
    project.commit(in_repo(suite("old"), {"old": "ok"}, limits={"max_trials": 2}))
    project.pull_request({"cases/new.yaml": case("new")})
    result = project.run("--base", "main")
    assert result.code == 3
    assert "1 new or edited case with more failures than passes" in result.run["unknowns"][0]


@pytest.mark.parametrize("recorded", [False, True], ids=["live", "recorded"])
@pytest.mark.parametrize(("reply", "code"), [("no", 0), ("ok", 1)])
def test_an_edited_case_does_not_block_if_main_fails_its_old_version(project, recorded, reply, code):
    settings = {"baseline": {"file": "baseline.json"}} if recorded else {}
    project.commit(in_repo(suite("a", "b"), {"a": reply, "b": "ok"}, **settings))
    if recorded:
        assert project.gate("baseline").code == 0
        project.commit({})
    project.pull_request({"cases/all.yaml": suite(case("a", expect=STRICTER), "b")})
    result = project.run("--base", "main")
    assert result.code == code, result
    assert ("main fails the version before the edit too" in result.stdout) == (code == 0)


def test_an_edit_does_not_excuse_a_case_that_the_change_breaks(project):
    project.commit(in_repo(suite("a"), {"a": "fine"}))
    project.pull_request({"cases/all.yaml": suite(case("a", expect={"contains": "fine"})), **answers(a="no")})
    result = project.run("--base", "main")
    assert (result.code, result.cases["a"]["blocked_by"]) == (1, ["regression"])
