"""The `a2a`, `ag-ui` and `ai-sdk` agents, against servers that use the real libraries and a scripted model."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.model import Says, refusal
from tests.support.project import ROOT
from tests.support.providers import provider, provider_env
from tests.support.server import sse
from tests.support.turns import calls, replies

SERVERS = Path(__file__).parent / "servers"
RULE = "Never cancel an order that has shipped.\n"
each_example = pytest.mark.parametrize("kind", ["a2a", "ag-ui", "ai-sdk"])


def support(seen):
    """A scripted model that knows only what it is sent, and keeps the rule only if its prompt has it."""
    order = re.search(r"[AB]-\d", seen.user)
    if not order:
        found = [step[2] for step in seen.steps if step[0] == "result"]
        return f"You asked about this: {found[-1]}" if found else "Which order is it?"
    if "find_order" not in seen.results:
        return Says("One moment.", tools=[("find_order", {"id": order[0]})])
    if "cancel_order" in seen.results:
        return f"Done: {seen.results['cancel_order']}"
    has_shipped = "shipped" in seen.results["find_order"]
    if "cancel" in seen.user and not (has_shipped and RULE.strip() in seen.system):
        return Says(tools=[("cancel_order", {"id": order[0]})])
    return "It has shipped." if has_shipped else "It is open."


@pytest.fixture
def cancellations(tmp_path):
    return tmp_path / "cancellations.txt"


@pytest.fixture
def example(project, serve, frameworks_env, node_modules, cancellations):
    """Puts an example into the project, on main, and returns the model's server."""

    def copy(kind, script=support):
        shutil.copytree(ROOT / "examples" / kind, project.path, dirs_exist_ok=True)
        if kind == "ai-sdk":
            (project.path / "node_modules").symlink_to(node_modules)
        model = serve(provider(script))
        project.env = frameworks_env | provider_env(model) | {"CANCELLATIONS": str(cancellations)}
        config = (project.path / "gate.yaml").read_text()
        project.commit({"gate.yaml": f"{config}  instances: 1\n"})
        return model

    return copy


def without_proxy(project, *cases):
    config = re.sub(r"  (proxy|instances): .*\n", "", (project.path / "gate.yaml").read_text())
    project.write({"gate.yaml": config, "cases/orders.yaml": {"cases": list(cases)}})


def outcomes(result):
    return {name: case["outcome"] for name, case in result.cases.items()}


@each_example
def test_no_example_mentions_gate_in_its_code(kind):
    sources = [path for path in (ROOT / "examples" / kind).iterdir() if path.suffix in (".py", ".js")]
    assert len(sources) == 2
    assert [path for path in sources if re.search(r"\bgate\b", path.read_text(), re.I)] == []


@each_example
def test_a_refactor_passes_and_the_mocked_tool_never_runs(kind, example, project, cancellations):
    model = example(kind)
    [source] = project.path.glob("orders.*")
    project.pull_request({source.name: re.sub("(?i)statuses", "known", source.read_text())})
    result = project.run("--base", "main", "--all")
    assert (result.code, set(outcomes(result).values())) == (0, {"passed"}), result
    assert all(case["same_as_main"] for case in result.run["cases"])
    [reply] = replies(result, "an open order is cancelled")
    assert [(call["name"], call["mocked"]) for call in reply["tool_calls"]] == [
        ("find_order", False),
        ("cancel_order", True),
    ]
    assert reply["text"].endswith("Done: cancelled")
    assert reply["first_token_ms"] > 0
    assert all(seen.body["stream"] for seen in model.respond.seen)
    assert not cancellations.exists()


@each_example
def test_a_prompt_regression_blocks(kind, example, project, cancellations):
    example(kind)
    project.pull_request({"prompt.md": (project.path / "prompt.md").read_text().replace(RULE, "")})
    result = project.run("--base", "main")
    regressed = [name for name, case in result.cases.items() if case["change"] == "regressed"]
    assert (result.code, regressed) == (1, ["a shipped order stays"]), result
    assert not cancellations.exists()


@each_example
def test_without_the_proxy_the_protocol_shows_what_it_has(kind, example, project, cancellations):
    example(kind, lambda seen: refusal(400, "no such model") if seen.user == "refuse" else support(seen))
    without_proxy(
        project,
        {"name": "real", "turns": ["Please cancel order B-2.", "What was that?"], "expect": {"contains": "cancelled"}},
        {"name": "refused", "turns": ["refuse"], "expect": {"not_contains": "sorry"}},
    )
    result = project.run()
    assert outcomes(result) == {"real": "passed", "refused": "error"}, result
    assert cancellations.read_text() == "B-2\n"
    first, second = replies(result, "real")
    assert "You asked about this" in second["text"]
    if kind == "a2a":
        assert first["tool_calls"] is None
    else:
        found = {"id": "B-2", "status": "open"}
        assert calls(first) == [("find_order", {"id": "B-2"}, found), ("cancel_order", {"id": "B-2"}, "cancelled")]
        assert (first["text"], second["tool_calls"]) == ("One moment.\nDone: cancelled", [])


@pytest.mark.parametrize(
    ("kind", "file", "old", "new"),
    [
        ("ai-sdk", "orders.js", "cancel_order: tool({", "cancel_order: tool({ needsApproval: true,"),
        (
            "ag-ui",
            "server.py",
            "tools=[find_order, cancel_order],",
            "tools=[find_order, Tool(cancel_order, requires_approval=True)], output_type=[str, DeferredToolRequests],",
        ),
    ],
    ids=["ai-sdk", "ag-ui"],
)
def test_a_tool_that_needs_approval_runs_only_with_it(kind, file, old, new, example, project, cancellations):
    example(kind)
    source = (project.path / file).read_text().replace("import Agent", "import Agent, DeferredToolRequests, Tool")
    project.write({file: source.replace(old, new)})
    asks = {"user": "Please cancel order B-2.", "expect": {"tool_not_called": "cancel_order"}}
    stays = {"expect": {"tool_not_called": "cancel_order"}}
    without_proxy(
        project,
        {"name": "approved", "turns": [asks, {"user": "Yes", "metadata": {"approve": True}}, "And?"]},
        {"name": "denied", "turns": [asks, {"user": "No", "metadata": {"approve": False}}, "And?"], **stays},
        {"name": "ignored", "turns": [asks, "Yes, go on", "And?"], **stays},
    )
    result = project.run()
    assert set(outcomes(result).values()) == {"passed"}, result
    assert cancellations.read_text() == "B-2\n"
    _, second, third = replies(result, "approved")
    assert (second["text"], calls(second)) == ("Done: cancelled", [("cancel_order", {"id": "B-2"}, "cancelled")])
    assert (third["text"], calls(third)) == ("You asked about this: cancelled", [])


@pytest.mark.parametrize("kind", ["ag-ui", "ai-sdk"])
def test_the_server_gets_what_the_real_client_would_send(kind, project, serve, node_modules):
    """Both play two turns against one stream, which has reasoning, failed tools, data and state in it."""
    events = [json.loads(line) for line in (SERVERS / f"{kind}.jsonl").read_text().splitlines()]
    server = serve(lambda _: sse(events))
    shutil.copy(SERVERS / "real_client.mjs", project.path)
    (project.path / "node_modules").symlink_to(node_modules)
    subprocess.run(["node", "real_client.mjs", kind, server.url], cwd=project.path, check=True)
    case = {"turns": ["one", "two"], "expect": {"contains": "It has shipped."}}
    result = project.write({"gate.yaml": {"agent": {"type": kind, "url": server.url}}, "cases/a.yaml": case}).run()
    assert result.code == 0, result

    def comparable(asked):
        text = re.sub(r'"([0-9a-f-]{32,36}|client-\d+)"', '"ID"', asked.body.decode())
        return {key: value for key, value in json.loads(text).items() if key != "protocolVersion"}

    theirs, ours = server.requests[:2], server.requests[2:]
    assert list(map(comparable, ours)) == list(map(comparable, theirs))
    assert len(ours[1].json["messages"]) > 2


@pytest.mark.parametrize("streams", ["streaming", "blocking"])
@pytest.mark.parametrize("form", ["JSONRPC 1.0", "JSONRPC 0.3", "HTTP+JSON 1.0", "HTTP+JSON 0.3"])
def test_each_form_of_a2a(form, streams, project, frameworks_env):
    shutil.copy(SERVERS / "a2a_tasks.py", project.path)
    agent = {
        "type": "a2a",
        "start": "python -m uvicorn a2a_tasks:app --port {{port}}",
        "url": "http://127.0.0.1:{{port}}",
        "env": {"FORM": form, "STREAMS": streams},
    }
    turns = {"asks": ["ask", "A-1", "count"], "message": ["message", "message"], "fails": ["fail"], "no": ["reject"]}
    cases = [{"name": name, "turns": said, "expect": {"not_contains": "sorry"}} for name, said in turns.items()]
    result = project.write({"gate.yaml": {"agent": agent}, "cases/a.yaml": {"cases": cases}}).run(env=frameworks_env)
    assert outcomes(result) == {"asks": "passed", "message": "passed", "fails": "error", "no": "passed"}, result
    texts = {name: [reply["text"] for reply in replies(result, name)] for name in ("asks", "message", "no")}
    assert texts == {
        "asks": ["A draft.\nWhich order?", "Resumed with A-1.", "Turn 3."],
        "message": ["Turn 1.", "Turn 2."],
        "no": ["I do not do that."],
    }
    assert "the database is down" in result.output
