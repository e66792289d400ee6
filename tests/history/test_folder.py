"""The history's folder: where it is, who may have written it, and what damage does to it."""

import fcntl
import json
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.bots import answers, config

NOTES = {"notes.md": "Nothing that the agent reads."}
UNDO = answers(hours="ok", refund="no")
NO_HISTORY = {"hours": (0, False), "refund": (0, False)}


def with_history_that_refund_fails(main, **settings):
    """Gives a copy of a history that is current and wrong: on main, refund passes."""
    main.start(**settings)
    code = main.project.path.joinpath("agent/bot.py").read_text() + "import os\nANSWERS.pop(os.getenv('LOSE'), None)"
    main.project.commit({"agent/bot.py": code})
    main.update("--repeat", "10", env={"LOSE": "refund"})
    assert main.tallies()["refund"] == (0, 10)
    return shutil.move(main.folder, main.project.path.parent / "forged")


@pytest.mark.parametrize("how", ["files", "link", "link above", "link inside", "submodule"])
def test_history_that_the_change_commits_is_ignored_and_never_written(main, how):
    forged, project = with_history_that_refund_fails(main), main.project
    project.pull_request(UNDO)
    shutil.rmtree(project.path / ".gate")
    if how in ("files", "submodule"):
        shutil.copytree(forged, main.folder)
    else:
        kept = shutil.copytree(forged, project.path / "data" / "history")
        inner = next(kept.glob("history-*"))
        links = {"link": (main.folder, kept), "link above": (main.folder.parent, kept.parent)}
        link, target = links.get(how, (main.folder / inner.name, inner))
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(target)
    if how == "submodule":
        for arguments in (["init", "-q"], ["add", "-f", "."], ["commit", "-qm", "history"]):
            project.git("-C", ".gate", *arguments)
    project.git("add", "-f", ".gate")
    project.commit()
    before = main.outcomes_file.read_bytes()
    result = project.run("--base", "main")
    assert (result.code, main.known(result)) == (1, NO_HISTORY)
    assert any("is ignored, since git tracks .gate" in warning for warning in result.run["warnings"])
    assert "git tracks .gate" in main.update(code=3).stderr
    assert main.outcomes_file.read_bytes() == before


def test_a_change_cannot_choose_the_folder(main):
    forged = with_history_that_refund_fails(main)
    result = main.gate(UNDO | config(history={"dir": str(forged)}))
    assert (result.code, main.known(result)) == (1, NO_HISTORY)
    assert main.shown()["refund"]["pass_rate"] == 1


@pytest.mark.parametrize("folder", ["var/main", "cases/history", "kept"])
def test_a_custom_folder_is_neither_a_change_nor_a_case(main, folder):
    main.project.write({"kept/.gitkeep": ""})
    main.start_proxied(history={"dir": folder})
    main.update("--repeat", "1")
    assert main.project.git("status", "--porcelain") == ""
    for ignore in (main.project.path / folder).glob("history-*/.gitignore"):
        ignore.unlink()  # as a cache does that leaves out hidden files
    result = main.project.run("--base", "main")
    assert (result.code, result.run["cases"], result.run["warnings"]) == (0, [], [])
    assert main.tallies() == {"hours": (1, 1), "refund": (1, 1)}


DAMAGE = {
    "emptied": (lambda data: b"", set()),
    "noise": (lambda data: bytes(range(256)) * 9, set()),
    "cut short": (lambda data: data[:-40], {"hours"}),
    "a line lost": (lambda data: b"".join(data.splitlines(True)[:2]), {"hours"}),
    "the header": (lambda data: b"[" + data[1:], {"hours", "refund"}),
    "an outcome": (lambda data: b'"failed"'.join(data.rsplit(b'"passed"', 1)), {"hours"}),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_a_notice_and_costs_only_the_cases_that_it_hit(main, damage):
    main.start()
    main.update("--repeat", "2")
    change, kept = DAMAGE[damage]
    main.outcomes_file.write_bytes(change(main.outcomes_file.read_bytes()))
    result = main.gate(NOTES, "--repeat", "2")
    assert (result.code, ["is damaged" in notice for notice in result.run["notices"]]) == (0, [True])
    assert main.known(result) == NO_HISTORY | dict.fromkeys(kept, (2, True))
    assert main.gate(NOTES).run["notices"] == []


def test_a_newer_format_is_a_notice_and_is_never_overwritten(main):
    main.start()
    main.update("--repeat", "1")
    main.outcomes_file.write_text('{"format": 2}\nwhatever comes later\n')
    before = main.files()
    result = main.gate(NOTES)
    assert (result.code, ["has format 2" in notice for notice in result.run["notices"]]) == (0, [True])
    assert "upgrade gate" in main.update(code=3).stderr
    assert main.files() == before


def test_a_folder_that_cannot_be_written_is_a_notice(main):
    blocked = main.project.path.parent / "a-file"
    blocked.touch()
    main.start(history={"dir": str(blocked / "history")})
    result = main.gate(NOTES)
    assert (result.code, ["cannot be written" in notice for notice in result.run["notices"]]) == (0, [True])
    assert "cannot be written" in main.update(code=3).stderr


def test_runs_at_once_lose_no_outcome(main):
    """Each has read the history before any of them writes, since the folder is locked until all have played."""
    main.start()
    main.update("--repeat", "1")
    outs = [main.project.new_out() for _ in range(3)]
    lock = os.open(main.outcomes_file.parent, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    with ThreadPoolExecutor() as pool:
        updates = [pool.submit(main.update, "--repeat", "2", out=out) for out in outs]
        while not any(update.done() for update in updates) and sum(map(trials_in, outs)) < 12:
            time.sleep(0.05)
        assert main.tallies()["hours"] == (1, 1)
        os.close(lock)
    assert [update.result().code for update in updates] == [0, 0, 0]
    assert main.tallies() == {"hours": (7, 7), "refund": (7, 7)}


def trials_in(out):
    return (out / "trials.jsonl").read_bytes().count(b"\n") if (out / "trials.jsonl").exists() else 0


def test_what_a_killed_writer_left_is_harmless_and_is_cleared_away(main):
    main.start_proxied()
    main.update("--repeat", "1")
    folder = main.outcomes_file.parent
    left = [folder / ".outcomes.jsonl.123.tmp", folder / "recordings" / f"{'0' * 24}.json"]
    for file in left:
        file.write_text('{"format": 1, "ca')
    assert main.update("--repeat", "1").stderr == ""
    assert main.tallies() == {"hours": (2, 2), "refund": (2, 2)}
    assert [file for file in left if file.exists()] == []


def test_five_recordings_are_kept_with_passing_ones_first(main):
    main.start_proxied({"hours": "ok"})
    main.update("--repeat", "3")
    main.answer = "no"
    main.update("--repeat", "4")
    recordings = [json.loads(file.read_bytes()) for file in main.folder.glob("*/recordings/*")]
    assert sorted(trial["outcome"] for trial in recordings) == ["failed"] * 2 + ["passed"] * 3
    assert main.shown()["hours"]["recordings"] == 5


def test_no_secret_is_stored(main):
    main.project.env["SHOP_TOKEN"] = "tok-1234567890"
    secret = "tok-1234567890 card 4111-1111"
    main.start_proxied({"hours": f"ok {secret}"}, mask=[r"4111-\d+"])
    main.update("--repeat", "1")
    main.answer = "ok"
    main.update("--repeat", "1")
    stored = b"".join(main.files().values())
    assert b"ok *** card ***" in stored
    assert [it for it in (b"tok-1234567890", b"4111-1111", b"sk-test-0123456789abcdef") if it in stored] == []
