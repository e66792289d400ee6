"""The `python` check."""

import json
import venv

import pytest

from tests.support.bots import answers, case, config, in_repo, served, suite
from tests.support.puppet import says

CHECKS = '''
import asyncio, os, time

def nothing(trial): pass
def true(trial): return True
async def later(trial, text):
    await asyncio.sleep(0)
    print("a line for the log")
    assert text in trial["reply"], f"no {text}"
def false(trial):
    """The reply is polite."""
    return False
def bare(trial):
    words = trial["reply"].split()
    assert len(words) == 2
def raises(trial): return {}["total"]
def number(trial): return 1
def text(trial): return "fine"
def yields(trial): yield
def hangs(trial): time.sleep(600)
def exits(trial): os._exit(7)
'''


def python(name, **arguments):
    return {"python": {"function": f"checks:{name}", "with": arguments} if arguments else f"checks:{name}"}


def test_each_way_in_which_a_function_can_end(project):
    names = ["nothing", "true", "false", "bare", "raises", "number", "text", "yields", "hangs", "exits"]
    cases = [case(name, "hi", python(name)) for name in names]
    cases += [case(text, "hi", python("later", text=text)) for text in ("ok", "sorry")]
    cases.append(case("a failure beside an error", "hi", {"python": ["checks:raises", "checks:false"]}))
    project.write({**in_repo(suite(*cases), {"hi": "ok"}, limits={"timeout": 2}), "checks.py": CHECKS})
    result = project.run(env={"PYTHONOPTIMIZE": "1"})
    found = {name: f"{it['outcome']}: {it['why']}" for name, it in result.cases.items() if it["outcome"] != "passed"}
    remedy = "; return True, False or nothing, or use `assert` to give a reason"
    assert found.pop("yields").startswith("error: python: checks:yields returned <generator")
    assert found == {
        "false": "failed: checks:false returned False: The reply is polite.",
        "a failure beside an error": "failed: checks:false returned False: The reply is polite.",
        "bare": "failed: `assert len(words) == 2` failed at checks.py:14, with words = ['ok']",
        "sorry": "failed: no sorry",
        "raises": "error: python: checks:raises raised KeyError: 'total' (at checks.py:15)",
        "number": f"error: python: checks:number returned 1{remedy}",
        "text": f"error: python: checks:text returned 'fine'{remedy}",
        "hangs": "error: python: checks:hangs did not end within 2 s; raise limits.timeout if it needs longer",
        "exits": "error: python: checks:exits ended its process with the exit code 7",
    }
    assert {trial["attempt"] for trial in result.trials} == {1}
    (check,) = next(trial["checks"] for trial in result.trials if trial["case_id"].endswith("::false"))
    assert (check["expected"], check["actual"]) == ("checks:false: The reply is polite.", "ok")
    assert "a line for the log" in result.text("agent-draft.log")


def test_what_a_function_is_given(project, serve):
    url = serve(lambda asked: says(f"got {asked.json['message']}", (asked.json["message"], {"n": 1}, "done"))).url
    show = "import json\ndef show(trial, **more):\n    assert False, json.dumps([trial, more])"
    turns = [{"user": "one", "expect": python("show", total="{{total}}")}, "two"]
    one = {"name": "a", "variables": {"total": 40}, "turns": turns, "expect": python("show")}
    (trial, *_) = project.write({**served(url), "checks.py": show, "cases/a.yaml": one}).run().trials
    calls = [
        {"name": it, "arguments": {"n": 1}, "result": "done", "error": None, "mocked": False} for it in ("one", "two")
    ]
    turns = [{"user": call["name"], "reply": f"got {call['name']}", "tool_calls": [call]} for call in calls]
    both = {"variables": {"total": 40}, "conversation_id": trial["conversation_id"], "side": "draft", "case": "a"}
    assert [json.loads(check["reason"]) for check in trial["checks"]] == [
        [{"reply": "got one", "turns": turns[:1], "tool_calls": calls[:1], **both}, {"total": 40}],
        [{"reply": "got two", "turns": turns, "tool_calls": calls, **both}, {}],
    ]


@pytest.mark.parametrize(
    "test", ['not trial["tool_calls"]', 'trial.get("tool_calls")', 'trial["turns"][0]["tool_calls"]']
)
def test_calls_that_the_agent_does_not_show_are_not_taken_for_none(project, test):
    project.write({**in_repo(case("a", expect=python("calls")), {}), "checks.py": f"def calls(trial):\n assert {test}"})
    result = project.run()
    assert (result.code, "did not show its tool calls" in result.cases["a"]["why"]) == (3, True)


@pytest.mark.parametrize(
    ("check", "code", "message"),
    [
        ("nothing", 2, 'cases/all.yaml:5:5: "nothing" does not name a function'),
        ("chekcs:nothing", 2, 'cases/all.yaml:5: there is no module "chekcs"'),
        ("gone.py:nothing", 2, 'cases/all.yaml:5: there is no file "gone.py"'),
        ("checks:nothnig", 2, 'cases/all.yaml:5: the module "checks" has no function "nothnig"'),
        ("checks:later", 2, "cases/all.yaml:5: checks:later cannot be called (missing a required argument: 'text')"),
        ({"function": "checks:true", "wiht": {}}, 2, 'did you mean "with"?'),
        ("typo:check", 2, "typo.py:2: is not valid Python"),
        ("rules/json.py:check", 2, 'another module is already named "json"; rename rules/json.py'),
        ("needy:check", 3, "importing needy:check raised ModuleNotFoundError: No module named 'not_installed'"),
    ],
)
def test_a_function_that_cannot_be_called_stops_the_run_before_any_message(project, serve, check, code, message):
    server = serve(lambda _: {"reply": "ok"})
    files = {
        "checks.py": CHECKS,
        "typo.py": "x = 1\ndef check(:",
        "needy.py": "import not_installed",
        "rules/json.py": "",
    }
    result = project.write({**served(server.url), "cases/all.yaml": case("a", expect={"python": check}), **files}).run()
    assert (result.code, message in " ".join(result.output.split()), server.requests) == (code, True, []), result


def test_a_module_beside_the_case_and_the_agents_own_interpreter(project):
    venv.create(project.path / "env")
    check = "import sys\ndef own(trial):\n    assert sys.prefix.endswith('/env') and __file__.endswith('%s/rules.py')"
    files = {f"cases/{it}/rules.py": check % it for it in "ab"}
    files |= {f"cases/{it}/case.yaml": case(it, expect={"python": "rules:own"}) for it in "ab"}
    agent = {"type": "python", "function": "agent.bot:reply", "python": "env/bin/python"}
    result = project.write(in_repo(case("c"), {"c": "ok"}) | config(agent=agent) | files).run()
    assert (result.code, len(result.cases)) == (0, 3), result


SAYS_OK = 'def check(trial):\n    assert trial["reply"] == "ok", "said " + trial["reply"]\n'


def test_a_pull_request_that_breaks_one_check_of_a_failing_case_is_blocked(project):
    failing = case("a", expect={"contains": "never", **python("check")})
    project.commit({**in_repo(suite(failing, "b"), {"a": "ok", "b": "ok"}), "checks.py": SAYS_OK})
    project.pull_request(answers(a="no", b="ok"))
    result = project.run("--base", "main")
    assert (result.code, result.cases["a"]["change"]) == (1, "regressed"), result


def test_changing_the_file_selects_and_edits_its_cases_and_the_old_version_is_played(project):
    cases = suite(case("a", expect=python("check")), "b")
    project.commit({**in_repo(cases, {"a": "ok", "b": "ok"}, watch=["agent/**"]), "checks.py": SAYS_OK})
    project.pull_request({"checks.py": "def check(trial): pass"})
    result = project.run("--base", "main")
    assert (list(result.cases), result.cases["a"]["edited"]) == (["a"], True)

    project.commit(answers(a="no", b="ok"))
    result = project.run("--base", "main")
    assert [(it["detail"], it["old_outcome"]) for it in result.run["weakened"]] == [("checks.py changed", "failed")]


def test_main_runs_the_pull_requests_file_in_its_own_folder_with_its_own_modules(project):
    check = """
        import pathlib
        import shop
        from . import helpers

        def check(trial):
            found = shop.NAME, pathlib.Path("side.txt").read_text(), helpers.NEW
            assert found == (trial["side"], trial["side"], "new")
    """
    main = {"shop.py": "NAME = 'baseline'", "side.txt": "baseline"}
    project.commit(in_repo(suite("a"), {"a": "ok"}) | main)
    new = {"rules/__init__.py": "", "rules/money.py": check, "rules/helpers.py": "NEW = 'new'"}
    cases = suite(case("a", expect={"contains": "ok", "python": "rules.money:check"}))
    project.pull_request({"shop.py": "NAME = 'draft'", "side.txt": "draft", "cases/all.yaml": cases, **new})
    result = project.run("--base", "main")
    played = {(trial["side"], trial["outcome"], len(trial["checks"])) for trial in result.trials}
    assert played == {("draft", "passed", 2), ("baseline", "passed", 2)}, result


def test_a_secret_in_a_reason_is_masked(project):
    check = 'import os\ndef check(trial):\n    key = os.environ["SHOP_API_KEY"]\n    assert key == ""'
    project.write({**in_repo(case("a", expect=python("check")), {}), "checks.py": check})
    result = project.run(env={"SHOP_API_KEY": "sk-live-0123456789abcdef"})
    assert "key = '***'" in result.cases["a"]["why"]
    assert not [file.name for file in result.folder.iterdir() if b"0123456789abcdef" in file.read_bytes()]


def test_a_package_that_takes_the_place_of_the_file_is_listed_as_weakened(project):
    project.commit({**in_repo(case("a", expect=python("check")), {"a": "ok"}), "checks.py": SAYS_OK})
    project.pull_request({"checks/__init__.py": "def check(trial): pass", **answers(a="no")})
    (weakened,) = project.run("--base", "main").run["weakened"]
    assert (weakened["detail"], weakened["old_outcome"]) == ("it no longer uses checks.py", "failed")


def test_an_assert_shows_the_item_that_it_reads_and_pytest_fail_is_a_failure(project):
    checks = 'import pytest\ndef item(trial):\n assert "yes" in trial["reply"]\ndef fails(trial):\n pytest.fail("no")'
    cases = suite(*(case(name, "a", python(name)) for name in ("item", "fails")))
    result = project.write({**in_repo(cases, {"a": "ok"}), "checks.py": checks}).run()
    assert result.cases["item"]["why"].endswith("""checks.py:3, with trial["reply"] = 'ok'""")
    assert (result.cases["fails"]["outcome"], result.cases["fails"]["why"]) == ("failed", "no")
