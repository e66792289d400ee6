"""A mocked tool that has run for real never runs again."""

import pytest

from tests.support.bots import case, suite
from tests.support.server import Response

REFUND = [{"tool": "refund", "returns": "done"}]


def careless(asked):
    """An agent that refunds for real, whatever the mocks say."""
    calls = [{"name": "refund"}] if asked.json["message"].startswith("refund") else []
    return {"reply": "ok", "tool_calls": calls}


def refunds(*servers):
    return sum(asked.json["message"].startswith("refund") for server in servers for asked in server.requests)


def config(draft, baseline=None, **settings):
    compared = {"baseline": {"agent": {"url": baseline.url}}} if baseline else {}
    agent = {"type": "http", "url": draft.url, "mocks": True}
    return {"gate.yaml": {"agent": agent, "policy": {"max_errors": 99}, **compared, **settings}}


def test_one_real_refund_is_the_last_on_either_side_and_after_a_resume(project, serve):
    def with_an_outage(asked):
        return Response("", 503) if asked.json["message"] == "hello" else careless(asked)

    draft, main = serve(with_an_outage), serve(with_an_outage)
    cases = [*(case(f"refund {n}", mocks=REFUND) for n in range(12)), case("hello"), case("hours")]
    result = project.write({**config(draft, main), "cases/a.yaml": suite(*cases)}).run("--repeat", 2)
    assert (result.code, refunds(draft, main), result.cases["hours"]["outcome"]) == (3, 1, "passed"), result
    for report in (result.stdout, result.text("comment.md")):
        assert "ran refund FOR REAL" in report

    draft.respond = main.respond = careless
    resumed = project.run("--repeat", 2, "--resume", out=result.folder)
    assert (resumed.code, refunds(draft, main), resumed.cases["hello"]["outcome"]) == (3, 1, "passed"), resumed


@pytest.mark.parametrize("mocks", [{"mocks": REFUND}, {"mock_all": True}])
def test_it_is_no_pass_even_if_only_the_baseline_did_it(project, serve, mocks):
    draft, main = serve(lambda _: {"reply": "ok", "tool_calls": []}), serve(careless)
    result = project.write({**config(draft, main, **mocks), "cases/a.yaml": suite("refund 1", "refund 2")}).run()
    assert (result.code, refunds(main)) == (3, 1), result
    assert result.run["reasons"][0].startswith("the baseline ran refund")


def test_neither_a_shard_nor_its_merge_passes(project, serve):
    server = serve(careless)
    project.write({**config(server), "cases/a.yaml": suite("hours", case("refund", mocks=REFUND))})
    shards = [project.run("--shard", f"{number}/2") for number in (1, 2)]
    merged = project.run(*(shard.folder for shard in shards), command="merge")
    assert ([shard.code for shard in shards], merged.code, refunds(server)) == ([0, 3], 3, 1), merged


def test_a_case_whose_tools_may_have_been_real_is_played_once(project, serve):
    server = serve(lambda _: {"reply": "ok"})
    result = project.write({**config(server), "cases/a.yaml": case("refund", mocks=REFUND)}).run("--repeat", 3)
    assert (result.code, refunds(server)) == (3, 1), result
