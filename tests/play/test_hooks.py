"""`hooks.before_trial` and `hooks.after_trial`."""

import json
import shutil
import signal
import time

import pytest
import yaml

import gate
from tests.support import replayed_shop as shop
from tests.support.bots import case, in_repo, served, suite
from tests.support.project import ROOT

BOTH = {"before_trial": "hooks:before", "after_trial": "hooks:after"}
HOOKS = """
import json, os, time

def note(event, trial):
    with open(os.environ["EVENTS"], "a") as file:
        file.write(json.dumps([event, trial["conversation_id"], trial["side"], trial.get("outcome")]) + "\\n")

def before(trial):
    note("before", trial)
    if trial["case"].startswith("before raises"):
        raise OSError("no database")
    if trial["case"] == "before hangs":
        time.sleep(600)
    return "text" if trial["case"] == "before returns text" else {"order": trial["conversation_id"], "total": 40}

async def after(trial):
    note("after", trial)
    assert trial["case"] != "after fails", "still locked"

def hang(trial):
    time.sleep(600)
"""


@pytest.fixture
def events(project, tmp_path):
    """Gives, for each conversation, the hooks that ran, with the side and the outcome that they were told."""
    path = tmp_path / "events"
    path.touch()
    project.env["EVENTS"] = str(path)
    project.write({"hooks.py": HOOKS})

    def read():
        found = {}
        for event, conversation, *rest in map(json.loads, path.read_text().splitlines()):
            found.setdefault(conversation, []).append((event, *rest))
        return found

    return read


def test_the_variables_of_before_trial_reach_the_agent_the_turns_and_the_checks(project, serve, events):
    def respond(asked):
        call = {"name": "refund", "arguments": {"amount": asked.json["variables"]["total"]}}
        return {"reply": json.dumps({"said": asked.json["message"], "n": 40}), "tool_calls": [call]}

    server = serve(respond)
    checks = {
        "contains": "{{order}}",
        "tool_called": {"name": "refund", "where": {"amount": {"min": "{{total}}"}}},
        "json_schema": {"properties": {"n": {"const": "{{total}}"}}},
    }
    project.write(
        {**served(server.url, f"{server.url}/main", hooks=BOTH), "cases/a.yaml": case("a", "Refund {{order}}", checks)}
    )
    result = project.run()
    assert result.code == 0, result
    assert all(asked.json["message"] == f"Refund {asked.json['conversation_id']}" for asked in server.requests)
    assert len({tuple(check["key"] for check in trial["checks"]) for trial in result.trials}) == 1
    assert events() == {
        trial["conversation_id"]: [("before", trial["side"], None), ("after", trial["side"], "passed")]
        for trial in result.trials
    }


def test_a_hook_that_fails_is_an_error_and_after_trial_runs_whatever_happened(project, serve, events):
    server = serve(lambda asked: {"reply": "ok"} if asked.json["message"] != "agent breaks" else {})
    cases = suite(
        *("before raises", "before hangs", "before returns text", "after fails", "agent breaks"),
        case("check hangs", expect={"python": "hooks:hang"}),
        case("same name", variables={"total": 5}),
        case("no number", expect={"json": {"n": {"max": "{{order}}"}}}),
    )
    result = project.write({**served(server.url, hooks=BOTH, limits={"timeout": 2}), "cases/a.yaml": cases}).run()
    assert (result.code, {it["outcome"] for it in result.cases.values()}) == (3, {"error"}), result
    reasons = {
        "before raises": "the hook before_trial (hooks:before) raised OSError: no database (at hooks.py:10)",
        "before hangs": "did not end within 2 s",
        "before returns text": "returned 'text'; return a dict, or nothing",
        "after fails": "the hook after_trial (hooks:after) raised AssertionError: still locked",
        "same name": 'returned "total", which the case sets too',
        "no number": "which is not a number",
    }
    assert [name for name, reason in reasons.items() if reason not in result.cases[name]["why"]] == []
    assert {asked.json["message"] for asked in server.requests} == {"after fails", "agent breaks", "check hangs"}
    assert {tuple(event for event, *_ in ran) for ran in events().values()} == {("before", "after")}
    assert len(events()) == len(result.trials)


def test_a_hook_that_keeps_failing_ends_the_run(project, events):
    names = [f"before raises {number}" for number in range(40)]
    result = project.write(in_repo(suite(*names), {}, hooks=BOTH)).run()
    assert (result.code, len(events()) < 12) == (3, True), result
    assert "a hook failed in 8 trials running" in result.output


def test_a_hook_that_does_not_exist_is_refused_with_its_line(project):
    project.write(in_repo(suite("a"), {}, hooks={"after_trial": "hooks:gone"}) | {"hooks.py": ""})
    result = project.run()
    assert (result.code, 'gate.yaml:7: the module "hooks" has no function "gone"' in result.stderr) == (2, True), result


def test_after_trial_runs_when_the_run_is_interrupted(project, serve, events):
    server = serve(lambda _: time.sleep(20) or {"reply": "ok"})
    project.write({**served(server.url, hooks=BOTH), "cases/a.yaml": suite("a")})
    with project.start("run") as process:
        while not server.requests and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=60)
    assert list(events().values()) == [[("before", "draft", None), ("after", "draft", "error")]]


def test_hooks_run_in_a_load_test_and_a_recording(project, serve, events):
    server = serve(lambda asked: {"reply": f"ok {asked.json['variables']['total']}"})
    project.write({**served(server.url, hooks=BOTH), "cases/a.yaml": suite("a")})
    assert project.run("--users", 2, "--requests", 2, command="load").code == 0
    assert "ok 40" in project.gate("record", "talk", stdin="hello\n").output
    assert [len(ran) for ran in events().values()] == [2] * len(server.requests)


def test_a_change_to_the_hooks_edits_every_case_and_is_listed_once(project, events):
    project.commit(in_repo(suite("a", "b"), {"a": "ok", "b": "ok"}, hooks=BOTH, watch=["agent/**"]))
    project.pull_request({"hooks.py": HOOKS + "\nSEED = 1"})
    result = project.run("--base", "main")
    assert [it["edited"] for it in result.cases.values()] == [True, True]
    assert [(it["id"], it["detail"]) for it in result.run["weakened"]] == [
        ("gate.yaml", "the hooks in hooks.py changed")
    ]


def test_the_sqlite_example_blocks_a_second_refund_and_leaves_no_database(project, tmp_path):
    shutil.copytree(ROOT / "examples/sqlite", project.path, dirs_exist_ok=True)
    project.commit()
    insert = '    database.execute("INSERT INTO refunds VALUES (?, ?)", [order, found[0]])\n'
    project.pull_request({"shop.py": (project.path / "shop.py").read_text().replace(insert, insert * 2)})
    (scratch := tmp_path / "scratch").mkdir()
    result = project.run("--base", "main", env={"TMPDIR": str(scratch)})
    found = result.cases["refunds an order once"]
    assert (result.code, found["change"]) == (1, "regressed"), result
    assert found["why"] == "the order's total is 40.0, and its refunds are [40.0, 40.0]"
    assert not list(scratch.glob("*.sqlite"))


def test_a_replay_runs_the_hooks_and_checks_so_a_change_that_only_they_see_is_blocked(project, serve):
    store = "\nplain = reply\ndef reply(request):\n    open(request['variables']['file'], 'a').write(%r)"
    store += "\n    return plain(request)"
    rules = """
        import os, pathlib, tempfile
        def before(trial): return {"file": tempfile.mkstemp()[1]}
        def after(trial): os.remove(trial["variables"]["file"])
        def once(trial): assert pathlib.Path(trial["variables"]["file"]).read_text() == "row"
    """
    server = serve(shop.repeating_model())
    shop.commit_with_history(project, server)
    settings = yaml.safe_load((project.path / "gate.yaml").read_text()) | {"hooks": BOTH}
    cases = suite(case("hours", expect={"python": "hooks:once"}))
    project.commit(
        {"gate.yaml": settings, "hooks.py": rules, "cases/all.yaml": cases, "agent/bot.py": shop.AGENT + store % "row"}
    )
    assert project.gate("history", "update").code == 0
    paid = len(server.requests)

    project.pull_request({"agent/bot.py": shop.AGENT + store % "row" + "\n# tidied"})
    result = project.run("--base", "main")
    assert (result.code, result.cases["hours"]["same_as_main"], len(server.requests)) == (0, True, paid), result
    project.pull_request({"agent/bot.py": shop.AGENT + store % "rowrow"})
    assert project.run("--base", "main").cases["hours"]["change"] == "regressed"


def test_the_sqlite_example_survives_an_export_and_the_adk_export_names_its_losses(project):
    shutil.copytree(ROOT / "examples/sqlite", project.path, dirs_exist_ok=True)
    assert project.gate("export", "csv", "--out", "elsewhere/all.csv").code == 0
    with project.entered():
        old, new = gate.load_cases("cases"), gate.load_cases("elsewhere")
    assert [it.fingerprint() for it in new] == [it.fingerprint() for it in old]
    said = project.gate("export", "adk", "--out", "adk", "--agent", "shop").output
    losses = ("loses python", "loses json_schema", "loses `times`", "loses `where`")
    assert [loss for loss in losses if loss not in said] == []


def test_a_secret_that_a_hook_returns_is_masked(project, serve):
    server = serve(lambda asked: {"reply": asked.json["variables"]["api_token"]})
    hook = 'def before(trial): return {"api_token": "abc-" + "0123456789"}'
    project.write({**served(server.url, hooks={"before_trial": "hooks:before"}), "hooks.py": hook})
    result = project.write({"cases/a.yaml": suite("a")}).run()
    assert (result.code, [it.name for it in result.folder.iterdir() if b"0123456789" in it.read_bytes()]) == (1, [])


def test_a_placeholder_that_neither_a_row_nor_the_hook_fills_is_an_error(project, events):
    cases = suite(*(case(it, "a", {"not_contains": "{{" + it + "}}"}, for_each=[{"a": 1}]) for it in ("total", "totl")))
    result = project.write(in_repo(cases, {"a": "ok"}, hooks=BOTH)).run()
    assert [it["outcome"] for it in result.cases.values()] == ["passed", "error"]
    assert 'did not return "totl"' in result.cases["totl [1]"]["why"]
