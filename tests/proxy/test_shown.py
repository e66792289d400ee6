"""What a run shows of a proxied agent: its totals, tools and model, and its calls in the page and in Langfuse."""

import json

import pytest
import yaml

from tests.proxy.conftest import FUNCTION
from tests.support.browser import chromium, opened
from tests.support.langfuse import Langfuse
from tests.support.model import Says

TURNS = [{"user": "Refund it", "expect": {"contains": "Done"}}]
CASES = [{"name": "refund", "turns": TURNS}]


def refunds(seen):
    for tool in ("find_order", "refund"):
        if tool not in seen.results:
            return Says(tools=[(tool, {"id": "A-1"})])
    return "No." if "never" in seen.system else "Done."


def test_run_json_has_each_sides_totals_and_the_agents_tools_and_model(shop):
    aside = "\nask = chat\ndef chat(*given):\n    return [ask(*given), ask([], 'Title?', model='gpt-4o-mini')][0]\n"
    project = shop.prepare(lambda seen: "Done." if seen.user == "Title?" else refunds(seen), CASES)
    project.commit()
    project.pull_request({"agent.py": (project.path / "agent.py").read_text() + aside})
    result = project.run("--base", "main", "--repeat", "2")

    draft, main = result.run["sides"].values()
    keys = ("trials", "model_calls_paid", "model_calls_replayed", "tokens", "tokens_per_trial")
    assert [[side[key] for key in keys] for side in (draft, main)] == [[3, 12, 0, 1440, 480], [2, 6, 0, 720, 360]]
    assert main["cost_per_trial"] == pytest.approx(3 * (100 * 2.5 + 20 * 10) / 1e6)
    times = [it["transcript"]["exchanges"][0]["latency_ms"] for it in result.trials if it["side"] == "baseline"]
    assert [main["median_latency_ms"], main["p95_latency_ms"]] == sorted(times)
    assert result.run["models"] == {"agent": "gpt-4o"}
    assert [tool["function"]["name"] for tool in result.run["tools"]] == ["find_order", "refund"]
    assert result.cases["refund"]["first_difference"] is None


def test_a_model_without_a_price_has_no_cost(shop):
    result = shop.play(lambda _: "Done.", [{**CASES[0], "variables": {"model": "our-own"}}])
    draft, main = result.run["sides"].values()
    assert (draft["tokens"], draft["cost_per_trial"]) == (120, None)
    assert (main["trials"], main["tokens"], main["cost_per_trial"], main["p95_latency_ms"]) == (0, None, None, None)


def test_coverage_the_estimate_record_and_import_need_no_more_config(shop):
    project = shop.prepare(lambda seen: "Done." if seen.results else Says(tools=[("find_order", {"id": "A-1"})]), CASES)
    assert "Estimate: 1 case, 1 trial; what the agent spends is known after a first run" in project.gate("run").stdout
    assert "Estimate: 1 case, 1 trial, 192 to 300 tokens, $0.0007 to $0.0011" in project.gate("run").stdout
    coverage = project.gate("coverage").stdout
    assert "1 of 2" in coverage
    assert "refund" in coverage

    assert project.gate("record", "--out", "cases/typed.yaml", stdin="Where is A-1?\n").code == 0
    assert project.gate("import", "latest", "--out", "cases/imported").code == 0
    for file in (project.path / "cases/typed.yaml", *(project.path / "cases/imported").iterdir()):
        assert yaml.safe_load(file.read_text())["mocks"][0]["returns"] == "real find_order"
    real_calls = len(shop.logged("ran"))
    assert project.gate("run", "cases/typed.yaml", "cases/imported").code == 0
    assert len(shop.logged("ran")) == real_calls


def test_the_page_shows_each_call_under_its_turn_and_holds_a_prompt_once(shop):
    project = shop.prepare(refunds, [*CASES, {"name": "again", "turns": TURNS}])
    project.commit()
    project.pull_request({"agent.py": (project.path / "agent.py").read_text() + "PROMPT += '\\n<b>Say never.</b>'\n"})
    result = project.run("--base", "main")
    assert result.text("report.html").count("You work in a shop.") == 2

    with chromium() as browser, opened(browser, result.folder / "report.html") as page:
        assert page.inner_text(".difference p") == "First difference, in turn 1: The system prompt changed"
        assert page.inner_text(".difference .added span") == "<b>Say never.</b>"
        steps = page.locator(".turn .draft .step > summary .name")
        assert steps.all_inner_texts() == ["gpt-4o", "find_order", "gpt-4o", "refund", "gpt-4o"]
        steps.first.click()
        page.get_by_text("System prompt", exact=True).click()
        page.locator(".step.model .definition pre", has_text="You work in a shop.\n<b>Say never.</b>").wait_for()


TRACED = """
from langfuse import observe
from opentelemetry import context, propagate

post, run, answer = observe(as_type="generation")(post), observe(as_type="tool")(run), reply

def reply(request):
    token = context.attach(propagate.extract(request["metadata"]))
    try:
        return answer(request)
    finally:
        context.detach(token)
"""


@pytest.mark.parametrize(
    ("proxy", "expected"),
    [
        (True, {"generation": ["agent"] * 3, "tool": ["find_order", "refund"]}),
        ({"traces_itself": True}, {"generation": ["agent", "post", "post"], "tool": ["refund", "run"]}),
    ],
    ids=["gate traces", "the agent traces"],
)
def test_each_call_is_in_the_trace_once_although_the_agent_traces_itself(shop, serve, proxy, expected):
    hub = Langfuse(serve)
    shop.project.env |= hub.env
    mocks = [{"tool": "refund", "returns": "paid"}]
    result = shop.play(refunds, CASES, TRACED, FUNCTION | {"proxy": proxy}, mocks=mocks)
    assert (result.code, hub.faults) == (0, []), result.output

    (turn,) = (span for span in hub.spans if span.name == "turn 1")
    steps = [span for span in hub.spans if span.parent == turn.id]
    assert {kind: sorted(span.name for span in steps if span["type"] == kind) for kind in expected} == expected
    ours = [json.loads(span["usage_details"])["total"] for span in steps if span.name == "agent"]
    assert ours == [120] * expected["generation"].count("agent")
