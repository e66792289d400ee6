import csv
import io
import shutil
from pathlib import Path

import openpyxl
import pytest
from python_calamine import CalamineWorkbook

from gate.authoring.export.sheet import case_row
from gate.cases.discovery import case_files, read_cases
from gate.cases.source import ReadContext
from tests.support.case_files import meaning, read
from tests.support.project import ROOT, SHARED, needs_shared

SOURCES = [
    Path(__file__).with_name("cases.yaml"),
    *(ROOT / "examples" / name / "cases" for name in ("watsonx", "spreadsheet")),
]


def rows_of(path):
    """The cells as other programs read them, none of them a formula."""
    if path.suffix == ".csv":
        rows = list(csv.reader(io.StringIO(path.read_text("utf-8-sig"))))
        assert not [cell for row in rows for cell in row if cell.lstrip().startswith(("=", "+", "-", "@"))]
    else:
        assert {cell.data_type for row in openpyxl.load_workbook(path).active for cell in row} <= {
            "s",
            "n",
            "inlineStr",
        }
        rows = CalamineWorkbook.from_path(path).get_sheet_by_index(0).to_python()
    return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_cases_read_back_the_same(project, kind):
    result = project.gate("export", kind, *SOURCES, "--out", f"new/all.{kind}", "--strict")
    assert (result.code, result.stderr) == (0, "")
    path = project.path / f"new/all.{kind}"
    before = read_cases(ReadContext(project.path, project.path, files=case_files(SOURCES))).require()
    assert meaning(read(project.path, path.read_bytes(), path.name)) == meaning(before)
    plain = {key: text for key, text in rows_of(path)[1].items() if text}
    assert plain == {"name": "plain", "utterance": "012", "evalMode": "contains", "expected": "#N/A||_x0041_"}


def test_a_runs_results_hold_no_formula_and_no_secret(project, serve):
    replies = {"formula": "=cmd|' /C calc'!A0", "huge": "\x00\x1b🙂" * 20_000, "secret": "it is hunter2-hunter2"}
    agent = serve(lambda asked: {"reply": replies[asked.json["message"]]})
    questions = [{"question": name, "mustInclude": "calc"} for name in replies]
    project.write({"gate.yaml": {"agent": {"type": "http", "url": agent.url}}, "cases/a.yaml": questions})
    run = project.run(env={"MY_TOKEN": "hunter2-hunter2"})
    for kind, mark in (("csv", "'"), ("xlsx", "")):
        assert project.gate("export", kind, run.folder, "--out", f"results.{kind}").code == 0
        rows = {row["name"]: row for row in rows_of(project.path / f"results.{kind}")}
        assert [row["outcome"] for row in rows.values()] == ["passed", "failed", "failed"]
        assert rows["formula"]["last reply"] == mark + replies["formula"]
        assert (rows["secret"]["last reply"], rows["secret"]["why"]) == ("it is ***", 'did not say "calc"')
        assert rows["huge"]["last reply"].endswith("…")


def test_a_case_that_would_change_is_named_and_a_source_is_never_overwritten(project):
    text = "question,mustNotInclude\nleak?,hunter2-hunter2\n"
    project.write({"a.csv": text}).env["MY_TOKEN"] = "hunter2-hunter2"
    strict = project.gate("export", "csv", "a.csv", "--out", "b.csv", "--strict")
    assert strict.code == 2
    assert "a.csv::leak?: a secret in it is masked" in strict.stderr
    assert not (project.path / "b.csv").exists()
    assert project.gate("export", "csv", "a.csv", "--out", "a.csv").code == 2
    assert (project.path / "a.csv").read_text() == text


@needs_shared
def test_real_cases_lose_nothing_in_a_row(tmp_path):
    shutil.copytree(SHARED / "corpus", tmp_path, dirs_exist_ok=True)
    cases = read_cases(ReadContext(tmp_path, tmp_path, files=case_files([tmp_path]))).cases
    assert {"adk", "rasa"} <= {case.format for case in cases}
    assert [case.id for case in cases[::3] if not (row := case_row(case))[0] or row[1]] == []
