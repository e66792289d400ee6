"""What a release stored must open in every later one. The fixtures are never edited.

`run` was made from `project`, and the other runs from `orders-project`, outside git. There the draft gets the last of
four cases wrong. `interrupted` met SIGTERM, and `killed` SIGKILL, once the first two cases had been played.
"""

import json
import shutil

import pytest
from junitparser import JUnitXml

from gate.core import codec
from gate.core.load import LoadResult
from gate.store.journal import Journal
from gate.store.plan import load_plan
from gate.store.runs import load_run
from tests.support.project import ROOT
from tests.support.stored import holds

STORED = ROOT / "tests" / "fixtures" / "schema-1"
RUNS = ["run", "shards/1", "shards/2", "interrupted", "killed"]
CHANGES = {"greeting": "unchanged", "status": "unchanged", "hours": "unchanged", "refund": "regressed"}


def copy_of(name, tmp_path):
    return shutil.copytree(STORED / name, tmp_path / "stored")


def changes(result):
    return {name: case["change"] for name, case in result.cases.items()}


@pytest.mark.parametrize("name", RUNS)
def test_a_run_of_schema_1_opens_whole(name):
    folder = STORED / name
    with Journal(folder) as journal:
        opened = [load_run(folder), load_plan(folder), *(trial for _, trial in journal)]
    texts = [(folder / file).read_text() for file in ("run.json", "plan.json")]
    texts += (folder / "trials.jsonl").read_text().splitlines()
    texts[0] = texts[0].replace('"status": "running"', '"status": "interrupted"')  # as nobody is writing it any more
    for now, text in zip(opened, texts, strict=True):
        assert holds(json.loads(codec.dump(now)), json.loads(text))


def test_a_load_test_of_schema_1_opens_whole():
    folder = STORED / "load"
    opened = {"run.json": load_run(folder), "load.json": codec.load(LoadResult, (folder / "load.json").read_bytes())}
    for file, now in opened.items():
        assert holds(json.loads(codec.dump(now)), json.loads((folder / file).read_text()))


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("run", "We open at 10:00."),
        ("shards/1", "You said: refund"),
        ("shards/2", "You said: hours"),
        ("interrupted", "You said: where is A-1"),
        ("killed", "You said: where is A-1"),
        ("load", "2 users, 10 conversations each: 20 conversations"),
    ],
)
def test_the_page_of_such_a_run_can_be_built_again(project, tmp_path, name, shown):
    folder = copy_of(name, tmp_path)
    result = project.gate("report", folder)
    assert result.code == 0, result
    assert shown in (folder / "report.html").read_text()


def test_a_killed_run_of_schema_1_gets_its_other_reports_too(project, tmp_path):
    folder = copy_of("killed", tmp_path)
    assert project.gate("report", folder).code == 0
    assert "2 of 4 pass" in (folder / "comment.md").read_text()
    assert set(CHANGES) <= {case.name for suite in JUnitXml.fromfile(str(folder / "junit.xml")) for case in suite}


def test_shards_of_schema_1_merge_into_their_verdict(project, tmp_path):
    result = project.run(copy_of("shards", tmp_path), command="merge")
    assert result.code == 1, result
    assert [block["rule"] for block in result.run["blocks"]] == ["regression"]
    assert changes(result) == CHANGES
    assert len(result.trials) == 18


@pytest.mark.parametrize("name", ["interrupted", "killed"])
def test_an_unfinished_run_of_schema_1_is_resumed_and_plays_only_what_it_lacks(project, tmp_path, name):
    """gate refuses unless cases, config, options and code still have the fingerprints that plan.json holds."""
    shutil.copytree(STORED / "orders-project", project.path, dirs_exist_ok=True)
    result = project.run("--resume", out=copy_of(name, tmp_path), env={"CALLS": str(tmp_path / "calls")})
    assert result.code == 1, result
    assert changes(result) == CHANGES
    assert (tmp_path / "calls").read_text().splitlines() == ["hours"] * 2 + ["refund"] * 12
    assert result.text("trials.jsonl").startswith((STORED / name / "trials.jsonl").read_text())


def test_a_baseline_of_schema_1_still_applies(project):
    shutil.copytree(STORED / "project", project.path, dirs_exist_ok=True)
    result = project.run(env={"HOURS": "10:00"})
    assert changes(result) == {
        "hours": "regressed",
        "polite": "unchanged",
        "prices": "still_failing",
    }
    assert len(result.cases["prices"]["draft"]) == 1, "the record's failed checks are still known by their keys"
