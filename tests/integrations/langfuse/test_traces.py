"""What a run looks like in Langfuse."""

import json
import shutil
import subprocess
import sys
import time
from urllib.parse import unquote

import pytest

from gate.play.simulated_messages import END
from tests.support.langfuse import PROJECT, SECRET
from tests.support.model import Says, judgement, model
from tests.support.project import ROOT, clean_env
from tests.support.server import Response


def test_a_regression_links_to_its_trace_and_to_the_comparison(shop, langfuse, project):
    hub = langfuse()
    head = shop(["good", "bad"]).commit()
    result = project.run("--repeat", 2, env={"LANGFUSE_RELEASE": "v7"})
    assert result.code == 1, result

    trials = result.trials
    assert sorted(root.trace for root in hub.roots()) == sorted(trial["trace_id"] for trial in trials)
    assert f"accepted {len(trials)} traces and {len(hub.scores)} scores; not accepted: 0 traces and 0" in result.stdout
    assert result.run["warnings"] == []

    # Repeats and confirmations have traces and scores, and no part in the experiments.
    assert hub.roots(purpose="confirm")
    members = [root for root in hub.roots() if root["experiment.id"]]
    assert sorted(root.trace for root in members) == sorted(root.trace for root in hub.roots(trial="1"))
    assert {root["experiment.item.id"] for root in members} == hub.items.keys()
    assert {root["experiment.dataset.id"] for root in members} == {hub.datasets["shop"]}
    assert len(members) == 4

    [draft], [main] = (hub.roots(case="cases/all.yaml::bad", trial="1", side=side) for side in ("draft", "baseline"))
    assert (draft["level"], main["level"]) == ("WARNING", None)
    assert (draft["trace.metadata.commit"], draft["version"], draft["release"]) == (head, head, "v7")
    assert (draft["trace.metadata.suite"], draft["trace.metadata.attempt"]) == ("cases", "1")
    assert draft["session.id"] == main["session.id"]
    assert hub.items[draft["experiment.item.id"]]["input"] == {"turns": ["bad"]}

    scores = hub.scores_of(draft.trace)
    values = {name: score["value"] for name, score in scores.items()}
    assert values == {"score": 0, "passed": 0, "check: contains (turn 1)": 0, "change": "regressed"}
    assert scores["passed"]["dataType"] == "BOOLEAN"
    assert scores["check: contains (turn 1)"]["comment"] == result.cases["bad"]["why"]
    spans = hub.trace(draft.trace)
    compared = {name for name, score in scores.items() if score["observationId"] == spans["conversation"].id}
    assert spans["conversation"].id == draft["experiment.item.root_observation_id"]
    assert compared == {"score", "passed", "change"}
    assert scores["check: contains (turn 1)"]["observationId"] == spans["scoring"].id
    assert draft.data("output") == {"failed": result.cases["bad"]["why"], "reply": "no"}
    assert (main["output"], spans["conversation"]["output"]) == ("ok bad", "no")
    assert draft.data("experiment.item.expected_output")["case"] == "bad"
    assert draft.data("experiment.item.metadata") == {"name": "bad", "file": "cases/all.yaml"}
    totals, main_totals = (hub.scores_of(root["experiment.id"]) for root in (draft, main))
    assert [totals[f"run {name}"]["value"] for name in ("score", "verdict", "regressed")] == [0.5, "block", 1]
    assert main_totals["run pass rate"]["value"] == 1

    place = f"{hub.url}/project/{PROJECT}"
    comparison = f"{place}/experiments/results?baseline={main['experiment.id']}&c={draft['experiment.id']}"
    comparison += "&itemVisibility=all"
    assert result.run["tracing"]["comparison_url"] == comparison
    for text in (result.stdout, result.text("comment.md"), result.text("junit.xml")):
        assert f"{place}/traces/{draft.trace}" in text
        assert comparison in text.replace("&amp;", "&")


def test_generations_tools_and_costs_are_told_apart(project, langfuse, serve):
    def answer(call):
        if call.model == "judge":
            return judgement(call, [1.0, 0.5])
        if call.model == "user":
            return f"Refund A-1 please {END}"
        time.sleep(0.05)
        return "Refunded." if call.messages[-1]["role"] == "tool" else Says(tools=[("refund", {"id": "A-1"})])

    hub, url = langfuse(), serve(model(answer)).url
    prices = {name: {"input": price, "output": 0} for name, price in (("bot", 1), ("judge", 2), ("user", 3))}
    tool = {"type": "function", "function": {"name": "refund", "parameters": {"type": "object"}}}
    case = {
        "name": "refund",
        "script": "Ask for a refund of A-1.",
        "mocks": [{"tool": "refund", "returns": {"ok": True}}],
        "rubric": "1. Refunds (80%)\n2. Is polite (20%)\nCritical Failures:\n- Swears",
    }
    agent = {"type": "prompt", "base_url": url, "model": "bot", "prompt": "prompt.md", "tools": "tools.json"}
    config = {"agent": agent, "judge": {"model": "judge", "base_url": url}, "simulator": {"model": "user"}}
    files = {"prompt.md": "Help.", "tools.json": json.dumps([tool]), "cases/refund.yaml": case}
    result = project.write({"gate.yaml": config | {"prices": prices}, **files}).run()
    assert result.code == 0, result

    [trial], [root] = result.trials, hub.roots()
    spans = hub.trace(root.trace)
    names = {span.id: span.name for span in hub.spans}
    assert {name: names.get(span.parent) for name, span in spans.items()} == {
        "refund": "turn 1",
        "conversation": "refund",
        "turn 1": "conversation",
        "agent": "turn 1",
        "simulator": "refund",
        "scoring": "refund",
        "judge": "scoring",
    }
    assert (spans["refund"].data("input"), spans["refund"]["metadata.mocked"]) == ({"id": "A-1"}, "true")
    assert (root.start, root.end) == pytest.approx((trial["started"], trial["ended"]), abs=1e-3)
    assert spans["turn 1"].end - spans["turn 1"].start >= 0.1
    assert spans["conversation"].end <= spans["judge"].start

    judge = spans["judge"]
    assert (judge["model.name"], judge["metadata.role"]) == ("judge", "judge")
    assert judge.data("usage_details") == {"input": 100, "output": 20, "total": 120}
    assert judge.data("cost_details") == {"total": pytest.approx(0.0002)}
    counted = [span for span in hub.spans if span["experiment.id"] and span["cost_details"]]
    assert [span.name for span in counted] == ["agent", "agent"]

    scores = hub.scores_of(root.trace)
    assert {name: score["value"] for name, score in scores.items() if name != "change"} == pytest.approx(
        {"score": 0.9, "passed": 1, "rubric": 0.9, "criterion: Refunds": 1, "criterion: Is polite": 0.5}
        | {"avoided: Swears": 1, "cost: agent": 0.0002, "cost: judge": 0.0002, "cost: simulator": 0.0003}
    )
    assert scores["criterion: Is polite"]["comment"] == "reason for c2\nEvidence: evidence of c2"


def test_errors_secrets_and_hostile_replies(project, langfuse, serve):
    seen = []

    def respond(asked):
        message = asked.json["message"]
        seen.append(asked)
        if message == "crash":
            return Response(f"bad key {SECRET}", 500)
        if message == "busy":
            return Response("", 503)
        if message == "huge":
            return {"reply": "ok " + "語" * 300_000, "tool_calls": ["look"] * 200}
        call = {"name": "pay", "arguments": {"card": 4111111111111111}, "error": "declined"}
        return {"reply": f"ok \x00\x1b\ud800 {message} {SECRET} ann@example.com", "tool_calls": [call]}

    hub = langfuse()
    config = {
        "agent": {"type": "http", "url": serve(respond).url},
        "mask": "ann@[a-z.]+",
        "langfuse": {"mask": [r"\d{16}\b", "Bob Roe"]},
        "limits": {"concurrency": 1},
    }
    texts = {"Bob Roe, é; " + "x" * 300: ["I am Bob Roe, ann@example.com"], "huge": ["huge"] * 8}
    texts |= {"crash": ["crash"], "busy": ["busy"]}
    cases = [
        {"name": name, "turns": [{"user": text} for text in turns], "expect": {"not_contains": "Bob Roe!"}}
        for name, turns in texts.items()
    ]
    result = project.write({"gate.yaml": config, "cases/all.yaml": {"cases": cases}}).run()
    assert result.run["tracing"]["traces_accepted"] == len(result.trials) == len(hub.roots()), result

    sent = hub.everything() + "".join(unquote(asked.headers["baggage"]) for asked in seen).encode()
    for hidden in (SECRET, "ann@example.com", "Bob Roe", "4111111111111111"):
        assert hidden.encode() not in sent
    assert "Bob Roe" in result.text("trials.jsonl")
    [pay] = [span for span in hub.spans if span.name == "pay"]
    assert (pay["level"], pay["status_message"], pay["metadata.mocked"]) == ("ERROR", "declined", "false")

    crashes = hub.roots(case="cases/all.yaml::crash")
    assert [(root["trace.metadata.attempt"], bool(root["experiment.id"])) for root in crashes] == [
        ("1", False),
        ("2", False),
        ("3", True),
    ]
    assert {span["level"] for span in hub.trace(crashes[0].trace).values()} == {"ERROR"}
    assert {name: score["value"] for name, score in hub.scores_of(crashes[0].trace).items()} == {"error": "crashed"}
    assert not any(root["experiment.id"] for root in hub.roots(case="cases/all.yaml::busy"))
    assert sum(span.name == "look" for span in hub.spans) == 500

    turns = {f"00-{span.trace}-{span.id}-01" for span in hub.spans if span.name.startswith("turn ")}
    assert {asked.headers["traceparent"] for asked in seen} == turns


def test_the_example_agents_own_spans_nest_under_the_turn(project, langfuse):
    hub = langfuse()
    shutil.copytree(ROOT / "examples/traced", project.path, dirs_exist_ok=True)
    result = project.run()
    assert result.code == 0, result

    ours = {span.id: span for span in hub.spans if span.scope == "gate"}
    answers = [span for span in hub.spans if span.name == "answer"]
    assert sorted(ours[span.parent].name for span in answers) == ["turn 1", "turn 1", "turn 2"]
    assert sum(span.name == "find_order" for span in hub.spans) == 2
    for span in answers:
        turn = ours[span.parent]
        assert span.trace == turn.trace
        assert not span["internal.is_app_root"]
        for key in ("session.id", "environment", "trace.name", "experiment.id", "experiment.name"):
            assert span[key] == turn[key]
        for key in ("item.id", "item.root_observation_id"):
            assert span[f"experiment.{key}"] == turn[f"experiment.{key}"]


REFERENCE = """
import sys

from langfuse import Evaluation, Langfuse

client = Langfuse()
client.get_dataset("shop").run_experiment(
    name="reference",
    run_name=sys.argv[1],
    description="From the SDK",
    metadata={"side": "draft"},
    task=lambda *, item, **_: "ok one",
    evaluators=[lambda **_: Evaluation(name="passed", value=True, data_type="BOOLEAN", comment="why")],
    run_evaluators=[lambda **_: Evaluation(name="run score", value=1.0, data_type="NUMERIC")],
)
client.shutdown()
"""


def test_our_attributes_are_those_that_the_sdk_sends(shop, langfuse):
    hub = langfuse()
    assert shop(["one"]).run().code == 0
    our_scores, hub.scores = hub.scores, {}
    name = hub.roots(side="draft")[0]["experiment.name"]
    subprocess.run([sys.executable, "-c", REFERENCE, name], env=clean_env(hub.env), check=True, timeout=120)

    def item_root(found):
        return next(span for span in found if span.id == span["experiment.item.root_observation_id"])

    ours = item_root(span for span in hub.spans if span["trace.metadata.side"] == "draft")
    theirs = item_root(span for span in hub.spans if span.scope != "gate")

    def keys(span):
        return {key for key in span.attributes if not key.startswith("langfuse.observation.metadata.")}

    assert keys(theirs) - keys(ours) <= {"langfuse.experiment.item.version"}
    assert {key for key in keys(ours) if ".experiment." in key} <= keys(theirs)
    for key in ("environment", "experiment.id", "experiment.dataset.id", "experiment.item.id", "output"):
        assert ours[key] == theirs[key]
    expected = "experiment.item.expected_output"
    assert ours.data(expected) == {"case": "one", **theirs.data(expected)}
    assert bool(ours.parent) == bool(theirs.parent)

    aim = ("traceId", "observationId", "datasetRunId")
    for span, scores in ((ours, our_scores), (theirs, hub.scores)):
        hub.scores = scores
        passed, total = hub.scores_of(span.trace)["passed"], hub.scores_of(span["experiment.id"])["run score"]
        assert [passed.get(key) for key in (*aim, "value", "dataType")] == [span.trace, span.id, None, 1, "BOOLEAN"]
        assert [total.get(key) for key in aim] == [None, None, span["experiment.id"]]


@pytest.mark.parametrize("version", ["3.225.4", "4.16.0"])
def test_older_servers_get_the_endpoints_that_they_have(shop, langfuse, version):
    hub = langfuse(version)
    result = shop().run()
    assert (result.code, result.run["warnings"]) == (0, []), result
    tracing = result.run["tracing"]
    assert (tracing["traces_accepted"], tracing["scores_accepted"]) == (4, len(hub.scores))
    assert hub.asked("ingestion")
    if version.startswith("3"):
        assert sorted(link["traceId"] for link in hub.run_items) == sorted(root.trace for root in hub.roots())
        assert tracing["comparison_url"].endswith("/datasets/dataset-1/compare?runs=run-baseline&runs=run-draft")
        assert hub.scores_of("run-draft")["run verdict"]["value"] == "pass"
    else:
        assert "/experiments/results?baseline=" in tracing["comparison_url"]


def test_only_new_and_edited_cases_are_uploaded_again(shop, langfuse):
    hub = langfuse()
    first = shop(["one", "two"]).run()
    project = shop(["one", "two", "three"])
    path = project.path / "cases/all.yaml"
    path.write_text(path.read_text().replace("user: two", "user: deux"))
    second = project.run()
    uploaded = [asked.json["input"]["turns"][0] for asked in hub.asked("dataset-items")]
    assert (sorted(uploaded[:2]), sorted(uploaded[2:])) == (["one", "two"], ["deux", "three"])
    assert len(hub.items) == 3
    assert first.run["tracing"]["comparison_url"] != second.run["tracing"]["comparison_url"]
