import re

from gate.cli.main import COMMANDS
from gate.core.version import __version__
from tests.support.bots import case, in_repo, suite


def test_the_help_lists_every_command_once_under_a_job(project):
    shown = project.gate("--help").stdout
    assert sorted(re.findall(r"(?m)^│ ([a-z]+) ", shown)) == sorted({name.split()[0] for name in COMMANDS})
    assert re.search(r"(?s)Get started.* init .*Gate a change.* run .*Write cases.* list ", shown)
    assert "--version" in shown
    assert project.gate("--version").stdout == f"gate {__version__}\n"


def test_no_flag_is_shown_as_taking_a_value(project):
    for command in ("", "export", *COMMANDS):
        result = project.gate(*command.split(), "--help")
        assert (result.code, "--help" in result.stdout, "<bool>" in result.stdout) == (0, True, False), command


def test_every_command_splits_tags_at_commas(project):
    project.write(in_repo(suite(*(case(name, tags=[f"tag-{name}"]) for name in "abc")), dict.fromkeys("abc", "ok")))
    tags = "--tag", "tag-a, tag-b"
    assert [it["name"] for it in project.listed(*tags)] == list(project.run(*tags).cases) == ["a", "b"]
    assert "Wrote 2 cases" in project.gate("export", "csv", "--out", "cases.csv", *tags).stdout
