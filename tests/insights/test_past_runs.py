"""gate runs and gate report"""

import json
import threading
import time

import pytest

from tests.support.project import Project
from tests.support.puppet import case, config, puppet, says
from tests.support.server import Response, Server

YES = {"contains": "yes"}


@pytest.fixture(scope="module")
def twice(tmp_path_factory):
    """A project with one run in its store and a later one in a folder of its own."""
    project = Project(tmp_path_factory.mktemp("history") / "project")
    paid = {"usage": {"input_tokens": 1000, "output_tokens": 200}, "cost": 0.25}
    replies = {"breaks": says("yes", **paid), "mends": says("no", **paid), "stays": says("yes", **paid)}
    replies |= {"errs": says("yes", **paid), "goes": says("yes", **paid), "comes": says("yes")}
    server = Server(puppet(replies))

    def cases(last):
        return {"cases/a.yaml": {"cases": [case(name, YES) for name in ("breaks", "mends", "stays", "errs", last)]}}

    project.write({"gate.yaml": config(server), **cases("goes")}).gate("run")
    replies |= {"breaks": says("no"), "mends": says("yes"), "errs": Response("no", 400)}
    project.write(cases("comes")).gate("run", "--out", "second")
    server.stop()
    return project


def listed(project, *arguments):
    result = project.gate("runs", *arguments, "--json")
    assert result.code == 0, result
    return json.loads(result.stdout)


def test_lists_runs_newest_first(twice):
    second, first = listed(twice)
    wanted = {"status": "completed", "verdict": "block", "passed": 4, "total": 5, "tokens": 6000, "cost": 1.25}
    assert {key: first[key] for key in wanted} == wanted
    assert second["folder"] == str(twice.path / "second")
    _, line, more = twice.gate("runs", "--limit", 1).stdout.splitlines()
    assert [line.split()[0], *line.split()[3:9]] == [
        second["id"],
        "completed",
        "block",
        "3/5",
        "0.75",
        "1,200",
        "$0.25",
    ]
    assert "1 older run" in more


def test_compares_two_runs(twice):
    found = listed(twice, "previous", "second/report.html")
    kinds = ("regressed", "fixed", "not_comparable", "added", "removed")
    moved = {kind: [move["id"].partition("::")[2] for move in found[kind]] for kind in kinds}
    assert moved == dict(zip(kinds, (["breaks"], ["mends"], ["errs"], ["comes"], ["goes"]), strict=True))
    assert (found["unchanged"], found["common"]) == (1, 3)
    backwards = twice.gate("runs", found["b"]["id"][-7:], found["a"]["id"])
    assert "Regressed: 1\n  cases/a.yaml::mends  passed 1.00 → failed 0.00" in backwards.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["runs", "nope", "latest"], 'there is no run "nope"'),
        (["runs", "a", "b", "c"], "compares two runs"),
        (["report", "20"], "is part of the id of 2 runs"),
        (["report", "cases"], 'there is no run "cases"'),
        (["scorecard", "--target", "prod"], 'there is no target "prod"'),
    ],
)
def test_bad_usage(twice, arguments, message):
    result = twice.gate(*arguments)
    assert result.code == 2
    assert message in result.stderr


def test_no_runs_and_damaged_runs(project):
    assert project.gate("report").code == 2
    project.write({".gate/runs/torn/run.json": '{"schema": 1, "id'})
    result = project.gate("runs", "--json")
    assert (result.code, json.loads(result.stdout)) == (0, [])
    assert "torn/run.json: is damaged" in result.stderr


def test_report_rebuilds_the_same_page_anywhere_and_opens_it(twice, project):
    project.write({f"artifact/{file.name}": file.read_bytes() for file in (twice.path / "second").iterdir()})
    page = project.path / "artifact/report.html"
    original = page.read_bytes()
    page.unlink()
    project.write({"browser": '#!/bin/sh\necho "$1" > opened\n'})
    (project.path / "browser").chmod(0o755)
    result = project.gate("report", "artifact", "--open", env={"BROWSER": f"{project.path}/browser %s"})
    assert (result.code, result.stdout) == (0, "artifact/report.html\n")
    assert page.read_bytes() == original
    assert (project.path / "opened").read_text() == page.as_uri() + "\n"

    project.write({"artifact/trials.jsonl": None})
    result = project.gate("report", "artifact")
    assert (result.code, page.read_bytes()) == (0, original)
    assert "could not be rebuilt" in result.stderr


def test_a_run_that_is_running_and_then_killed(project, serve):
    release = threading.Event()
    server = serve(puppet({"quick": says("yes"), "slow": lambda: (release.wait(120), says("yes"))[1]}))
    project.write({"gate.yaml": config(server), "cases/a.yaml": {"cases": [case("quick", YES), case("slow", YES)]}})
    out = project.path / "out"
    with project.start("run", "--out", out) as process:
        try:
            while not ((out / "trials.jsonl").exists() and (out / "trials.jsonl").read_bytes().endswith(b"\n")):
                assert process.poll() is None
                time.sleep(0.05)
            [running] = listed(project)
            assert [running[key] for key in ("status", "verdict", "passed", "total")] == ["running", None, 1, 2]
            assert project.gate("report").code == 0
            assert "<h1>Still running</h1>" in (out / "report.html").read_text()
            assert not (out / "junit.xml").exists()
        finally:
            process.kill()
    release.set()
    with (out / "trials.jsonl").open("a") as journal:
        journal.write('{"case_id": "cut of')

    [killed] = listed(project)
    assert [killed[key] for key in ("status", "verdict", "passed", "total")] == ["interrupted", "error", 1, 2]
    assert project.gate("report", killed["id"]).code == 0
    assert [each["outcome"] for each in json.loads((out / "run.json").read_text())["cases"]] == ["passed", "skipped"]
    assert "<h1>Could not tell</h1>" in (out / "report.html").read_text()
    assert "<error" in (out / "junit.xml").read_text()
    assert project.run("--resume", out=out).code == 0
