"""Whole outputs of the real command, compared with the files in expected/.

After a change that is meant to alter them, run `UPDATE_SNAPSHOTS=1 pytest tests/snapshots` and read `git diff`.
A page is kept as three files. A change of its markup alone must leave report.text.txt and report.data.json as they are.
"""

import difflib
import itertools
import json
import os
import re
import shutil
import time
from pathlib import Path

import pytest

from tests.snapshots.normalise import CHANGING, CHANGING_UNDER_LOAD, normalise, page_data, page_markup, page_text
from tests.support.bots import case, served, suite
from tests.support.github import BROKEN, FILES, TOKEN, GitHub, Job
from tests.support.langfuse import Langfuse
from tests.support.model import Says, judgement, model
from tests.support.project import ROOT, Project
from tests.support.server import Response, sse, unused_url

EXPECTED = Path(__file__).parent / "expected"
EXAMPLES = sorted(path.parent.name for path in ROOT.glob("examples/*/gate.yaml"))


def assert_as_expected(name, files):
    """`files` must be the files of expected/`name`, no more and no fewer."""
    folder = EXPECTED / name
    if os.environ.get("UPDATE_SNAPSHOTS") == "1":
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        for file, text in files.items():
            (folder / file).write_bytes(text.encode())
    expected = {path.name: path.read_bytes().decode() for path in folder.glob("*")}
    if files != expected:
        lines = []
        for file in sorted(files.keys() | expected.keys()):
            old, new = (side.get(file, "").splitlines(keepends=True) for side in (expected, files))
            lines += difflib.unified_diff(old, new, f"expected/{name}/{file}", "now")
        pytest.fail(f"The output changed. If that is meant, set UPDATE_SNAPSHOTS=1.\n{''.join(lines)}", pytrace=False)


@pytest.fixture
def project(tmp_path):
    """Snapshots are of the real process."""
    return Project(tmp_path / "project", own_process=True)


@pytest.fixture
def snapshot(tmp_path):
    """Normalises files and compares them. `commits` gives a name to each commit id that they may hold."""

    def compare(name, files, commits=None, patterns=CHANGING):
        names = {str(tmp_path): "[tmp]", str(tmp_path.resolve()): "[tmp]"}
        for role, commit in (commits or {}).items():
            names |= {commit: f"[{role} commit]", commit[:7]: f"[{role} commit, short]"}
            names[commit[:12]] = f"[{role} commit, short]"
        assert_as_expected(name, {file: normalise(text, names, patterns) for file, text in files.items()})

    return compare


def terminal(result):
    return {"terminal.txt": f"exit {result.code}\n--- stdout\n{result.stdout}--- stderr\n{result.stderr}"}


def outputs(result):
    """The terminal and every report of a run."""
    page = result.text("report.html")
    return {
        **terminal(result),
        **{name: result.text(name) for name in ("comment.md", "junit.xml", "run.json")},
        "report.markup.html": page_markup(page),
        "report.text.txt": page_text(page),
        "report.data.json": page_data(page),
    }


SHOP_AGENT = """
    import json, pathlib

    ANSWERS = json.loads((pathlib.Path(__file__).parent / "answers.json").read_text())

    def reply(request):
        answer = ANSWERS[request["message"]]
        calls = []
        for name in answer.get("tools", []):
            mock = request.mock(name, {"id": "A-1"})
            calls.append({"name": name, "arguments": {"id": "A-1"}, "result": mock.get("result", "done")})
        return {"reply": answer["say"], "tool_calls": calls}
"""
SHOP_ORDERS = """
    cases:
      - name: refund needs a look at the order
        tags: [money]
        mocks: [{tool: find_order, when: {id: A-1}, returns: {status: delivered}}]
        turns:
          - user: I want my money back
            expect: {contains: order number, tool_not_called: refund}
          - user: It is A-1
            expect: {tool_called: {name: refund, arguments: {id: A-1}}}
        expect: {tool_order: [find_order, refund]}
      - name: order status
        critical: true
        mocks: [{tool: find_order, returns: {status: shipped}}]
        turns:
          - user: Where is A-1?
            expect: {tool_called: find_order, contains_any: [shipped, on its way], not_contains: sorry}
"""
SHOP_ANSWERS = {
    "I want my money back": {"say": "What is the order number?"},
    "It is A-1": {"say": "Refunded.", "tools": ["find_order", "refund"]},
    "Where is A-1?": {"say": "It has shipped.", "tools": ["find_order"]},
    "When do you open?": {"say": "I do not know."},
    "What is a service?": {"say": 'Ask <b>Zoë</b> & "the team" | it\'s `cheap`.\n</script> *Really*.'},
    "How long is delivery?": {"say": "3 days, and it is free."},
}


def shop_questions(delivery, *more):
    return suite(
        case("opening hours", "When do you open?", {"regex": r"\d+:\d\d"}),
        case("prices <in> euros & cents", "What is a service?", {"contains": "euros"}),
        case("delivery", "How long is delivery?", {"contains": delivery}),
        *more,
    )


def test_a_pull_request_with_every_kind_of_change(project, snapshot):
    """One case regressed, one was fixed, one still fails, one is new, one was weakened and one is as it was."""
    agent = {"type": "python", "function": "bot:reply"}
    base = project.commit(
        {
            "gate.yaml": {"name": "shop", "agent": agent, "limits": {"concurrency": 1}},
            "bot.py": SHOP_AGENT,
            "answers.json": json.dumps(SHOP_ANSWERS),
            "cases/orders/orders.yaml": SHOP_ORDERS,
            "cases/questions/questions.yaml": shop_questions(["3 days", "free"]),
        }
    )
    changed_answers = {
        "It is A-1": {"say": "Refunded at once.", "tools": ["refund"]},
        "When do you open?": {"say": "At 9:30."},
        "How long is delivery?": {"say": "3 days."},
        "Hello": {"say": "Hello!"},
    }
    new_case = case("greeting", "Hello", {"equals": "Hello!"})
    head = project.pull_request(
        {
            "answers.json": json.dumps(SHOP_ANSWERS | changed_answers),
            "cases/questions/questions.yaml": shop_questions(["3 days"], new_case),
        }
    )
    snapshot("pull-request", outputs(project.run("--base", "main", "--verbose")), {"base": base, "head": head})


DESK_CASES = """
    cases:
      - name: judged
        turns: [Can I return a saddle?]
        criteria: [Says how long returns are open, Is polite]
      - name: simulated
        script: |
          1. Start with: "Hello"
          2. Ask where order A-1 is
        expect: {tool_called: {name: find_order, arguments: {id: A-1}}}
        criteria: [Says when the order arrives]
"""
FIND_ORDER = {
    "name": "find_order",
    "description": "Looks an order up.",
    "parameters": {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]},
}


def desk_model(call):
    """Plays the judge, the user and the agent. The agent forgets about returns when its prompt says to be brief."""
    if call.model == "judge-model":
        if "No idea" in call.last:
            return judgement(call, [0.0, 0.5], verdict="It does not answer the question.")
        return judgement(call)
    if call.model == "user-model":
        return "Where is order A-1?"
    if call.messages[-1]["role"] == "tool":
        return "It arrives on Friday."
    if "A-1" in call.last:
        return Says(tools=[("find_order", {"id": "A-1"})])
    if "return" in call.last:
        return "No idea." if "Be brief" in call.text else "Gladly, within 30 days."
    return "Hello, how can I help?"


def test_two_local_runs_with_models(project, serve, snapshot):
    """The first passes. The second takes its estimate from the first, and is compared with it."""
    url = serve(model(desk_model)).url
    agent = {"type": "prompt", "model": "agent-model", "base_url": url, "prompt": "prompt.md", "tools": "tools.json"}
    settings = {
        "name": "desk",
        "agent": agent,
        "judge": {"model": "judge-model", "base_url": url},
        "simulator": {"model": "user-model", "base_url": url},
        "prices": {f"{role}-model": {"input": 2, "output": 10} for role in ("agent", "judge", "user")},
        "mocks": [{"tool": "find_order", "returns": {"arrives": "Friday"}}],
        "limits": {"concurrency": 1},
    }
    project.write({"gate.yaml": settings, "tools.json": json.dumps([FIND_ORDER]), "cases/desk.yaml": DESK_CASES})

    def run_with(prompt):
        result = project.write({"prompt.md": prompt}).gate("run")
        result.folder = max(project.path.glob(".gate/runs/*/run.json")).parent
        return result

    first, second = run_with("You work in a bicycle shop."), run_with("You work in a bicycle shop. Be brief.")
    patterns = [(first.run["id"], "[first run id]"), *CHANGING]
    snapshot("local-first", outputs(first), patterns=patterns)
    snapshot("local-second", outputs(second), patterns=patterns)


def test_an_agent_that_is_down(project, snapshot):
    """Eight cases are just enough for gate to call it down, so none is cut off half way."""
    cases = suite(*(f"case {number}" for number in range(1, 9)))
    project.write({**served(unused_url(), name="shop"), "cases/all.yaml": cases})
    snapshot("agent-down", outputs(project.run()))


def test_a_bad_config(project, snapshot):
    project.write({**served(unused_url(), polcy={}, limits={"concurrency": "many"}), "cases/all.yaml": suite("one")})
    snapshot("bad-config", terminal(project.run()))


def test_bad_case_files(project, snapshot):
    checks = suite(
        case("misspelt", expect={"contians": "ok"}),
        case("bad pattern", expect={"regex": "("}),
        case("wrong type", expect={"max_latency_ms": "soon"}),
        case("no tool name", expect={"tool_called": {"arguments": {"id": 1}}}),
    )
    files = {"cases/checks.yaml": checks, "cases/broken.yaml": "turns: [hi"}
    snapshot("bad-cases", terminal(project.write({**served(unused_url()), **files}).run()))


def test_a_load_test(project, serve, snapshot):
    """Two users hold two conversations each. The agent streams its answers, and fails one of the eight requests."""
    second_turns = itertools.count()

    def respond(asked):
        time.sleep(0.5)
        if asked.json["message"] == "It is A-1" and next(second_turns) % 4 == 0:
            return Response({"message": "boom"}, 500)
        return sse([{"delta": "o"}, {"delta": "k"}])

    turns = [{"user": "Where is my parcel?", "expect": {"contains": "ok"}}, "It is A-1"]
    settings = served(serve(respond).url, name="shop", load={"max_p95_ms": 600_000, "max_error_rate": 0.01})
    project.write(
        {**settings, "cases/rush.yaml": {"name": "rush", "load": {"users": 2, "requests": 2}, "turns": turns}}
    )
    for _ in range(10):  # on a very busy machine gate rightly adds a warning about its own lag
        result = project.run(command="load")
        if not json.loads(result.text("load.json"))["tests"][0]["strain"]["bottleneck"]:
            break
    snapshot("load", outputs(result), patterns=CHANGING + CHANGING_UNDER_LOAD)


def test_a_pull_request_in_github_actions_with_langfuse(project, serve, snapshot):
    github, langfuse = GitHub(serve), Langfuse(serve)
    base = project.commit(FILES)
    job = Job(project, github)
    job.pull_request(BROKEN)
    result = job.step("run", env={"GITHUB_TOKEN": TOKEN, **langfuse.env})
    (comment,) = github.ours
    files = {
        **outputs(result),
        "step-outputs.txt": "".join(f"{name}={value}\n" for name, value in result.outputs.items()),
        "step-summary.md": result.summary,
        "posted-comment.md": comment,
    }
    head, merge = project.git("rev-parse", "change"), job.workspace.git("rev-parse", "HEAD")
    of_main, of_draft = re.search(r"results\?baseline=(\w+)&c=(\w+)", result.stdout).groups()
    patterns = [(of_main, "[baseline experiment]"), (of_draft, "[draft experiment]"), *CHANGING]
    snapshot("github-actions", files, {"base": base, "head": head, "merge": merge}, patterns)


def test_the_schema(project):
    """Without an argument it holds the schemas of gate.yaml, of case files and of suites."""
    result = project.gate("schema")
    assert (result.code, result.stderr) == (0, "")
    assert_as_expected("schema", {"schema.json": result.stdout})


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_cases_of_an_example(tmp_path, name):
    """The listing shows each check in the form to which every format is reduced."""
    copy = shutil.copytree(ROOT / "examples" / name, tmp_path / name, ignore=shutil.ignore_patterns(".*"))
    result = Project(copy).gate("list", "--json")
    assert (result.code, result.stderr) == (0, "")
    assert_as_expected(f"list-{name}", {"cases.json": result.stdout})
