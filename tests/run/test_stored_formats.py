"""What a release stored must open in every later one. The fixtures are never edited."""

import json
import shutil

from gate.core import codec
from gate.runs.journal import Journal
from gate.runs.sitting import load_plan
from gate.runs.store import load_run
from tests.support.project import ROOT

STORED = ROOT / "tests" / "fixtures" / "schema-1"


def holds(now, stored):
    """Whether all that was stored is still there. New fields may stand beside it."""
    if isinstance(stored, dict):
        return all(key in now and holds(now[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(now) == len(stored) and all(map(holds, now, stored))
    return now == stored


def test_a_run_of_schema_1_opens_whole():
    folder = STORED / "run"
    with Journal(folder) as journal:
        opened = [load_run(folder), load_plan(folder), *(trial for _, trial in journal)]
    texts = [(folder / name).read_text() for name in ("run.json", "plan.json")]
    texts += (folder / "trials.jsonl").read_text().splitlines()
    for now, text in zip(opened, texts, strict=True):
        assert holds(json.loads(codec.dump(now)), json.loads(text))


def test_the_reports_of_such_a_run_can_be_built_again(project):
    shutil.copytree(STORED / "run", project.path / "run")
    assert project.gate("report", "run").code == 0
    assert "We open at 10:00." in (project.path / "run" / "report.html").read_text()


def test_a_baseline_of_schema_1_still_applies(project):
    shutil.copytree(STORED / "project", project.path, dirs_exist_ok=True)
    result = project.run(env={"HOURS": "10:00"})
    assert {name: case["change"] for name, case in result.cases.items()} == {
        "hours": "regressed",
        "polite": "unchanged",
        "prices": "still_failing",
    }
    assert len(result.cases["prices"]["draft"]) == 1, "the record's failed checks are still known by their keys"
