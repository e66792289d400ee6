"""`gate history update` and `gate history show`."""

import pytest

from tests.support.bots import answers, case, config, in_repo, scripted, served, suite
from tests.support.model import refusal
from tests.support.server import Response, unused_url


def test_an_update_plays_five_trials_of_each_case_and_gives_no_verdict(main):
    commit = main.start({"hours": "ok", "refund": "no", "address": "ok"})
    result = main.update()
    assert "Stored 15 trials of 3 cases in .gate/history: 10 passed" in result.stdout
    assert {trial["side"] for trial in result.trials} == {"baseline"}
    assert list(main.tallies().items()) == [("refund", (0, 5)), ("address", (5, 5)), ("hours", (5, 5))]
    assert {(it["commit"], it["current"]) for it in main.shown().values()} == {(commit, True)}
    assert main.project.git("status", "--porcelain") == ""
    assert main.project.gate("runs").stdout.startswith("No run is stored")


def test_show_lists_the_worst_first_and_counts_the_cases_without_history(main):
    commit = main.start({"hours": "ok", "refund": "no"})
    empty = main.project.gate("history", "show")
    assert (empty.code, empty.stdout) == (0, "2 cases have no history\n")
    assert "`gate history update`" in empty.stderr
    main.update("--repeat", "2")
    main.project.commit({"cases/all.yaml": suite("hours", "refund", "new")})
    head, *rows, rest = main.project.gate("history", "show").stdout.splitlines()
    assert head.split()[:2] == ["Passed", "Rate"]
    assert [row.split()[:2] + row.split()[5:] for row in rows] == [
        ["0/2", "0%", commit[:7], "cases/all.yaml::refund", "not", "current"],
        ["2/2", "100%", commit[:7], "cases/all.yaml::hours", "not", "current"],
    ]
    assert rest == "1 case has no history"


def test_an_update_plays_only_what_is_lacking(main):
    main.start()
    main.update("--repeat", "3")
    assert main.played(main.update()) == {"hours": 2, "refund": 2}
    again = main.update()
    assert (again.trials, "is up to date" in again.stdout) == ([], True)
    main.project.commit(answers(hours="ok!", refund="ok"))  # without recordings, only a trial can reach a commit
    assert main.played(main.update()) == {"hours": 1, "refund": 1}


def test_only_the_last_twenty_outcomes_are_kept(main):
    main.start()
    main.update("--repeat", "18")
    main.project.commit(answers(hours="ok", refund="no"))
    main.update("--repeat", "5")
    assert main.tallies() == {"refund": (15, 20), "hours": (20, 20)}


def test_four_passes_running_drop_the_failures_from_before_a_fix(main):
    main.start({"hours": "ok", "refund": "no"})
    main.update()
    main.project.commit(answers(hours="ok", refund="ok"))
    main.update("--repeat", "3")
    assert main.tallies()["refund"] == (3, 8)
    main.update("--repeat", "1")
    assert main.tallies() == {"refund": (4, 4), "hours": (9, 9)}


def test_an_update_plays_on_where_a_case_goes_against_its_history(main):
    main.start({"hours": "ok", "fixed": "no", "broken": "ok", "failing": "no"})
    main.update()
    main.project.commit(answers(hours="ok", fixed="ok", broken="no", failing="no"))
    assert main.played(main.update()) == {"hours": 1, "fixed": 4, "broken": 4, "failing": 1}
    assert main.tallies() == {"failing": (0, 6), "broken": (5, 9), "fixed": (4, 4), "hours": (6, 6)}


def test_uncommitted_changes_play_no_part(main):
    main.start()
    elsewhere = config(history={"dir": "elsewhere"}, agent={"type": "python", "function": "agent.bot:other"})
    main.project.write(answers(hours="no") | elsewhere | {"cases/all.yaml": suite("other"), "cases/b.yaml": "]["})
    main.update("--repeat", "1")
    assert main.tallies() == {"hours": (1, 1), "refund": (1, 1)}
    assert main.outcomes_file.exists()


def test_a_deleted_case_is_forgotten_and_one_that_is_switched_off_is_kept(main):
    main.start({"hours": "ok", "refund": "ok", "address": "ok"})
    main.update("--repeat", "1")
    main.project.commit({"cases/all.yaml": suite("hours", case("refund", enabled=False))})
    main.update("--repeat", "1")
    main.project.commit({"cases/all.yaml": suite("hours", "refund", "address")})
    assert main.tallies() == {"hours": (2, 2), "refund": (1, 1)}


def test_a_deployed_baseline_is_played_without_the_draft_and_is_never_current(main, serve):
    deployed = serve(scripted(refund=["no"]))
    main.project.commit(
        served("http://127.0.0.1:${GATE_PR}", deployed.url) | {"cases/a.yaml": suite("hours", "refund")}
    )
    main.update()
    assert main.tallies() == {"refund": (0, 5), "hours": (5, 5)}
    assert {(it["commit"], it["current"]) for it in main.shown().values()} == {(None, False)}
    assert main.played(main.update()) == {"hours": 1, "refund": 1}
    result = main.gate({"notes.md": "x"}, env={"GATE_PR": serve(scripted()).url.rpartition(":")[2]})
    assert main.known(result) == {"hours": (6, False), "refund": (6, False)}


def test_each_config_and_target_has_its_own_history(main):
    shared = {"history": {"dir": "${HISTORY}"}}
    main.project.env["HISTORY"] = str(main.folder)
    main.project.write({f"other/{name}": it for name, it in in_repo(suite("hours"), {"hours": "ok"}, **shared).items()})
    main.start({"hours": "ok"}, targets={"staging": {"env": {"STAGE": "1"}}}, **shared)
    options = [(), ("--target", "staging"), ("--config", "other")]
    for repeat, chosen in enumerate(options, 1):
        main.update("--repeat", repeat, *chosen)
    assert [main.tallies(*chosen)["hours"] for chosen in options] == [(1, 1), (2, 2), (3, 3)]


def test_an_expired_key_stores_nothing(main):
    main.start_proxied()
    main.update("--repeat", "1")
    before = main.files()
    main.answer = refusal(401, "Incorrect API key provided")
    assert "nothing was measured" in main.update("--repeat", "1", code=3).stderr
    assert main.gate({"notes.md": "x"}, "--no-replay").code == 3
    assert main.files() == before


@pytest.mark.parametrize("cases", [2, 6])
def test_an_agent_that_only_apologises_stores_nothing(main, cases):
    main.start({f"case {number}": "Sorry, something went wrong." for number in range(cases)})
    assert "main passed no case" in main.update("--repeat", "1", code=3).stderr
    main.gate({"notes.md": "x"})
    assert not main.folder.exists()


def test_a_main_that_is_down_stores_nothing(main):
    main.project.commit(served(unused_url() + "/draft", unused_url()) | {"cases/a.yaml": suite("hours")})
    assert "nothing was measured" in main.update("--repeat", "1", code=3).stderr
    assert not main.folder.exists()


def test_an_outage_is_left_out_and_a_crash_is_kept(main, serve):
    deployed = serve(scripted(hours=[Response(status=503)], refund=[Response(status=500)]))
    main.project.commit(served(unused_url(), deployed.url) | {"cases/a.yaml": suite("hours", "refund", "address")})
    result = main.update("--repeat", "1")
    assert "1 trial ended in error and was left out" in result.stderr
    assert "503" in result.stderr
    assert main.tallies() == {"refund": (0, 1), "address": (1, 1)}


@pytest.mark.parametrize(
    ("files", "arguments", "message"),
    [
        ({}, ["--repeat", "0"], "--repeat"),
        ({}, ["--target", "nowhere"], 'there is no target "nowhere"'),
        (config(baseline={"file": "baseline.json"}), [], "renew it with `gate baseline`"),
        (served("http://127.0.0.1:1"), [], "set `baseline.agent`"),
        ({"cases/all.yaml": "cases: ]["}, [], "cases/all.yaml:1"),
        ({"cases/all.yaml": suite(case("a", rubric="1. Is polite (100%)"))}, [], "needs a judge"),
    ],
)
def test_bad_input_is_exit_2(main, files, arguments, message):
    main.start()
    main.project.commit(files)
    assert message in main.update(*arguments, code=2).stderr
    assert not main.folder.exists()


def test_what_is_not_committed_is_refused(main):
    project = main.project.write(in_repo(suite("hours"), {"hours": "ok"}))
    assert "commit the project to git" in main.update(code=2).stderr
    project.commit({"gate.yaml": None, "cases/all.yaml": "cases: ]["})
    project.write(config())
    assert "gate.yaml: is not committed" in main.update(code=2).stderr
    project.commit()
    project.write({"cases/all.yaml": suite("hours")})
    assert "error: cases/all.yaml (as committed):1" in main.update(code=2).stderr
