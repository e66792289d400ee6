"""How closely a run looks, what ends its further trials, and what it then says, through the command."""

import pytest

from tests.support.bots import answers, in_repo, served, suite

NAMES = [f"c{number}" for number in range(8)]
BREAK, DEEP_FALL = "a case falling from 95% to 5%", "a case falling from 90% to 30%"
SUITE_LOSS = "the suite losing a fifth of its passes"


def test_a_close_look_rules_out_more_than_a_quick_one_and_costs_more(compare):
    close, quick = (compare(suite(*NAMES), {}, {}, policy=policy).run for policy in ({}, {"look": "quick"}))
    assert close["assurance"]["ruled_out"] == [DEEP_FALL, SUITE_LOSS]
    assert (quick["assurance"]["ruled_out"][0], quick["assurance"]["could_have_missed"][0]) == (BREAK, DEEP_FALL)
    assert quick["totals"]["trials"] < close["totals"]["trials"]


def test_a_run_that_is_proven_worse_or_has_no_baseline_claims_nothing(compare):
    assert compare(suite("a"), {"a": ["no"]}, {}).run["assurance"] is None
    assert compare(suite("a"), {}, None).run["assurance"] is None


def test_the_first_look_is_played_whatever_the_limit(compare):
    result = compare(suite(*NAMES), {}, {}, limits={"max_trials": 1})
    assert (result.code, len(result.trials), result.run["status"]) == (0, 16, "completed")
    assert result.run["assurance"]["could_have_missed"] == [BREAK, SUITE_LOSS]
    assert "limits.max_trials (1) ended the further trials" in result.stdout


def test_a_limit_that_leaves_a_failing_case_open_is_exit_3(project):
    project.commit(in_repo(suite("a", "b"), {"a": "ok", "b": "ok"}, limits={"max_trials": 12}))
    project.pull_request(answers(a="no", b="ok"))
    result = project.run("--base", "main")
    assert (result.code, result.cases["a"]["change"], len(result.trials) <= 12) == (3, "unconfirmed", True), result
    assert "left 1 case that usually passes on main without a pass on the draft" in result.run["unknowns"][0]


def test_a_change_cannot_lower_the_limit_to_hide_a_fall(project):
    project.commit(in_repo(suite("a"), {"a": "ok"}))
    project.pull_request(in_repo(suite("a"), {"a": "no"}, limits={"max_trials": 2}))
    assert project.run("--base", "main").cases["a"]["change"] == "regressed"


@pytest.mark.parametrize(
    ("budget", "reply", "code", "status"),
    [(20, "ok", 0, "completed"), (20, "no", 3, "completed"), (9, "ok", 3, "failed")],
)
def test_money_that_runs_out_after_the_first_look_is_a_limit_too(project, serve, budget, reply, code, status):
    draft = serve(lambda asked: {"reply": reply if asked.json["message"] == "c0" else "ok", "cost": 1})
    main = serve(lambda _: {"reply": "ok", "cost": 1})
    limits = {"max_run_cost": budget, "concurrency": 1}
    result = project.write({**served(draft.url, main.url, limits=limits), "cases/all.yaml": suite(*NAMES)}).run()
    assert (result.code, result.run["status"], len(draft.requests + main.requests)) == (code, status, budget), result
    assert ("limits.max_run_cost ended the further trials" in result.stdout) == (status == "completed")
