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


def command(project, script, cases=COUNTING):
    agent = {"type": "command", "command": ["python", "bot.py"]}
    return project.write({**config(agent=agent), "bot.py": script, "cases/a.yaml": cases}).run("--repeat", "3")


def test_a_commands_json_logging_is_passed_over(project):
    script = """
        import json, sys
        print('{"event": "started", "mock": true}\\n{}\\n{"level": "warn", "error": "no cache"}\\n{"a": 1} and more')
        for line in sys.stdin:
            reply = "ok %d" % (len(json.loads(line)["messages"]) // 2 + 1)
            print(json.dumps({"level": 30, "time": 1, "reply": "logged"}))
            print('{"timestamp": "12:00", "error": "retrying"}\\n{"msg": "settings", "mock": "off"}')
            print('{"level": "info", "reply": "logged"}')
            print(json.dumps({"reply": reply, "severity": "critical"}))
            print('{"took_ms": 3}')
        """
    result = command(project, script)
    assert (result.code, len(result.trials), result.run["totals"]["pass_rate"]) == (0, 3, 1), result
    assert "no cache" in result.text("agent-draft.log")


@pytest.mark.parametrize("extra", ['{"reply": "ok 0"}', '{"error": "slow"}', '{"reply": 5}'])
def test_a_command_that_broke_the_protocol_is_not_reused(project, extra):
    script = f"""
        import os, sys
        for line in sys.stdin:
            print(os.getpid(), file=sys.stderr)
            os.write(1, b'{extra}\\n{{"reply": "ok 1"}}\\n')
        """
    result = command(project, script, case("a"))
    assert {trial["outcome"] for trial in result.trials} == {"error"}
    processes = [line for line in result.text("agent-draft.log").splitlines() if line.isdigit()]
    assert len(set(processes)) == len(result.trials)


def test_a_function_may_parse_its_arguments_and_use_a_pool(project):
    agent = """
        import argparse, multiprocessing, signal
        argparse.ArgumentParser().parse_args()

        def has_default_handler(_):
            return signal.getsignal(signal.SIGTERM) is signal.SIG_DFL

        def reply(request):
            with multiprocessing.Pool(2) as pool:
                return "ok" if all(pool.map(has_default_handler, range(2))) else "no"
        """
    result = project.write({**config(), "agent/bot.py": agent, "cases/a.yaml": case("a")}).run("--repeat", "10")
    assert (len(result.trials), result.run["totals"]["pass_rate"]) == (10, 1), result
