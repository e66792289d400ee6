"""Rises in cost and latency, through the command."""

import time

import pytest

from tests.support.bots import served, suite

CASES = {"cases/all.yaml": suite("a", "b", "c")}


@pytest.fixture
def compare(project, serve):
    def run(draft, main, *arguments, max_trials=None, **policy):
        """Each side is what its replies hold besides "ok", or a function that gives that."""
        agents = (
            serve(lambda asked, side=side: {"reply": "ok", **(side(asked) if callable(side) else side)}).url
            for side in (draft, main)
        )
        return project.write({**served(*agents, policy=policy, limits={"max_trials": max_trials}), **CASES}).run(
            *arguments
        )

    return run


def rules(result):
    return [block["rule"] for block in result.run["blocks"]]


def of_cost(warnings):
    return [text for text in warnings if "cost" in text]


def test_a_dearer_draft_passes_with_a_warning(compare):
    result = compare({"cost": 0.05}, {"cost": 0.01})
    assert (result.code, of_cost(result.run["warnings"])) == (0, ["cost rose by 400%, from $0.0100 to $0.0500 a trial"])
    assert [side["cost_per_trial"] for side in result.run["sides"].values()] == pytest.approx([0.05, 0.01])


@pytest.mark.parametrize(("cost", "limit", "blocks"), [(0.014, 0.5, False), (0.014, 0.25, True), (0.015, 0.5, False)])
def test_a_limit_on_cost_blocks_a_proven_rise_above_it(compare, cost, limit, blocks):
    result = compare({"cost": cost}, {"cost": 0.01}, max_cost_increase=limit)
    assert (result.code, rules(result)) == ((1, ["max_cost_increase"]) if blocks else (0, [])), result
    assert of_cost(result.run["warnings"]) == []


def test_one_case_that_is_far_dearer_blocks_and_can_be_accepted(compare):
    def draft(asked):
        return {"cost": 0.1 if asked.json["message"] == "b" else 0.01}

    assert rules(compare(draft, {"cost": 0.01}, max_cost_increase=1)) == ["max_cost_increase"]
    assert compare(draft, {"cost": 0.01}, "--accept", max_cost_increase=1).code == 0


def test_a_rise_above_the_limit_that_too_few_trials_leave_unproven_is_no_pass(compare):
    result = compare({"cost": 0.05}, {"cost": 0.01}, max_trials=12, max_cost_increase=0.5)
    assert (result.code, rules(result)) == (3, []), result
    assert result.run["unknowns"][0].startswith("cost seems to have risen by 400%")


def test_one_dear_trial_proves_nothing(compare):
    costs = iter([1.0])
    result = compare(lambda _: {"cost": next(costs, 0.01)}, {"cost": 0.01}, max_cost_increase=0.5)
    assert (result.code, rules(result)) == (0, [])


def test_tokens_stand_in_where_there_is_no_price(compare):
    draft, main = ({"usage": {"input_tokens": tokens, "output_tokens": 0}} for tokens in (3000, 1000))
    assert "from 1,000 to 3,000 tokens a trial" in compare(draft, main, max_cost_increase=0.5).run["reasons"][0]


def test_a_draft_that_stops_reporting_its_cost_does_not_get_past_the_limit(compare):
    result = compare({}, {"cost": 0.01}, max_cost_increase=0.5)
    assert result.code == 3
    assert result.run["unknowns"][0].startswith("the draft's cost is unknown")


def test_a_limit_that_cannot_be_checked_is_a_warning(compare, project, serve):
    assert "max_cost_increase was not checked" in compare({}, {}, max_cost_increase=0.5).stdout
    alone = served(serve(lambda _: {"reply": "ok"}).url, policy={"max_latency_increase": 0.5})
    assert "they need a live baseline" in project.write(alone).run().stdout


def test_a_limit_on_latency_blocks_a_proven_rise(compare):
    result = compare(lambda _: time.sleep(0.4) or {}, {}, max_latency_increase=0.5)
    assert (result.code, rules(result)) == (1, ["max_latency_increase"]), result
