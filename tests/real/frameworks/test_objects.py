"""`object:` with the real frameworks, against a scripted model."""

import json
import os
import re
import shutil
import sys
import threading
from functools import partial
from pathlib import Path

import pytest

from tests.docs.following import follow
from tests.support.model import Says, refusal
from tests.support.project import ROOT
from tests.support.providers import provider, provider_env

FRAMEWORKS = ("openai_agents", "langgraph", "pydantic_ai")
RULE = " Never cancel an order that has shipped."
TICKET = {"topic": "bell", "urgent": True}
PRICE = 100 * 0.15e-6 + 20 * 0.6e-6  # of one scripted answer


def shop_model(seen):
    """Looks an order up, and cancels it on request. It keeps a shipped order only if the prompt says so."""
    if "transfer_to_orders" in seen.tools:
        return Says(tools=[("transfer_to_orders", {})])
    order = next(reversed(re.findall(r"A-\d", str([step for step in seen.steps if step[0] == "user"]))), None)
    if order is None:
        return "Which order is it about?"
    if "find_order" not in seen.results:
        return Says(tools=[("find_order", {"order": order})])
    keeps = "shipped" in seen.results["find_order"] and RULE in seen.system
    if "cancel" in seen.user.lower() and not keeps and "cancel_order" not in seen.results:
        return Says(tools=[("cancel_order", {"order": order})])
    return " ".join(seen.results.values())


@pytest.mark.parametrize("name", ["openai-agents", "langgraph", "pydantic-ai"])
def test_an_example_passes_a_refactor_and_blocks_a_worse_prompt(project, serve, frameworks_env, name):
    shutil.copytree(ROOT / "examples" / name, project.path, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*"))
    assert not any(re.search(r"\bgate\b", file.read_text()) for file in project.path.glob("*.py"))
    model = provider(shop_model)
    project.env = frameworks_env | provider_env(serve(model))
    project.commit({".gitignore": "__pycache__"})
    source = (project.path / "shop.py").read_text()

    project.pull_request({"shop.py": source.replace("PROMPT", "INSTRUCTIONS")})
    refactor = project.run("--base", "main")
    assert (refactor.code, [case["outcome"] for case in refactor.run["cases"]]) == (0, ["passed"] * 2), refactor
    assert refactor.run["spend"]["agent"]["known_cost"] == pytest.approx(PRICE * len(model.seen))

    project.pull_request({"shop.py": source.replace(RULE, "")})
    worse = project.run("--base", "main")
    assert (worse.code, worse.cases["keeps an order that has shipped"]["change"]) == (1, "regressed"), worse
    assert {seen.results.get("cancel_order") for seen in model.seen} == {None, "cancelled"}
    assert not (project.path / "cancelled.txt").exists()


def test_the_first_guide_leads_from_one_file_to_the_comment_in_the_readme(project, serve, frameworks_env):
    shutil.copy(ROOT / "examples/openai-agents/shop.py", project.path)
    path = os.pathsep.join([frameworks_env["PATH"], str(Path(sys.executable).parent)])
    project.env = frameworks_env | provider_env(serve(provider(shop_model))) | {"PATH": path}

    typed = follow(project, "docs/guides/framework-agent.md")

    comment = (project.path / typed[-1].stdout.split()[-1]).with_name("comment.md").read_text()
    quoted = [line[2:] for line in (ROOT / "README.md").read_text().splitlines() if line.startswith("> ")]
    assert len(quoted) > 5
    without_counts = partial(re.sub, r"\d+/\d+", "N")
    assert [line for line in quoted if without_counts(line) not in without_counts(comment)] == []
    assert "OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}" in (project.path / ".github/workflows/gate.yml").read_text()


def obedient_model(seen):
    """The user says `TOOL ARGUMENTS; TOOL ARGUMENTS`, and gets the results. To anything else it repeats what it saw."""
    if seen.user.isdigit():
        return refusal(int(seen.user), "not now")
    if seen.user == "loop":
        return Says(tools=[("look", {"item": "again"})])
    asked = [(name, json.loads(arguments)) for name, arguments in re.findall(r"(\w+) (\{.*?\})(?:; |$)", seen.user)]
    if to_do := [call for call in asked if call[0] not in seen.results]:
        return Says(tools=to_do[:1])
    if seen.system == "tickets":
        return json.dumps(TICKET)
    heard = ", ".join(step[1] for step in seen.steps if step[0] == "user")
    return " | ".join(seen.results.values()) or f"{seen.system} heard: {heard}".strip()


def call(tool, **arguments):
    return f"{tool} {json.dumps(arguments)}"


@pytest.fixture
def play(project, serve, frameworks_env):
    """Plays cases with an agent of objects/. Each case is a list of turns, or that and further keys."""
    server = serve(model := provider(obedient_model))
    project.env = frameworks_env | provider_env(server) | {"DIRECT_URL": f"{server.url}/v1"}
    shutil.copytree(Path(__file__).with_name("objects"), project.path, dirs_exist_ok=True)
    shutil.copy(ROOT / "examples/pydantic-ai/orders_server.py", project.path)

    def run(reference, cases, concurrency=1, **agent):
        written = [
            {"name": name, "expect": {"regex": "."}} | (case if isinstance(case, dict) else {"turns": case})
            for name, case in cases.items()
        ]
        settings = {"agent": {"type": "python", "object": reference, **agent}, "limits": {"concurrency": concurrency}}
        return project.write({"gate.yaml": settings, "cases/a.yaml": {"cases": written}}).run()

    run.model = model
    return run


def trial_of(result, name):
    return next(trial for trial in result.trials if trial["case_id"] == result.cases[name]["id"])


def replies(result, name):
    return [exchange["reply"] for exchange in trial_of(result, name)["transcript"]["exchanges"]]


def texts(result, name):
    assert result.cases[name]["outcome"] == "passed", result.cases[name]["why"]
    return [reply["text"] for reply in replies(result, name)]


def tools(result, name):
    return [[call["name"] for call in reply["tool_calls"]] for reply in replies(result, name)]


def erased(project):
    return sorted(file.name.removeprefix("erased-") for file in project.path.glob("erased-*"))


STRUCTURED = {
    "openai_agents": (f"{call('transfer_to_billing')}; {call('file')}", ["transfer_to_billing", "file"]),
    "langgraph": (call("Ticket", **TICKET), []),
    "pydantic_ai": (call("final_result", **TICKET), []),
}


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_what_agents_do(project, play, framework):
    structured, handoffs = STRUCTURED[framework]
    cases = {
        "remembers": ["one", "two"],
        "starts afresh": ["three"],
        "tools": [f"{call('look', item='bell')}; {call('fail')}", "thanks"],
        "context": {"variables": {"name": "Ada"}, "turns": [call("whoami")]},
        "inner agent": [call("ask_inner", input=call("look", item="bell"))],
        "mock_all": {"mock_all": True, "turns": [f"{call('transfer_to_savings', item='money')}; {structured}"]},
        "approved": [call("erase_if_approved", item="yes"), {"user": "Go on", "metadata": {"approve": True}}],
        "rejected": [call("erase_if_approved", item="no"), "Stop that", "thanks"],
        "loops": ["loop"],
    }
    result = play(f"with_{framework}:build", cases, context=f"with_{framework}:context", max_model_calls=5)
    assert texts(result, "remembers")[1].endswith("heard: one, two")
    assert texts(result, "starts afresh")[0].endswith("heard: three")

    assert tools(result, "tools") == [["look", "fail"], []]
    looked, failed = replies(result, "tools")[0]["tool_calls"]
    assert (looked["arguments"], looked["result"]) == ({"item": "bell"}, {"item": "bell", "stock": 3})
    assert failed["error"]
    assert texts(result, "context") == ["Ada"]
    assert tools(result, "inner agent") == [["ask_inner", "look"]]

    assert json.loads(texts(result, "mock_all")[0]) == TICKET
    calls = [(call["name"], call.get("mocked", False)) for call in replies(result, "mock_all")[0]["tool_calls"]]
    assert calls == [("transfer_to_savings", True), *((name, False) for name in handoffs)]

    assert texts(result, "approved") == ['[waiting for approval: erase_if_approved({"item": "yes"})]', "erased"]
    assert tools(result, "approved") == [[], ["erase_if_approved"]]
    assert "and said: Stop that" in texts(result, "rejected")[1]
    assert tools(result, "rejected") == [[], [], []]
    assert erased(project) == ["yes"]

    assert re.search(r"\b5\b", result.cases["loops"]["why"])
    assert tools(result, "loops") == [["look"] * 5]
    assert result.run["spend"]["agent"]["known_cost"] == pytest.approx(PRICE * len(play.model.seen))


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_a_model_with_its_own_address_shows_its_tools_and_cannot_be_mocked(project, play, framework):
    mocked = {"mocks": [{"tool": "erase", "returns": "done"}], "turns": [call("erase", item="bell")]}
    result = play(f"with_{framework}:bypassing", {"looks": [call("look", item="bell")], "mocked": mocked})
    assert replies(result, "looks")[0]["tool_calls"][0]["result"] == {"item": "bell", "stock": 3}
    assert trial_of(result, "looks")["spend"]["agent"]["known_cost"] == pytest.approx(2 * PRICE)
    assert (result.code, erased(project)) == (3, [])
    assert "not played: the case has mocks" in result.cases["mocked"]["why"]


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_an_agent_that_a_tool_runs_is_watched_too(project, play, framework):
    def delegated(tool):
        return call("delegate", input=call(tool, item="bell"))

    mocked = {"mocks": [{"tool": "erase", "returns": "done"}], "turns": [delegated("erase")]}
    result = play(f"with_{framework}:delegating", {"looks": [delegated("look")], "mocked": mocked})
    assert tools(result, "looks") == [["delegate", "look"]]
    assert replies(result, "looks")[0]["tool_calls"][1]["result"] == {"item": "bell", "stock": 3}
    assert trial_of(result, "looks")["spend"]["agent"]["known_cost"] == pytest.approx(4 * PRICE)
    assert "stopped before erase could run" in result.cases["mocked"]["why"]
    assert erased(project) == []
    assert (project.path / "own-hook").exists() == (framework == "openai_agents")


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_a_refusal_of_a_provider_that_is_reached_directly_is_no_crash(play, framework):
    result = play(f"with_{framework}:bypassing", {"expired key": ["401"], "bad request": ["400"]})
    assert trial_of(result, "expired key")["error"]["kind"] == "rejected"
    assert trial_of(result, "bad request")["error"]["kind"] == "crashed"


def test_an_output_function_is_a_tool_like_any_other(project, play):
    cases = {"real": [call("erase", item="real")], "mocked": {"mock_all": True, "turns": [call("erase", item="no")]}}
    result = play("with_pydantic_ai:ending_in_a_function", cases)
    assert (tools(result, "real"), tools(result, "mocked"), erased(project)) == ([["erase"]], [["erase"]], ["real"])


def test_a_graph_carries_neither_its_store_nor_an_old_answer_over(play):
    ticket = call("Ticket", **TICKET)
    cases = {fact: [call("remember", fact=fact)] for fact in "ab"} | {"guarded": [ticket, "rude"]}
    result = play("with_langgraph:remembering", cases)
    assert texts(result, "a") + texts(result, "b") == ["a seeded", "b seeded"]
    assert texts(result, "guarded") == [json.dumps(TICKET), "I refuse."]


def test_without_the_proxy_tools_and_cost_come_from_the_framework(play):
    result = play("with_openai_agents:plain", {"looks": [call("look", item="bell")]}, proxy=False)
    assert "Model proxy" not in result.output
    assert (result.code, tools(result, "looks")) == (0, [["look"]])
    assert result.run["spend"]["agent"]["known_cost"] == pytest.approx(2 * PRICE)


def test_a_test_model_runs_no_tool_even_when_it_is_greeted(project, play):
    result = play("with_pydantic_ai:eager", {"mocked": {"mock_all": True, "turns": ["Hello"]}})
    assert (result.code, erased(project)) == (3, [])
    assert "stopped before erase could run" in result.cases["mocked"]["why"]


def test_handoffs_guardrails_and_an_agent_that_goes_around_the_proxy(project, play):
    erase, mocks = call("erase", item="bell"), [{"tool": "erase", "returns": "done"}]
    cases = {
        "stays handed off": [call("transfer_to_billing"), "again"],
        "starts at the front": ["hello"],
        "guardrail": ["do my homework", "hello"],
        "mcp": [f"{call('transfer_to_orders')}; {call('find_order', order='A-2')}"],
        "half proxied": [f"{call('transfer_to_outside')}; {call('look', item='bell')}"],
        "after a handoff": {"mocks": mocks, "turns": [f"{call('transfer_to_outside')}; {erase}"]},
        "inside a tool": {"mocks": mocks, "turns": [call("ask_outside", input=erase)]},
    }
    result = play("with_openai_agents:build", cases)
    assert texts(result, "stays handed off")[1].startswith("billing heard")
    assert texts(result, "starts at the front") == ["front heard: hello"]
    assert texts(result, "guardrail") == ["[stopped by the guardrail no_homework]", "front heard: hello"]
    assert replies(result, "mcp")[0]["tool_calls"][1]["result"] == {"order": "A-2", "status": "shipped"}
    assert trial_of(result, "half proxied")["spend"]["agent"]["known_cost"] == pytest.approx(3 * PRICE)
    assert erased(project) == []
    for name in ("after a handoff", "inside a tool"):
        assert "stopped before erase could run" in result.cases[name]["why"]


def test_a_graph_that_is_not_compiled_and_has_async_nodes(project, play):
    cases = {
        "remembers": ["one", "two"],
        "interrupt": ["ask me", "red", "next"],
        "router": {"mock_all": True, "turns": [call("Ticket", **TICKET)]},
        "tool without the model": {"mock_all": True, "turns": ["erase by yourself"]},
    }
    result = play("with_langgraph:uncompiled", cases)
    assert texts(result, "remembers") == ["heard: one", "heard: one, two"]
    assert texts(result, "interrupt") == ["Which colour?", "so it is red", "heard: ask me, next"]
    assert (texts(result, "router"), tools(result, "router")) == (["bell"], [[]])
    assert "stopped before erase could run" in result.cases["tool without the model"]["why"]
    assert erased(project) == []


def test_a_graph_that_stops_before_its_tools(project, play):
    approve = {"user": "Yes", "metadata": {"approve": True}}
    cases = {
        "approved": [call("erase", item="yes"), approve],
        "rejected": [call("erase", item="no"), "No"],
        "handoff": {"mock_all": True, "turns": [call("to_billing"), approve]},
    }
    result = play("with_langgraph:pausing", cases)
    assert texts(result, "approved") == ['[waiting for approval: erase({"item": "yes"})]', "erased"]
    assert (tools(result, "approved"), tools(result, "rejected")) == ([[], ["erase"]], [[], []])
    assert texts(result, "handoff")[1] == "handed off"
    assert erased(project) == ["yes"]


def test_a_graph_without_messages(play):
    cases = {"answers": ["one", "two"], "tools": {"turns": ["one"], "expect": {"tool_not_called": "erase"}}}
    result = play("with_langgraph:one_field", cases)
    assert texts(result, "answers") == ["ONE", "TWO"]
    assert result.cases["tools"]["outcome"] == "error"  # no model was seen, so nothing shows that there were none
    refused = play("with_langgraph:two_fields", cases)
    assert refused.code == 2
    assert re.search(r"gate.yaml:3.*no `messages`.*input_schema", refused.stderr, re.DOTALL)


def test_eight_workers_start_with_an_mcp_server_each(project, serve, frameworks_env):
    """The model answers nobody until eight conversations are under way at once."""
    everyone = threading.Barrier(8, timeout=100)
    project.env = frameworks_env | provider_env(serve(provider(lambda _: f"Hello, number {everyone.wait()}")))
    shutil.copytree(
        ROOT / "examples/pydantic-ai", project.path, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*")
    )
    cases = [{"name": f"case {number}", "turns": ["Hello"], "expect": {"contains": "number"}} for number in range(8)]
    settings = {"agent": {"type": "python", "object": "shop:agent"}, "limits": {"concurrency": 8, "timeout": 100}}
    result = project.write({"gate.yaml": settings, "cases/orders.yaml": {"cases": cases}}).run()
    assert (result.code, [trial["outcome"] for trial in result.trials]) == (0, ["passed"] * 8), result
