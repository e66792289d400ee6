"""Runs in which main passes nothing, as when a key has expired and both sides apologise."""

import pytest

from tests.support.bots import case, in_repo, scripted, served, suite

FORBIDS = case("forbids", expect={"not_contains": "idiot", "max_latency_ms": 60_000})


def apologising(project, serve, cases, *, draft=None, main=None, **settings):
    def agent(scripts):
        return serve(scripted(**{f"q{number}": ["Sorry"] for number in range(cases)} | (scripts or {}))).url

    names = (f"q{number}" for number in range(cases))
    project.write({**served(agent(draft), agent(main), **settings), "cases/all.yaml": suite(*names, FORBIDS)})


@pytest.mark.parametrize("policy", [{}, {"min_pass_rate": 0.8}])
def test_is_exit_3_after_three_tries_and_never_the_agents_failure(project, serve, policy):
    apologising(project, serve, 19, policy=policy)
    result = project.run()
    assert (result.code, result.run["blocks"]) == (3, []), result
    assert "main passes none of the 19 cases that ask for something" in result.stdout
    assert [len(result.cases[name]["baseline"]) for name in ("q0", "q18", "forbids")] == [3, 3, 1]
    assert project.run("--accept").code == (1 if policy else 0)


def test_one_pass_in_mains_third_try_is_a_measurement(project, serve):
    apologising(project, serve, 5, main={"q3": ["Sorry", "Sorry", "ok"]})
    assert project.run().code == 0


def test_four_cases_are_too_few_to_say(project, serve):
    apologising(project, serve, 4)
    assert project.run().code == 0


@pytest.mark.parametrize(("repaired", "code"), [(5, 0), (4, 3)])
def test_a_change_that_repairs_every_case_needs_no_label(project, serve, repaired, code):
    apologising(project, serve, 5, draft={f"q{number}": ["ok"] for number in range(repaired)})
    assert project.run().code == code


def test_a_proven_regression_still_blocks(project, serve):
    apologising(project, serve, 5, draft={"forbids": ["idiot"]})
    assert project.run().code == 1


def test_shards_leave_it_to_the_merge(project, serve):
    apologising(project, serve, 6)
    shards = [project.run("--shard", f"{index}/2") for index in (1, 2)]
    assert [shard.code for shard in shards] == [0, 0]
    assert project.run(*(shard.folder for shard in shards), command="merge").code == 3


@pytest.mark.parametrize(("cases", "code", "said"), [(6, 3, "main passes none of"), (2, 0, "main now fails 2 cases")])
def test_a_history_of_passes_does_not_hide_that_main_now_only_apologises(project, cases, code, said):
    names = [f"q{number}" for number in range(cases)]
    bot = "import os\n\ndef reply(request):\n    return 'Sorry' if os.environ.get('EXPIRED') else 'ok'\n"
    project.commit(in_repo(suite(*names), {}) | {"agent/bot.py": bot})
    assert project.run("update", command="history").code == 0
    project.pull_request({"agent/notes.txt": "changed"})
    project.env["EXPIRED"] = "1"
    result = project.run("--base", "main", "--all")
    assert (result.code, result.run["blocks"], result.run["totals"]["baseline_pass_rate"]) == (code, [], 0), result
    assert said in result.stdout
