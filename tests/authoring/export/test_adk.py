import json
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from gate.authoring.export.adk import ground_truth
from tests.support.case_files import checks, meaning, read
from tests.support.project import ROOT, SHARED, Project, needs_shared

HERE = Path(__file__).parent
IBM_PACKAGE = "ibm-watsonx-orchestrate-evaluation-framework"
IBM_VERSIONS = ["1.5.2", "1.6.9"]  # the one that the ADK pins, and the newest


def ibm_package(version):
    """Installed once, without its dependencies: its models need only pydantic."""
    folder = ROOT / ".cache" / f"{IBM_PACKAGE}-{version}"
    if not folder.is_dir():
        folder.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            pip = [
                sys.executable,
                "-m",
                "pip",
                "install",
                "-q",
                "--disable-pip-version-check",
                "--only-binary",
                ":all:",
            ]
            subprocess.run(
                [*pip, "--no-deps", "--no-compile", "--target", f"{scratch}/new", f"{IBM_PACKAGE}=={version}"],
                check=True,
            )
            Path(scratch, "new").rename(folder)
    return folder


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("export"))
    sources = [ROOT / "examples" / name / "cases" for name in ("watsonx", "spreadsheet", "questions", "support")]
    result = project.gate("export", "adk", HERE / "cases.yaml", *sources, "--out", "adk", "--agent", "desk")
    assert result.code == 0, result
    result.folder = project.path / "adk"
    return result


@pytest.mark.parametrize("version", IBM_VERSIONS)
def test_ibms_own_models_accept_every_file(exported, tmp_path, version):
    files = list(exported.folder.iterdir())
    assert f"Wrote {len(files)} cases" in exported.stdout
    assert not [file for file in files if file.name.endswith("agent.json")]
    broken = tmp_path / "broken.json"
    broken.write_text(json.dumps(json.loads(exported.text("refund.json")) | {"goals": {"other": []}}))
    command = [sys.executable, HERE / "ibm_models.py", ibm_package(version), broken, *files]
    assert list(json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)) == ["broken.json"]


def test_every_file_reads_back_with_its_calls_in_order(exported, tmp_path):
    cases = {file.stem: read(tmp_path, file.read_bytes(), "a.json")[0] for file in exported.folder.iterdir()}
    case = cases["several-turns-agent-case"]
    assert ([turn.user for turn in case.turns][1:], case.tags) == (["Où ça? 🙂"], ("agent:desk",))
    assert [(goal["name"], goal["arguments"], goal["after"]) for goal in checks(case)[0][2]] == [
        ("find-1", {"id": "7"}, []),
        ("refund-1", {}, ["find-1"]),
        ("find-2", {}, ["refund-1"]),
    ]
    assert cases["simulated"].script == "You want a refund from Acme."


def test_what_a_case_loses_is_named(exported):
    said = {line.split("::")[1].split(": ")[0]: line for line in exported.stderr.splitlines()}
    for loss in ("loses tool_not_called", "loses max_latency_ms", "no longer switched off", "belong to one turn"):
        assert loss in said["several turns agent"]
    assert "loses mocks" in said["simulated"]
    assert "the rubric becomes text" in said["simulated"]
    assert not said.keys() & {"refund", "judged"}


@needs_shared
def test_ibms_examples_survive_the_round_trip(tmp_path):
    files = [file for file in (SHARED / "corpus/wxo-adk").rglob("*.json") if "quick-eval" not in file.parts]
    assert files
    for file in files:
        before = read(tmp_path, file.read_bytes(), "a.json")
        data, losses = ground_truth(before[0], None)
        assert (meaning(read(tmp_path, json.dumps(data), "a.json")), losses) == (meaning(before), [])
