import subprocess
import sys

import pytest

from tests.support.bots import case, config, in_repo, suite

FUNCTIONS = """
import asyncio, importlib.util, os, sys, time
print("noise at import")
seen = {}

def remembers(request):
    print('{"reply": "noise"}')
    turns = seen[request["conversation_id"]] = seen.get(request["conversation_id"], 0) + 1
    return f"ok {turns}"

async def awaited(request):
    await asyncio.sleep(0)
    return {"reply": remembers(request), "tool_calls": []}

def alone(request):
    return "no" if importlib.util.find_spec("pydantic") else "ok"

def faulty(request):
    return {"raises": lambda: 1 / 0, "exits": lambda: os._exit(7), "hangs": lambda: time.sleep(60),
            "nothing": lambda: None, "huge": lambda: "ok" * 1_000_001, "fine": lambda: "ok"}[request["message"]]()
"""
COUNTING = {"turns": [{"user": "hi", "expect": {"equals": f"ok {turn}"}} for turn in (1, 2, 3)]}


def python(function, **more):
    return {**config(agent={"type": "python", "function": f"bot:{function}", **more}), "bot.py": FUNCTIONS}


@pytest.mark.parametrize("function", ["remembers", "awaited"])
def test_a_function_keeps_its_state_over_a_conversation(project, function):
    result = project.write({**python(function), "cases/a.yaml": COUNTING}).run("--repeat", "5")
    assert result.run["totals"]["pass_rate"] == 1, result
    assert "noise" not in result.output


def test_a_function_runs_under_the_users_interpreter(project):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project.path / "env"], check=True)
    assert project.write({**python("alone", python="env/bin/python"), "cases/a.yaml": case("a")}).run().code == 0


def test_a_faulty_function_spoils_only_its_own_trial(project):
    project.write({**python("faulty"), "cases/a.yaml": suite("raises", "exits", "hangs", "nothing", "huge", "fine")})
    project.write(config(agent={"type": "python", "function": "bot:faulty"}, limits={"timeout": 2}))
    result = project.run()
    whys = {name: case["why"] for name, case in result.cases.items()}
    assert (result.code, result.cases["fine"]["outcome"]) == (3, "passed")
    assert "ZeroDivisionError: division by zero (at bot.py:" in whys["raises"]
    assert "exited with 7" in whys["exits"]
    assert "within 2 s" in whys["hangs"]
    assert "must be text" in whys["nothing"]
    assert "limit of 2 MB" in whys["huge"]


def test_a_draft_that_cannot_be_imported_has_regressed(project):
    project.commit(in_repo(suite("a"), {"a": "ok"}))
    project.pull_request({"agent/bot.py": "import nothing_of_the_kind"})
    result = project.run("--base", "main")
    assert (result.code, result.cases["a"]["change"]) == (1, "regressed")
    assert "nothing_of_the_kind" in result.stdout


@pytest.mark.parametrize("lines", ["sys.stdin", "[input()]"], ids=["stays", "exits after each line"])
def test_a_command_speaks_lines_of_json(project, lines):
    script = f"""
        import json, sys
        print("starting up")
        for line in {lines}:
            print(json.dumps({{"reply": "ok %d" % (len(json.loads(line)["messages"]) // 2 + 1)}}))
        """
    project.write({**config(agent={"type": "command", "command": ["python", "my bot.py"]}), "my bot.py": script})
    result = project.write({"cases/a.yaml": COUNTING}).run("--repeat", "3")
    assert (result.code, result.run["totals"]["pass_rate"]) == (0, 1), result


def test_an_agent_does_not_inherit_what_gate_sets_for_its_own_speed(project):
    agent = "import os\ndef reply(request): return ' '.join(os.environ)"
    expect = {"contains": "PATH", "not_contains": ["SSL_CERT_FILE", "PYDANTIC_DISABLE_PLUGINS"]}
    project.write(in_repo(suite(case("env", expect=expect)), {}) | {"agent/bot.py": agent})
    project.own_process = True
    assert project.run().code == 0
