"""The commands that read a stored run, where its trials are replays."""

import csv
import json
import shutil

import pytest
import yaml

from tests.support.model import model
from tests.support.project import Project
from tests.support.replayed_shop import REFACTOR, commit_with_history, repeating_model
from tests.support.server import Server


@pytest.fixture(scope="module")
def refactored(tmp_path_factory):
    """A project whose only run is that of a refactor."""
    server = Server(repeating_model())
    project = Project(tmp_path_factory.mktemp("replayed") / "project")
    limits = {"min_score": 0.5, "max_cost": 1, "max_p95_ms": 60_000}
    commit_with_history(project, server, scorecard=limits, coverage={"tools": ["find_note", "refund"]})
    project.pull_request(REFACTOR)
    project.result = project.run("--base", "main")
    server.stop()
    assert {trial["purpose"] for trial in project.result.trials} == {"replay"}
    return project


def as_json(project, *arguments):
    result = project.gate(*arguments, "--json")
    assert result.stderr == ""
    return json.loads(result.stdout)


def test_the_list_of_runs_shows_that_it_cost_nothing(refactored):
    [run] = as_json(refactored, "runs")
    assert [run[key] for key in ("verdict", "passed", "same_as_main", "cost")] == ["pass", 2, 3, 0]
    assert "3 same as main" in refactored.gate("runs").stdout


def test_a_killed_run_keeps_a_replay_and_a_live_trial_of_one_index(refactored, tmp_path):
    """A run that is killed among its replays has such a journal if the case differs when it is resumed."""
    folder = shutil.copytree(refactored.result.folder, tmp_path / "killed")
    (folder / "run.json").unlink()
    replay = next(trial for trial in refactored.result.trials if trial["index"] == 0)
    with (folder / "trials.jsonl").open("a") as journal:
        journal.write(json.dumps(replay | {"purpose": "first", "replayed_calls": 0}) + "\n")
    assert refactored.gate("report", folder).code == 0
    recovered = json.loads((folder / "run.json").read_text())
    assert [len(case["draft"]) for case in recovered["cases"]] == [5, 5, 5]


def test_replays_show_coverage_but_no_cost_latency_or_flakiness(refactored):
    card = as_json(refactored, "scorecard")
    assert (card["failed"], card["missing"]) == ([], ["flakiness", "latency", "cost"])
    assert "3 cases were only replayed" in refactored.gate("scorecard").stdout
    tools = as_json(refactored, "coverage")["tools"]
    assert [(tool["name"], tool["cases"], tool["passing_cases"]) for tool in tools["exercised"]] == [
        ("find_note", 3, 2)
    ]


def test_an_export_counts_no_replay_as_a_trial(refactored, tmp_path):
    assert refactored.gate("export", "csv", refactored.result.folder, "--out", tmp_path / "results.csv").code == 0
    hours = next(csv.DictReader((tmp_path / "results.csv").read_text("utf-8-sig").splitlines(keepends=True)))
    columns = ("name", "draft trials", "latency ms", "last reply", "same as main", "history passed")
    assert [hours[column] for column in columns] == ["hours", "0", "", "ok", "yes", "5"]


def test_a_replayed_conversation_can_be_imported(refactored, tmp_path):
    result = refactored.gate("import", refactored.result.folder, "--out", tmp_path)
    assert result.code == 0, result
    assert yaml.safe_load((tmp_path / "hours.yaml").read_text())["turns"][0]["user"] == "hours"
    assert [line for line in result.stderr.splitlines() if "may expect a wrong answer" in line and "wifi" in line]


def test_a_fix_is_suggested_for_a_replayed_failure_and_a_replayed_pass_proves_nothing(refactored, serve, tmp_path):
    adviser = serve(model(lambda _: {"reason": "It lacks a rule.", "edits": [{"old": "", "new": "Know the wifi."}]}))
    project = Project(shutil.copytree(refactored.path, tmp_path / "project"))
    config = yaml.safe_load((project.path / "gate.yaml").read_text())
    project.write({"prompt.md": "Help.\n", "gate.yaml": config | {"judge": {"model": "m", "base_url": adviser.url}}})
    failed, passed = (
        project.gate("suggest", "fix", name, "--run", refactored.result.folder, "--prompt", "prompt.md")
        for name in ("wifi", "hours")
    )
    assert (failed.code, "+Know the wifi." in failed.stdout) == (0, True), failed
    assert (passed.code, 'only replayed "hours"' in passed.stderr) == (2, True), passed
