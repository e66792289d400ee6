"""Recordings in main's history: how an update uses them, and when they stop counting."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.bots import answers, suite
from tests.support.model import refusal

NOTES = {"notes.md": "Nothing that the agent reads."}


def test_an_update_replays_first_and_pays_only_for_the_case_that_differs(main):
    main.start_proxied()
    main.update()
    main.model.seen.clear()
    main.project.commit(NOTES)
    result = main.update()
    assert ("Replayed 2 cases with no difference" in result.stdout, main.model.seen) == (True, [])
    assert [(it["current"], it["trials"], it["recordings"]) for it in main.shown().values()] == [(True, 5, 5)] * 2

    main.project.commit(answers(hours="ok", refund="ok, gladly"))
    assert (main.played(main.update()), len(main.model.seen)) == ({"refund": 1}, 1)
    assert [(it["current"], it["trials"], it["recordings"]) for it in main.shown().values()] == [
        (True, 5, 5),
        (True, 6, 1),
    ]


def test_repeat_plays_every_case_live(main):
    main.start_proxied()
    main.update()
    assert main.played(main.update("--repeat", "1")) == {"hours": 1, "refund": 1}


def test_a_refactor_after_an_update_calls_no_model(main):
    main.start_proxied()
    main.update("--repeat", "2")
    main.model.seen.clear()
    result = main.gate(NOTES)
    assert (result.code, main.model.seen) == (0, [])
    assert main.tallies() == {"hours": (2, 2), "refund": (2, 2)}


def test_a_run_notes_that_the_recordings_replayed_at_its_base_commit(main):
    main.start_proxied()
    main.update("--repeat", "2")
    main.project.commit({"README.md": "Main has moved on."})
    assert {it["current"] for it in main.shown().values()} == {False}
    main.gate(NOTES)
    assert {(it["current"], it["trials"]) for it in main.shown().values()} == {(True, 2)}


@pytest.mark.parametrize("since_the_fix", ["nothing", "one trial", "one trial and a commit"])
def test_undoing_a_fix_blocks_although_it_matches_old_recordings(main, since_the_fix):
    main.start_proxied({"hours": "ok", "refund": "no"})
    main.update("--repeat", "12")
    main.project.commit(answers(hours="ok", refund="ok"))
    if since_the_fix != "nothing":
        main.update("--repeat", "1")
    if since_the_fix.endswith("commit"):
        main.project.commit(NOTES)
    result = main.gate(answers(hours="ok", refund="no"))
    assert (result.code, result.cases["refund"]["change"]) == (1, "regressed")


def test_an_update_sees_a_change_of_main_that_has_no_commit(main):
    main.start_proxied()
    code = main.project.path.joinpath("agent/bot.py").read_text() + "PROMPTS['refund'] += os.getenv('MORE', '')"
    main.project.commit({"agent/bot.py": code})
    main.update()
    assert main.played(main.update(env={"MORE": "!"})) == {"refund": 1}


def test_an_update_says_why_main_cannot_replay_itself(main):
    main.start_proxied()
    code = main.project.path.joinpath("agent/bot.py").read_text().replace("[text]", "[text] + str(os.urandom(9))")
    main.project.commit({"agent/bot.py": code})
    assert "main cannot replay its own recording" in main.update().stderr


def test_a_damaged_recording_is_a_notice_and_is_replaced(main):
    main.start_proxied({"hours": "ok"})
    main.update("--repeat", "1")
    [file] = main.folder.glob("*/recordings/*")
    file.write_bytes(file.read_bytes().replace(b'"passed"', b'"failed"'))
    result = main.gate(NOTES)
    assert (result.code, ["is damaged" in notice for notice in result.run["notices"]]) == (0, [True])
    assert (file.exists(), main.shown()["hours"]["recordings"]) == (False, 1)
    assert main.gate(NOTES).run["notices"] == []


def test_recordings_that_another_run_replaces_meanwhile_are_not_called_damaged(main):
    """The draft starts after its run has read the history, and this one waits there for a file."""
    main.start_proxied({"hours": "ok"})
    main.update()
    waiting, go_on = main.project.path.parent / "waiting", main.project.path.parent / "go on"
    wait = (
        f"import time\nopen({str(waiting)!r}, 'w').close()\nwhile not os.path.exists({str(go_on)!r}): time.sleep(0.02)"
    )
    main.project.pull_request({"agent/bot.py": main.project.path.joinpath("agent/bot.py").read_text() + wait})
    other = main.project.path.parent / "other"
    main.project.git("worktree", "add", "-q", str(other), "main")
    (other / ".gate").symlink_to(main.folder.parent)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(main.project.run, "--base", "main")
        while not (waiting.exists() or running.done()):
            time.sleep(0.02)
        try:
            main.update("--repeat", "5", cwd=other)
        finally:
            go_on.touch()
    assert (running.result().code, running.result().run["notices"]) == (0, [])


def test_a_case_that_crashes_does_not_fail_an_update_whose_other_cases_replay(main):
    main.start_proxied()
    main.project.commit({"cases/more.yaml": suite("has no prompt")})
    main.update()
    main.project.commit(NOTES)

    assert "only the replays were stored" in main.update().stderr
    assert [name for name, case in main.shown().items() if case["current"]] == ["hours", "refund"]

    main.answer = refusal(503, "overloaded")
    assert "503" in main.update("--repeat", "1", code=3).stderr
