"""Whatever a page names is there: commands, flags, make targets, files and headings."""

import functools
import re
import shlex

import pytest

from gate.cli.main import COMMANDS
from tests.docs.pages import MANUAL, PAGES, ROOT, anchors, command_lines, links, name_of
from tests.docs.tables import parameters_of

each_page = pytest.mark.parametrize("page", PAGES, ids=name_of)


@functools.cache
def flags_of(command):
    return {"--help", "-h"} | {flag for it in parameters_of(command) for flag in (*it.opts, *it.secondary_opts)}


def unknown_words(line):
    words = shlex.split(line)
    flags = [word.partition("=")[0] for word in words if re.match(r"--?[a-z]", word)]
    command = next((name for name in (" ".join(words[:2]), words[0]) if name in COMMANDS), None)
    if command:
        return [flag for flag in flags if flag not in flags_of(command)]
    names_no_command = {"COMMAND", "--help", "--version", *(name.split()[0] for name in COMMANDS)}
    return [word for word in words if word not in names_no_command]


def test_a_wrong_command_or_flag_is_noticed(tmp_path, monkeypatch):
    monkeypatch.setattr("tests.docs.pages.ROOT", tmp_path)
    page = tmp_path / "page.md"
    page.write_text(
        "`gate walk` or `gate new\nthing`\n\n```sh\nA=1 gate run --all --bas main && gate list -z  # --no\n```\n"
    )
    assert list(map(unknown_words, command_lines(page, "gate"))) == [["walk"], ["thing"], ["--bas"], ["-z"]]


@each_page
def test_commands_and_flags_are_real(page):
    assert {line: wrong for line in command_lines(page, "gate") if (wrong := unknown_words(line))} == {}
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert [line for line in command_lines(page, "make") if line.split()[0] not in targets] == []


@each_page
def test_links_and_anchors_resolve(page):
    def resolves(link):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        return target.exists() and (not anchor or anchor in anchors(target))

    assert [link for link in links(page) if not resolves(link)] == []


def test_the_readme_leads_to_every_page_and_the_pages_name_every_command():
    assert {name_of(page) for page in MANUAL[1:]} <= set(links(ROOT / "README.md"))
    lines = [f"{line} " for page in PAGES for line in command_lines(page, "gate")]
    assert [name for name in COMMANDS if not any(line.startswith(f"{name} ") for line in lines)] == []


def test_the_pages_that_messages_name_exist():
    named = {page for file in ROOT.glob("gate/**/*.py") for page in re.findall(r"docs/[\w/-]+\.md", file.read_text())}
    assert named
    assert named <= set(map(name_of, MANUAL))
