"""What reaches the terminal and the files, and what must not."""

import contextlib
import io
import os
import pty
import re
import subprocess
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gate.core.run import band
from gate.core.secrets import Redactor
from gate.reports.shell import Console
from tests.support.bots import case, config, served, suite
from tests.support.project import GATE, clean_env
from tests.support.server import Response

HOSTILE = "\x00\x1b[2J\ud800\uffff\r::error::x\n  ::add-mask::y ##[group]z [red]{{ 7*7 }} {% x %} {#"


def test_hostile_replies_stay_text(project, serve):
    server = serve(lambda asked: {"reply": HOSTILE, "tool_calls": [{"name": HOSTILE, "arguments": {HOSTILE: 1}}]})
    project.write({**served(server.url), "cases/a.yaml": case("::warning::a", "{{ 7*7 }} {% if %} {#")})
    result = project.run("--verbose")
    assert result.code == 1
    assert server.requests[0].json["message"] == "{{ 7*7 }} {% if %} {#"
    assert "[red]{{ 7*7 }} {% x %} {#" in result.stdout
    assert not re.search(r"[\x00\x1b\r]|^\s*::|##\[", result.output, re.MULTILINE)
    assert ElementTree.parse(result.folder / "junit.xml").find(".//failure") is not None
    assert result.trials[0]["transcript"]["exchanges"][0]["reply"]["text"] == HOSTILE.replace("\ud800", "\ufffd")


@given(st.lists(st.sampled_from(["::", "##[", "#", "[", "\n", "\r", " ", "\x1b", "\x85", "\u2028", "a"]) | st.text()))
def test_no_text_makes_a_workflow_command_or_an_escape(parts):
    stream = io.StringIO()
    console = Console(stream, {}, Redactor())
    console.line(*parts)
    console.block("".join(parts), "  ")
    printed = stream.getvalue()
    assert not any(line.lstrip().startswith("::") or "##[" in line for line in printed.splitlines())
    assert not re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", printed)


def test_no_secret_reaches_any_output(project, serve):
    secrets = {"SHOP": "header-" + "s3cr3t" * 8, "OTHER_API_KEY": 'env"secret/value', "Q": "query-secret-1"}

    def respond(asked):
        message = asked.json["message"]
        if message == "cut off":
            return Response("x" * 270 + secrets["SHOP"], 401)
        if message == "cut match":
            return Response("x" * 291 + " 4242-4242", 401)
        leak = f"{asked.headers['authorization']} {asked.path} {secrets['OTHER_API_KEY']} card 4242-4242"
        return Response({"error": leak}, 500) if message == "error" else {"reply": leak, "events": [{leak: leak}]}

    agent = {"type": "http", "url": serve(respond).url + "/?k=${Q}", "headers": {"Authorization": "Bearer ${SHOP}"}}
    project.write(
        {
            **config(agent=agent, mask=[r"\d{4}-\d{4}"]),
            "cases/a.yaml": suite("reply to 4242-4242", "error", "cut off", "cut match"),
        }
    )
    result = project.run("--verbose", env=secrets)
    everything = result.output + "".join(path.read_text() for path in result.folder.iterdir())
    assert "Bearer *** /?k=*** *** card ***" in result.stdout
    assert not re.search("s3cr3t|secret/value|query-secret|4242-42", everything)


def test_shows_a_diff_and_with_verbose_every_conversation(project, serve):
    reply = {"reply": "Open at 9:40", "tool_calls": [{"name": "hours", "arguments": {"day": 1}, "result": "9:40"}]}
    cases = suite(case("wrong", expect={"equals": "Open at 9:30"}), case("right", "when?", {"contains": "open"}))
    project.write({**served(serve(lambda _: reply).url), "cases/a.yaml": cases})
    plain = project.run().stdout
    assert re.search(r"- Open at 9:30\n.*\n.*\+ Open at 9:40", plain)
    assert "when?" not in plain
    assert '│ when?\n    tool hours({"day": 1}) → 9:40' in project.run("-v").stdout


def test_a_list_of_tools_keeps_its_layout(project, serve):
    calls = [{"name": "look"}, {"name": "erase"}]
    server = serve(lambda asked: {"reply": "ok", "tool_calls": calls if asked.path == "/main" else []})
    settings = served(server.url, baseline=f"{server.url}/main")
    cases = suite(case("order", expect={"tool_order": ["look", "erase"]}))
    result = project.write({**settings, "cases/a.yaml": cases}).run()
    assert "      expected:\n      │ look\n      │ erase\n      got:\n      │ no tool calls\n" in result.stdout
    assert "The draft did not call `look`, `erase`, and main did." in result.text("comment.md")


def test_draws_a_progress_bar_at_a_terminal(project, serve):
    project.write({**served(serve(lambda _: {"reply": "ok"}).url), "cases/a.yaml": suite("a", "b")})
    ours, theirs = pty.openpty()
    shown = b""
    with subprocess.Popen([*GATE, "run"], cwd=project.path, env=clean_env({"TERM": "xterm"}), stdout=theirs) as process:
        os.close(theirs)
        with contextlib.suppress(OSError):
            while chunk := os.read(ours, 65536):
                shown += chunk
    os.close(ours)
    assert process.returncode == 0
    assert "━" in shown.decode()
    assert "\x1b[1;32mPassed" in shown.decode()


@pytest.mark.parametrize(
    ("score", "name"),
    [(0.9, "excellent"), (0.899, "good"), (0.1 + 0.7, "good"), (0.7, "acceptable"), (0.6, "poor"), (0.59, "failing")],
)
def test_bands(score, name):
    assert band(score) == name
