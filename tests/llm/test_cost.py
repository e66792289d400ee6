import re

import pytest

from gate.config.models import Price
from gate.llm.prices import Prices
from tests.support.model import Says, judgement, model

CALL = 0.14  # dollars: 100 tokens read and 20 written, at the prices of the `play` fixture


def case(name, **keys):
    return {"name": name, "turns": ["hello"], "criteria": ["Helps"], **keys}


def everyone(call):
    return judgement(call) if call.ids("c") else "Go on" if "<endless>" in call.text else "Thanks [END]"


def estimated(result):
    found = re.search(r"Estimate: .* ([\d,]+) to ([\d,]+) tokens, \$([\d.]+) to \$([\d.]+)", result.stdout)
    return [float(number.replace(",", "")) for number in found.groups()]


def test_each_role_is_counted_apart_and_the_estimate_learns(project, play, serve):
    server = serve(model(everyone))
    project.write({"prompt.md": "Help."})
    agent = {"type": "prompt", "model": "m", "base_url": server.url, "prompt": "prompt.md"}
    cases = [case("one", script="You are brief.")]

    before = play(None, cases, "--estimate", agent=agent)
    assert (before.code, server.requests, before.folder.exists()) == (0, [], False), before
    assert all(re.search(rf"{role} +m: ", before.stdout) for role in ("agent", "simulator", "judge"))

    result = play(None, cases, agent=agent)
    assert estimated(result) == estimated(before)
    costs = {role: round(usage["known_cost"] / CALL, 6) for role, usage in result.run["spend"].items()}
    assert costs == {"agent": 2, "simulator": 1, "judge": 1}

    low, high, cheap, dear = estimated(play(None, cases, "--estimate", "--repeat", 10, agent=agent))
    assert low < 10 * 4 * 120 < high < 2 * low
    assert cheap < 10 * 4 * CALL < dear


def test_limits_stop_a_case_with_an_error(play, serve):
    def answer(call):
        return Says("Go on", tokens=None) if "<uncounted>" in call.text else everyone(call)

    cases = [
        case("dear", script="<endless>", limits={"max_cost": 0.3}),
        case("uncounted", script="<uncounted>", limits={"max_cost": 0.3}),
        case("long", script="<endless>", limits={"max_messages": 6}),
        case("within", limits={"max_cost": 0.3}),
    ]
    result = play(serve(model(answer)), cases)
    assert result.code == 3, result
    ends = {trial["case_id"].split("::")[1]: trial for trial in result.trials}
    kinds = {name: trial["error"] and trial["error"]["kind"] for name, trial in ends.items()}
    assert kinds == {"dear": "max_cost", "uncounted": "max_cost", "long": "max_messages", "within": None}
    assert (ends["dear"]["attempt"], ends["dear"]["spend"]["simulator"]["calls"]) == (1, 3)


def test_the_runs_limit_is_passed_only_by_the_calls_under_way(play, serve):
    server = serve(model(everyone))
    result = play(server, [case(f"n{n}") for n in range(40)], limits={"max_run_cost": 1, "concurrency": 3})
    assert result.code == 3, result
    assert "max_run_cost" in result.run["reasons"][0]
    assert 1 <= len(server.requests) * CALL < 1 + 3 * CALL


def test_an_unknown_price_is_never_zero(play, serve):
    server = serve(model(everyone))
    refused = play(server, [case("one")], prices={}, limits={"max_cost": 1})
    assert (refused.code, server.requests) == (2, [])
    assert 'the price of "m" is unknown' in refused.stderr

    result = play(server, [case("one")], prices={})
    assert result.code == 0, result
    assert "cost unknown" in result.stdout
    assert "$0" not in result.stdout + result.text("comment.md")


def test_a_model_with_no_key_is_refused(project):
    config = {"agent": {"type": "command", "command": "cat"}, "judge": {"model": "m"}}
    result = project.write({"gate.yaml": config, "cases/a.yaml": case("one")}).run("--estimate")
    assert result.code == 2
    assert "OPENAI_API_KEY" in result.stderr


def test_the_configs_prices_are_laid_over_the_listed_ones():
    assert Prices({}).cost("gpt-4o-mini", 1000, 1000) == pytest.approx(0.00075)
    assert Prices({}).cost("gpt-4o-mini", 1000, 0, 1000, "http://127.0.0.1/v1") == pytest.approx(0.000075)
    assert Prices({}).cost("gpt-4o-mini", 0, 0) is None
    tiered = [Prices({}).cost("claude-sonnet-4-5", size, 0) / size for size in (1000, 500_000)]
    assert tiered[1] == pytest.approx(2 * tiered[0])
    own = Prices({"gpt-4o-mini": Price(input=2, output=4, cached_input=1)})
    assert own.cost("gpt-4o-mini", 1000, 1000, 500) == pytest.approx(0.0055)


def test_a_run_without_a_model_says_so_and_knows_the_declared_tools(project, play):
    cases = [{"name": "one", "turns": ["hi"], "expect": {"contains": "hi"}}]
    coverage = {"tool_files": "tools.json"}
    result = play(None, cases, "--estimate", coverage=coverage)
    assert result.code == 0, result
    assert "1 case, 1 trial; gate calls no model" in result.stdout
    assert "lack the definitions in coverage.tool_files" in result.stderr

    project.write({"tools.json": '[{"name": "find"}]'})
    assert play(None, cases, coverage=coverage).run["tools"] == [{"type": "function", "function": {"name": "find"}}]
