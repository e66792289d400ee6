"""The example bot on a real open-source Rasa server. Run with `make test-rasa`."""

import os
import shutil
import signal
import subprocess
import time

import httpx
import pytest

from tests.support.project import ROOT, Project, Result, clean_env
from tests.support.server import unused_url

pytestmark = pytest.mark.timeout(2400)

TOKEN = "token-of-the-test-server"


def free_port():
    return unused_url().rpartition(":")[2]


def replace(project, name, old, new):
    text = (project.path / name).read_text()
    assert old in text
    (project.path / name).write_text(text.replace(old, new))


def example(folder, env):
    """The example as it stands, but for a free port in place of 5055."""
    shutil.copytree(ROOT / "examples/rasa", folder, ignore=shutil.ignore_patterns("models", ".rasa", ".gate"))
    project, port = Project(folder), free_port()
    project.env = env
    for name in ("gate.yaml", "endpoints.yml"):
        replace(project, name, "5055", port)
    return project, int(port)


def run(project, *arguments):
    out = project.new_out()
    with project.start("run", *arguments, "--out", out) as process:
        try:
            stdout, stderr = process.communicate(timeout=1500)
        finally:
            process.terminate()
    print(f"\n$ gate run {' '.join(arguments)}\n{stdout}{stderr}exit {process.returncode}")
    return Result(process.returncode, stdout, stderr, out)


def test_a_pull_request_that_breaks_an_action_is_blocked(tmp_path, rasa_env):
    """Two bots and two action servers run at once, and both bots call one stand-in port."""
    project, _ = example(tmp_path / "bank", rasa_env)
    project.commit()
    replace(project, "actions/__init__.py", 'tracker.get_slot("confirmed")', 'tracker.get_slot("recipient")')
    project.pull_request({})

    result = run(project, "--base", "main")

    assert result.code == 1, result
    assert {name: (case["outcome"], case["change"]) for name, case in result.cases.items()} == {
        "greets a known customer": ("passed", "unchanged"),
        "tells the balance of each account": ("passed", "unchanged"),
        "an overdrawn account": ("passed", "unchanged"),
        "sends money once confirmed": ("passed", "unchanged"),
        "sends nothing when declined": ("failed", "regressed"),
    }
    assert "did not utter utter_cancelled (it uttered utter_sent)" in result.output


@pytest.fixture(scope="module")
def served(tmp_path_factory, rasa_env):
    """A bot that is already running, with a token and compressed action calls. Gives its project and agent block."""
    project, action_port = example(tmp_path_factory.mktemp("served") / "bank", rasa_env)
    url = unused_url()
    port = url.rpartition(":")[2]
    command = f"rasa train && exec rasa run --enable-api --auth-token {TOKEN} --interface 127.0.0.1 --port {port}"
    env = clean_env(rasa_env | {"COMPRESS_ACTION_SERVER_REQUEST": "true"})
    log = project.path.parent / "rasa.log"
    with log.open("w") as file:
        options = {"cwd": project.path, "env": env, "stdout": file, "stderr": file, "start_new_session": True}
        server = subprocess.Popen(command, shell=True, **options)
    try:
        while True:
            assert server.poll() is None, log.read_text()
            try:
                print(f"\nRasa answers: {httpx.get(f'{url}/version', trust_env=False).text}")
                break
            except httpx.TransportError:
                time.sleep(1)
        yield project, {"type": "rasa", "url": url, "token": TOKEN, "actions": {"port": action_port}}
    finally:
        if server.poll() is None:
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def test_sessions_stubs_and_native_cases(served):
    project, agent = served
    project.write(
        {
            "gate.yaml": {"cases": ["more"], "agent": agent},
            "more/e2e.yml": """
                fixtures:
                  - ada: [{customer: Ada}]
                test_cases:
                  - test_case: the opening holds the fixtures
                    fixtures: [ada]
                    steps:
                      - slot_was_set: [{customer: Ada}]
                      - user: hello
                      - slot_was_not_set: [customer]
                  - test_case: the first turn sees the session start
                    steps:
                      - user: hello
                        assertions: [{action_executed: action_session_start}]
                  - test_case: turns are kept apart across a restart and a new session
                    steps:
                      - user: hello
                      - user: /restart
                        assertions: [{action_executed: action_restart}, {bot_did_not_utter: {text_matches: .}}]
                      - user: yes
                        assertions: [{bot_uttered: {utter_name: utter_welcome}}]
                      - user: /session_start
                        assertions: [{bot_did_not_utter: {text_matches: .}}]
                      - user: hello
                        assertions:
                          - bot_uttered: {utter_name: utter_greet}
                          - bot_did_not_utter: {utter_name: utter_welcome}
                      - user: yes
                        assertions:
                          - bot_uttered: {utter_name: utter_welcome}
                          - bot_did_not_utter: {utter_name: utter_greet}
                  - test_case: a number is not its text
                    steps:
                      - user: balance
                      - slot_was_set: [{balance: "4"}]
                  - test_case: an action with no stub
                    steps:
                      - user: balance
                      - utter: utter_balance
                stub_custom_actions:
                  a_number_is_not_its_text::action_balance:
                    events: [{event: slot, name: balance, value: 4}]
            """,
            "more/native.yaml": """
                name: a native case with a mock
                mocks: [{tool: action_transfer, when: {recipient: Grace}, returns: The bank is closed.}]
                turns:
                  - {user: send money, expect: {intent: transfer, tool_not_called: transfer_form}}
                  - Grace
                  - user: yes
                    expect:
                      equals: The bank is closed.
                      tool_called: {name: action_transfer, arguments: {confirmed: true}}
            """,
        }
    )
    result = run(project)
    assert {name: case["outcome"] for name, case in result.cases.items()} == {
        "the opening holds the fixtures": "passed",
        "the first turn sees the session start": "passed",
        "turns are kept apart across a restart and a new session": "passed",
        "a number is not its text": "failed",
        "an action with no stub": "error",
        "a native case with a mock": "passed",
    }
    assert 'the slot balance was set to 4, not "4"' in result.output
    assert "action_balance, which has no stub" in result.output


def test_a_stub_that_the_bot_never_asks_for_is_no_pass(served):
    project, agent = served
    project.write({"gate.yaml": {"cases": ["tests"], "agent": agent | {"actions": {"port": int(free_port())}}}})
    result = run(project, "an overdrawn account")
    assert result.code == 3, result
    assert "without asking gate" in result.output


def test_a_wrong_token_names_its_remedy(served):
    project, agent = served
    project.write({"gate.yaml": {"cases": ["tests"], "agent": agent | {"token": "not-the-token"}}})
    result = run(project, "greets a known customer")
    assert result.code == 3, result
    assert "set `token`" in result.output
