"""`pytest --gate`, through the real pytest and its installed entry point."""

import subprocess
import sys
import time
from xml.etree import ElementTree

import pytest

from tests.support.bots import answers, case, in_repo, served, suite
from tests.support.langfuse import Langfuse
from tests.support.project import Result, clean_env
from tests.support.server import Response

both_ways = pytest.mark.parametrize("workers", [(), ("-n", "2")], ids=["alone", "xdist"])


def run_pytest(project, *arguments, env=None):
    report = project.new_out()
    command = [sys.executable, "-m", "pytest", f"--junitxml={report}", "-W", "error", *arguments]
    done = subprocess.run(command, cwd=project.path, env=clean_env(env), capture_output=True, text=True)
    return Result(done.returncode, done.stdout, done.stderr), results_in(report) if report.exists() else {}


def results_in(file):
    kinds = ("failure", "error", "skipped")
    return {
        test.get("name"): next((part.tag for part in test if part.tag in kinds), "passed")
        for test in ElementTree.parse(file).iter("testcase")
    }


def runs(project):
    return sorted((project.path / ".gate/runs").glob("*/junit.xml"))


@both_ways
def test_one_run_shows_each_case_as_junit_xml_does(project, workers):
    talk = {"name": "breaks", "turns": ["hello", {"user": "hours", "expect": {"contains": "9:30"}}]}
    cases = suite(talk, "holds", "never worked", case("known", known_failure="not yet"), case("off", enabled=False))
    project.commit(in_repo(cases, {"hours": "9:30", "holds": "ok"}) | {"test_own.py": "def test_own(): pass"})
    project.pull_request(answers(hours="never", holds="ok"))
    result, tests = run_pytest(project, "--gate", "--gate-base", "main", *workers)
    (junit,) = runs(project)
    assert (result.code, tests) == (1, results_in(junit) | {"test_own": "passed"}), result
    assert (tests["breaks"], tests["holds"], tests["never worked"]) == ("failure", "passed", "skipped")
    for text in ("turn 2: ", '"9:30"', "2 agent │ never", "cases/all.yaml::breaks", "Blocked: 1 case regressed"):
        assert text in result.stdout


@both_ways
def test_k_selects_before_anything_is_played(project, serve, workers):
    server = serve(lambda _: {"reply": "ok"})
    project.write(
        {**served(server.url), "cases/a.yaml": suite("refund a", "refund b", "hours", case("fee", tags="money"))}
    )
    result, tests = run_pytest(project, "--gate", "-k", "(refund or money) and not b", *workers)
    assert (result.code, tests) == (0, {"refund a": "passed", "fee": "passed"}), result
    assert sorted(asked.json["message"] for asked in server.requests) == ["fee", "refund a"]


def test_collecting_plays_nothing_and_cases_are_found_outside_testpaths_or_by_their_id(project):
    project.write({f"agent/{name}": it for name, it in in_repo(suite("a", "b"), {"a": "ok"}).items()})
    project.write({"pytest.ini": "[pytest]\ntestpaths = tests", "tests/test_own.py": "def test_own(): pass"})
    result, _ = run_pytest(project, "--gate", "agent", "--collect-only", "-q")
    assert result.stdout.split()[:3] == [
        "tests/test_own.py::test_own",
        "agent/cases/all.yaml::a",
        "agent/cases/all.yaml::b",
    ]
    assert not (project.path / "agent/.gate").exists()
    result, tests = run_pytest(project, "agent/cases/all.yaml::a", "--gate", "agent/gate.yaml")
    assert (result.code, tests) == (0, {"a": "passed"}), result


@both_ways
def test_a_rule_of_the_whole_run_fails_the_session_though_every_case_passes(project, workers):
    project.commit(in_repo(suite("a", "b"), {"a": "ok", "b": "ok"}, policy={"weakened_tests": "block"}))
    project.pull_request({"cases/all.yaml": suite("a")})
    result, tests = run_pytest(project, "--gate", "--gate-base", "main", *workers)
    assert (result.code, tests) == (1, {"a": "passed", "weakened_tests": "failure"}), result


@both_ways
@pytest.mark.parametrize(("max_errors", "code", "shown"), [(0, 3, "error"), (1, 0, "skipped")])
def test_could_not_tell_is_an_error_unless_the_policy_allows_it(project, serve, workers, max_errors, code, shown):
    server = serve(lambda asked: {"reply": "ok"} if asked.json["message"] == "a" else Response("", 400))
    project.write({**served(server.url, policy={"max_errors": max_errors}), "cases/a.yaml": suite("a", "b")})
    result, tests = run_pytest(project, "--gate", *workers)
    assert (result.code, tests) == (code, {"a": "passed", "b": shown}), result


def test_a_case_that_the_change_does_not_affect_is_skipped(project):
    project.commit(in_repo(suite("a"), {}, watch=["agent/**"]))
    project.pull_request({"notes.md": "new"})
    result, tests = run_pytest(project, "--gate", "--gate-base", "main", "-rs")
    assert (result.code, tests, "not affected by this change" in result.stdout) == (0, {"a": "skipped"}, True)


@both_ways
@pytest.mark.parametrize(
    ("expect", "message"), [({"contians": "a"}, "cases/all.yaml:5:5"), ({"semantic": "a"}, "needs a judge")]
)
def test_bad_input_is_a_usage_error(project, workers, expect, message):
    result, _ = run_pytest(project.write(in_repo(case("a", expect=expect), {})), "--gate", *workers)
    assert (result.code, result.output.count(message), "Traceback" in result.output) == (4, 1, False), result


def test_without_the_option_it_does_nothing_and_imports_nothing_heavy(project):
    own = "import sys\ndef test_own():\n    assert {it for it in sys.modules if it.startswith('gate')} == %r"
    light = {"gate", "gate.core", "gate.core.version", "gate.pytest_plugin"}
    result, tests = run_pytest(project.write(in_repo(suite("a"), {}) | {"test_own.py": own % light}))
    assert (result.code, tests, runs(project)) == (0, {"test_own": "passed"}, []), result


def test_last_failed_finds_the_rows_of_for_each_again(project):
    project.write(in_repo(suite("plain", "holds", case("row", "{{a}}", for_each=[{"a": "z"}])), {"holds": "ok"}))
    run_pytest(project, "--gate")
    result, tests = run_pytest(project.write(answers(plain="ok")), "--gate", "--lf")
    assert (result.code, tests) == (1, {"plain": "passed", "row [z]": "failure"}), result


def test_sigterm_lets_the_run_write_its_reports(project, serve):
    server = serve(lambda _: time.sleep(20) or {"reply": "ok"})
    project.write({**served(server.url), "cases/a.yaml": suite("a")})
    with subprocess.Popen([sys.executable, "-m", "pytest", "--gate"], cwd=project.path, env=clean_env()) as process:
        while not server.requests and process.poll() is None:
            time.sleep(0.05)
        process.terminate()
    assert (process.returncode, len(runs(project))) == (pytest.ExitCode.INTERRUPTED, 1)


def test_the_items_of_a_langfuse_dataset_are_tests(project, serve):
    hub = Langfuse(serve)
    for name in ("holds", "breaks"):
        hub.add_item("golden", name, name, "ok")
    agent = {"type": "http", "url": serve(lambda asked: {"reply": "ok" * (asked.json["message"] == "holds")}).url}
    project.write({"gate.yaml": {"agent": agent, "cases": "langfuse:golden"}})

    result, tests = run_pytest(project, "--gate", env=hub.env)
    assert (result.code, tests) == (1, {"holds": "passed", "breaks": "failure"}), result

    hub.trouble = lambda _: Response("no", 401)
    assert run_pytest(project, "--gate", env=hub.env)[0].code == 3
