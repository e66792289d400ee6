"""The files that the pages show load, their walk-throughs run, and so do the folders in examples/."""

import re
import shutil

import pytest

from tests.docs.following import follow
from tests.docs.pages import PAGES, ROOT, blocks
from tests.support.bots import answers, in_repo, suite
from tests.support.langfuse import Langfuse

FILES = [block for page in PAGES for block in blocks(page) if block.file]
CASE = {"turns": ["Hello"], "expect": {"contains": "Hello"}}
EXAMPLES = sorted(folder.name for folder in (ROOT / "examples").iterdir() if folder.name != "workflows")
NEED_NOTHING = {"questions", "spreadsheet", "sqlite", "support"}  # no key, no network and no other program


@pytest.mark.parametrize("block", [block for block in FILES if block.file == "gate.yaml"], ids=lambda b: b.place)
def test_a_config_loads(project, serve, block):
    hub = Langfuse(serve)
    hub.add_item("support-golden", "one", "Hello", "Hello")
    project.env |= hub.env
    project.write({"gate.yaml": block.text, "cases/one.yaml": CASE, "tests/one.yaml": CASE})
    assert len(project.listed()) == 1


def test_the_case_files_load(project):
    """Each gets a folder named after its place, since many have one name."""
    files = {f"{re.sub('[/:.]', '-', b.place)}/{b.file}": b.text for b in FILES if b.file != "gate.yaml"}
    suites = {name for name in files if name.endswith("test-suite.yaml")}
    covered = {name.replace("test-suite", "one"): CASE for name in suites}
    listed = project.write(files | covered).listed(".")
    assert {case["file"] for case in listed} == (files.keys() - suites) | covered.keys()
    assert len(listed) > 10


def test_the_guides_run_on_the_starter_project(project):
    assert project.gate("init").code == 0
    project.commit()
    follow(project, "docs/guides/write-cases.md")
    assert len(project.listed()) == 3
    project.git("clean", "-fdq")
    for page in ("guides/flaky-agent", "reference/commands", "guides/cut-the-cost"):
        follow(project, f"docs/{page}.md")


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_lists_its_cases_or_passes(project, name):
    shutil.copytree(ROOT / "examples" / name, project.path, dirs_exist_ok=True)
    if name in NEED_NOTHING:
        result = project.run()
        assert (result.code, {case["outcome"] for case in result.run["cases"]}) == (0, {"passed"}), result
    else:
        assert project.listed()


def test_the_examples_of_the_python_api_run(project, capsys):
    project.commit(in_repo(suite("hours"), {"hours": "ok"}))
    project.pull_request(answers(hours="no"))
    with project.entered():
        for block in blocks(ROOT / "docs/reference/python-api.md"):
            exec(block.text, {})
    printed = ["block ['1 case regressed']", "hours failed regressed", "cases/all.yaml::hours () ['hours']"]
    assert capsys.readouterr().out.splitlines() == printed
