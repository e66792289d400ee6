"""What a pull request's run takes from main's history, and what it adds."""

import subprocess

import pytest

from tests.support.bots import answers, case, config, suite
from tests.support.model import judgement, model
from tests.support.project import clean_env

NOTES = {"notes.md": "Nothing that the agent reads."}
AGENT = config()["gate.yaml"]["agent"]


def all_passed(played):
    return {name: (trials, trials) for name, trials in played.items()}


def test_a_run_stores_mains_trials_and_none_of_the_drafts(main):
    commit = main.start()
    result = main.gate(answers(hours="ok", refund="no"))
    assert result.code == 1
    assert main.tallies() == all_passed(main.played(result))
    assert {it["commit"] for it in main.shown().values()} == {commit}
    assert main.known(main.gate(NOTES)) == {name: (trials, True) for name, trials in main.played(result).items()}


def test_missing_history_is_a_notice_only_beside_a_live_baseline(main):
    main.start()
    alone = main.project.run()
    assert (alone.run["notices"], main.folder.exists()) == ([], False)
    first = main.gate(NOTES)
    assert (first.code, first.run["warnings"]) == (0, [])
    assert ["main has no history in .gate/history yet" in notice for notice in first.run["notices"]] == [True]
    assert main.gate(NOTES).run["notices"] == []


def test_a_resumed_run_stores_each_trial_once(main):
    main.start()
    main.project.pull_request(NOTES)
    result = main.project.run("--base", "main", "--repeat", "2")
    assert main.project.run("--base", "main", "--repeat", "2", "--resume", out=result.folder).code == 0
    assert main.tallies() == all_passed(main.played(result))


@pytest.mark.parametrize("one_machine", [True, False])
def test_shards_and_their_merge_store_each_trial_once(main, one_machine):
    main.start()
    main.project.pull_request(NOTES)
    shards = [main.project.run("--base", "main", "--shard", f"{index}/2", "--repeat", "8") for index in (1, 2)]
    if not one_machine:
        main.outcomes_file.unlink()
    merged = main.project.run(*(shard.folder for shard in shards), command="merge")
    assert merged.code == 0, merged
    assert main.tallies() == all_passed(main.played(merged))


def test_new_and_edited_cases_are_not_stored_and_leave_mains_history_alone(main):
    main.start({"hours": "ok", "refund": "ok", "new": "ok"}, suite("hours", "refund"))
    main.update("--repeat", "2")
    cases = suite("hours", case("refund", expect={"contains": "money"}), "new")
    result = main.gate({"cases/all.yaml": cases}, "--repeat", "2")
    assert main.known(result) == {"hours": (2, True), "refund": (0, False), "new": (0, False)}
    main.project.commit({"cases/all.yaml": suite("hours", "refund", "new")})
    assert main.tallies() == all_passed({"hours": 2 + main.played(result)["hours"], "refund": 2})


def test_a_moved_case_keeps_its_history(main):
    main.start()
    main.update("--repeat", "2")
    result = main.gate({"cases/all.yaml": None, "cases/moved.yaml": suite("hours", "refund")})
    assert main.known(result) == {"hours": (2, True), "refund": (2, True)}


@pytest.mark.parametrize(
    "settings",
    [
        {"limits": {"concurrency": 2, "timeout": 5}},
        {"limits": {"concurrency": 2, "max_messages": 2}},
        {"prices": {"m": {"input": 1, "output": 1}}},
        {"mask": ["ok"]},
        {"agent": AGENT | {"proxy": True}},
        {"mocks": [{"tool": "refund", "returns": "done"}]},
    ],
    ids=str,
)
def test_nothing_is_stored_where_the_change_alters_how_main_plays(main, settings):
    main.start()
    result = main.gate(config(**settings), "--repeat", "2", env={"OPENAI_BASE_URL": "http://127.0.0.1:1/v1"})
    assert main.played(result), result
    assert not main.folder.exists()


def test_a_change_to_the_drafts_own_settings_still_stores_mains_trials(main):
    main.start()
    result = main.gate(config(agent=AGENT | {"env": {"TONE": "warm"}}))
    assert main.tallies() == all_passed(main.played(result))


def test_history_is_dropped_when_main_edits_the_case(main):
    main.start()
    main.update("--repeat", "3")
    main.project.commit({"cases/all.yaml": suite("hours", case("refund", expect={"contains": "o"}))})
    assert main.tallies() == {"hours": (3, 3)}
    result = main.gate(NOTES)
    assert main.known(result)["refund"] == (0, False)
    assert main.shown()["refund"]["trials"] == main.played(result)["refund"]


def test_history_is_dropped_when_the_judge_or_the_simulator_changes(main, serve):
    server = serve(model(lambda call: judgement(call) if call.ids("c") else "hours"))

    def models(judge="j", simulator="s"):
        return {"judge": {"model": judge, "base_url": server.url}, "simulator": {"model": simulator}}

    simulated = {"name": "simulated", "script": '1. Start with: "hours"', "expect": {"contains": "ok"}}
    main.start(
        {"hours": "ok"}, suite("hours", case("judged", "hours", rubric="1. Is polite (100%)"), simulated), **models()
    )
    main.update("--repeat", "1")
    before = main.shown()
    assert before.keys() == {"hours", "judged", "simulated"}

    assert main.known(main.gate(NOTES, "--judge-model", "other", "--repeat", "2"))["judged"] == (0, False)
    assert main.known(main.gate(config(**models(judge="k")), "--accept", "--repeat", "2"))["judged"] == (0, False)
    assert main.shown()["judged"] == before["judged"]

    main.project.commit(config(**models(judge="k")))
    assert main.shown().keys() == {"hours", "simulated"}
    main.project.commit(config(**models(simulator="t")))
    assert main.shown().keys() == {"hours", "judged"}


def test_history_reaches_only_the_commit_at_which_it_was_played(main):
    main.start()
    main.update("--repeat", "2")
    main.project.commit({"README.md": "Main has moved on."})
    result = main.gate(NOTES)
    assert main.known(result) == {"hours": (2, False), "refund": (2, False)}
    assert {it["current"] for it in main.shown().values()} == {True}


def test_a_variable_of_the_agent_counts_unless_it_is_a_secret_or_a_temporary_path(main):
    variables = {"MODEL": "small", "SHOP_TOKEN": "first-token", "SCRATCH": "/tmp/job-1/cache"}
    main.start(agent=AGENT | {"env": {name: f"${{{name}}}" for name in variables}})
    main.update("--repeat", "1", env=variables)

    def is_current(**changed):
        return main.shown(env=variables | changed)["hours"]["current"]

    assert is_current(SHOP_TOKEN="other-token", SCRATCH="/tmp/job-2/cache")
    assert is_current(SHOP_TOKEN="")
    assert not is_current(MODEL="large")
    assert not is_current(SCRATCH="/srv/tmp/cache")


@pytest.mark.parametrize("passes_since_the_fix", [0, 1, 3])
def test_undoing_a_fix_blocks_although_history_mostly_fails(main, passes_since_the_fix):
    main.start({"hours": "ok", "refund": "no"})
    main.update("--repeat", "15")
    main.project.commit(answers(hours="ok", refund="ok"))
    if passes_since_the_fix:
        main.update("--repeat", passes_since_the_fix)
    result = main.gate(answers(hours="ok", refund="no"))
    assert (result.code, result.cases["refund"]["change"]) == (1, "regressed")


def test_wrong_history_never_blocks_an_unchanged_agent(main):
    """The agent reads a variable that gate.yaml does not name, so its history stays current when that changes."""
    main.start()
    code = "import os\ndef reply(request):\n    return 'ok' if request['message'] == 'hours' else os.environ['REFUND']"
    main.project.commit({"agent/bot.py": code})
    main.update("--repeat", "20", env={"REFUND": "ok"})
    result = main.gate(NOTES, env={"REFUND": "no"})
    assert main.known(result)["refund"] == (20, True)
    assert (result.code, result.run["blocks"]) == (0, [])


def test_a_change_that_branched_off_long_ago_does_not_replace_newer_history(main):
    main.start()
    main.project.git("branch", "old")
    main.project.write({"cases/all.yaml": suite("hours", case("refund", expect={"contains": "o"}))})
    later = clean_env({"GIT_COMMITTER_DATE": "2090-01-01T00:00:00Z"})
    subprocess.run(["git", "commit", "-qam", "later"], cwd=main.project.path, env=later, check=True)
    main.update("--repeat", "3")
    main.project.git("checkout", "-q", "old")
    assert main.project.run("--base", "old", "--all").code == 0
    main.project.git("checkout", "-q", "main")
    assert main.tallies()["refund"] == (3, 3)
