"""A 429 is waited out, whoever gets it."""

import time

import pytest

from gate.net import retries
from gate.net.retry_hints import retry_hint
from tests.support.bots import case, scripted, served, suite
from tests.support.model import Says, judgement, model, refusal
from tests.support.server import Response


@pytest.mark.parametrize(
    ("headers", "body", "seconds"),
    [
        ({"retry-after": "3"}, "try again in 9s", 3),
        ({"retry-after-ms": "1500", "retry-after": "2"}, "", 1.5),
        ({}, '[{"error": {"details": [{"@type": "RetryInfo", "retryDelay": "34s"}]}}]', 34),
        ({}, "Please try again in 1m2.5s. Visit", 62.5),
        ({}, "Please try again in 120ms.", 0.12),
        ({}, "Please retry after 20 seconds.", 20),
        ({}, "Try again in 2 minutes", 120),
        ({}, '{"retry_after": 0.5}', 0.5),
        ({"retry-after": "soon"}, "slow down", None),
    ],
)
def test_each_hint_is_read(headers, body, seconds):
    assert retry_hint(headers, body) == seconds


def at_most_every(seconds, answer):
    """A server's `respond` that refuses a request which comes too soon after the last that it answered."""
    last = [0.0]

    def respond(asked):
        if time.monotonic() - last[0] < seconds:
            return Response("", 429)
        last[0] = time.monotonic()
        return answer(asked)

    return respond


def test_refusals_use_up_no_fresh_start(project, serve):
    server = serve(scripted(a=[*[Response("", 429, {"retry-after-ms": 10})] * 5, "ok"]))
    result = project.write({**served(server.url, limits={"concurrency": 1}), "cases/a.yaml": case("a")}).run()
    assert (result.code, len(server.requests)) == (0, 6), result


def test_turns_are_spaced_out_until_a_conversation_gets_through(project, serve):
    server = serve(at_most_every(0.3, scripted()))
    two_turns = {**case("a"), "turns": ["hello", *case("a")["turns"]]}
    result = project.write({**served(server.url), "cases/a.yaml": two_turns}).run()
    assert result.code == 0, result


def test_a_simulators_rate_limit_does_not_restart_the_conversation(project, serve):
    answers = [*[refusal(429, "try again in 10ms")] * 5, "Thanks [END]"]
    agent, simulator = serve(scripted()), serve(model(lambda _: answers.pop(0)))
    config = served(agent.url, simulator={"model": "m", "base_url": simulator.url})
    result = project.write({**config, "cases/a.yaml": case("a", script="You are brief.")}).run()
    assert (result.code, [asked.json["message"] for asked in agent.requests]) == (0, ["a", "Thanks"]), result


def test_a_sandbox_waits_within_its_turn_and_that_is_neither_latency_nor_a_timeout(project, play, serve):
    answers = [Says(tools=[("find", {})]), refusal(429, "wait", {"retry-after": 2}), "ok"]
    server = serve(model(lambda _: answers.pop(0)))
    project.write({"prompt.md": "Help."})
    agent = {"type": "prompt", "model": "m", "base_url": server.url, "prompt": "prompt.md"}
    result = play(None, [case("a", mock_all=True)], agent=agent, limits={"timeout": 1.9})
    (trial,) = result.trials
    assert (result.code, trial["transcript"]["exchanges"][0]["latency_ms"] < 2000) == (0, True), result


@pytest.mark.parametrize("party", ["draft", "judge"])
def test_a_limit_that_never_lifts_ends_the_run(project, serve, monkeypatch, party):
    monkeypatch.setattr(retries, "RATE_LIMIT_PATIENCE", 0.3)
    refusing = serve(lambda _: Response("", 429))
    agent, judge = (refusing, serve(model(judgement))) if party == "draft" else (serve(scripted()), refusing)
    cases = suite(*(case(str(number), criteria=["Helps"]) for number in range(500)))
    config = served(agent.url, judge={"model": "m", "base_url": judge.url})
    result = project.write({**config, "cases/a.yaml": cases}).run()
    assert (result.code, len(refusing.requests) < 60) == (3, True), result
    assert f"the {party} is down" in result.output
