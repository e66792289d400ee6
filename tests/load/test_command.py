import itertools
import json
import resource
import signal
import threading
import time
from collections import Counter

import pytest
from junitparser import JUnitXml

from tests.support.project import ROOT
from tests.support.server import HANG_UP, Response, sse, unused_url

HELLO = {"name": "hello", "turns": [{"user": "hi", "expect": {"contains": "ok"}}]}


def set_up(project, url, cases=(HELLO,), **config):
    agent = {"type": "http", "url": url}
    project.write({"gate.yaml": {"agent": agent, **config}, "cases/all.yaml": {"cases": list(cases)}})


def after(seconds):
    def respond(_):
        time.sleep(seconds)
        return {"reply": "ok"}

    return respond


def sent(server):
    return Counter(asked.json["message"] for asked in server.requests)


def test_users_talk_at_once_and_each_turn_has_its_own_figures(project, serve, load):
    together = threading.Barrier(4, timeout=30)

    def respond(asked):
        if asked.json["message"] == "one":
            together.wait()
            return {"reply": "ok"}

        def words():
            yield {"delta": "o"}
            time.sleep(0.3)
            yield {"delta": "k"}

        return sse(words())

    server = serve(respond)
    case = {"name": "two turns", "turns": [{"user": "one"}, {"user": "two", "expect": {"equals": "ok"}}]}
    set_up(project, server.url, [case])
    result = load("--users", 4, "--requests", 3)

    assert result.code == 0, result
    assert [result.load[key] for key in ("schema", "requests", "errors")] == [1, 24, 0]
    assert len({asked.json["conversation_id"] for asked in server.requests}) == 12
    (test,) = result.load["tests"]
    assert (test["most_at_once"], test["checked"], test["failed_checks"]) == (4, 12, 0)
    assert result.load["per_second"] == pytest.approx(24 / test["seconds"], rel=0.01)
    first, second = test["turns"]
    assert (first["requests"], first["first_token_ms"]) == (12, None)
    assert second["latency_ms"]["p50"] >= 300 > second["first_token_ms"]["p50"]
    assert "Turn 2" in result.stdout
    assert "24 requests" in result.text("comment.md")


def test_load_cases_are_played_each_in_its_own_shape_and_only_when_asked(project, serve, load):
    server = serve(after(0))
    small = {"name": "small", "load": {"users": 2, "requests": 2}, "turns": [{"user": "small"}]}
    large = {"name": "large", "load": {"users": 3, "requests": 4}, "turns": [{"user": "large"}]}
    set_up(project, server.url, [HELLO, small, large])

    ordinary = load(command="run")
    assert (ordinary.code, ordinary.load, sent(server)) == (0, None, {"hi": 1})
    server.requests.clear()
    result = load()
    assert sent(server) == {"small": 4, "large": 12}
    assert [(test["name"], test["requests"]) for test in result.load["tests"]] == [("small", 4), ("large", 12)]
    assert result.load["requests"] == 16
    server.requests.clear()
    load("cases", "--users", 2, "--requests", 3)
    assert sent(server) == {"hi": 2, "small": 2, "large": 2}


def test_errors_are_counted_by_kind_and_never_retried(project, serve, load):
    secret = "sk-load-0123456789"
    answers = itertools.cycle(
        [
            {"reply": "ok"},
            Response(f"<script>alert(1)</script> {secret} \x1b[2J", 500),
            Response("slow down", 429, {"retry-after": "60"}),
            HANG_UP,
            Response("{half"),
        ]
    )
    server = serve(lambda _: next(answers))
    set_up(project, server.url)
    result = load("--users", 2, "--requests", 10, "--max-error-rate", 0.5, env={"AGENT_TOKEN": secret})

    assert result.code == 1, result
    assert len(server.requests) == result.load["requests"] == 20
    assert result.load["errors_by_kind"] == {"crashed": 4, "rate_limited": 4, "unavailable": 4, "bad_reply": 4}
    assert result.load["latency_ms"]["count"] == 4
    assert "16 of 20 requests failed (80%), over the limit of 50%" in result.stdout
    assert JUnitXml.fromfile(str(result.folder / "junit.xml")).failures == 1
    for text in (result.output, *(path.read_text() for path in result.folder.iterdir())):
        assert secret not in text
        assert "\x1b" not in text
    assert "<script>alert" not in result.text("report.html")


def test_a_timeout_counts_with_the_time_waited(project, serve, load):
    delays = iter([0, 0, 0, 5])
    set_up(project, serve(lambda asked: after(next(delays))(asked)).url, limits={"timeout": 1.5})
    result = load("--users", 1, "--requests", 4)

    assert result.code == 3, result
    assert result.load["errors_by_kind"] == {"timeout": 1}
    assert result.load["latency_ms"]["p99"] >= 1500
    assert "too many to trust the times" in result.stdout


def test_an_agent_that_is_down_ends_the_test_early_and_is_not_blamed(project, load):
    set_up(project, unused_url())
    result = load("--users", 4, "--duration", 200, "--max-error-rate", 0)

    assert result.code == 3, result
    assert "the agent is down" in result.stdout
    assert result.load["errors"] == result.load["requests"] < 200
    assert (result.load["latency_ms"]["p50"], result.load["per_second"], result.load["blocks"]) == (None, 0, [])


def test_a_fixed_rate_is_timed_from_when_each_request_was_due(project, serve, load):
    set_up(project, serve(after(0.2)).url)
    result = load("--rate", 50, "--requests", 8, "--users", 1, "--max-p95-ms", 400, "--report-only")

    assert (result.code, result.load["verdict"], result.load["requests"]) == (0, "block", 8), result
    assert result.load["latency_ms"]["max"] >= 8 * 200 - 7 * 20
    assert "the wait for a free one is in the times" in result.stdout


def test_a_fixed_rate_does_not_wait_for_answers(project, serve, load):
    everyone = threading.Barrier(10, timeout=30)
    set_up(project, serve(lambda _: {"reply": f"ok {everyone.wait()}"}).url)
    result = load("--rate", 20, "--duration", 0.5)

    assert (result.code, result.load["requests"], result.load["tests"][0]["most_at_once"]) == (0, 10, 10), result
    assert result.load["latency_ms"]["max"] >= 450


def test_users_join_over_the_ramp_and_stop_at_the_duration(project, serve, load):
    set_up(project, serve(after(0.1)).url)
    result = load("--users", 2, "--duration", 2, "--ramp-up", 2)

    (test,) = result.load["tests"]
    assert (result.code, test["most_at_once"]) == (0, 2), result
    assert test["seconds"] >= 2
    assert 2 < test["requests"] <= 30  # 20 from the first user and 10 from the second; 40 with no ramp


def test_no_judge_simulator_mock_or_human_delay_takes_part(project, serve, load):
    agent, judge = serve(after(0)), serve(after(0))
    cases = [
        {"name": "judged", "turns": [{"user": "a", "human_delay_ms": 600_000}], "criteria": ["Is polite"]},
        {**HELLO, "mocks": [{"tool": "refund", "returns": "done"}], "expect": {"contains": "done"}},
        {"name": "simulated", "script": "Ask for a refund", "criteria": ["Is polite"]},
    ]
    set_up(project, agent.url, cases, judge={"model": "m", "base_url": judge.url, "api_key": "${NOT_SET}"})
    config = project.path / "gate.yaml"
    config.write_text(config.read_text().replace("  type: http\n", "  type: http\n  mocks: true\n"))
    result = load("--users", 1, "--requests", 4, "--warm-up")

    assert (result.code, result.load["requests"], result.load["tests"][0]["checked"]) == (0, 4, 0), result
    assert (sent(agent), judge.requests) == ({"a": 3, "hi": 2}, [])
    assert not any(b"127.0.0.1" in asked.body for asked in agent.requests)  # no address at which to ask for mocks
    assert result.load["latency_ms"]["max"] < 600_000
    assert "1 case was left out" in result.stdout
    assert "applies no mocks" in result.stdout


def test_wrong_answers_under_load_can_block(project, serve, load):
    replies = itertools.cycle(["ok", "we are busy"])
    set_up(project, serve(lambda _: {"reply": next(replies)}).url, load={"max_failed_rate": 0.25, "users": 2})
    result = load()

    assert (result.code, result.load["errors"]) == (1, 0), result
    assert "10 of 20 conversations failed a check" in result.stdout


def test_the_budget_ends_the_test(project, serve, load):
    server = serve(lambda _: {"reply": "ok", "cost": 1})
    set_up(project, server.url, limits={"max_run_cost": 3})
    result = load("--users", 1, "--requests", 50)

    assert (result.code, len(server.requests), result.load["errors"]) == (3, 3, 0), result
    assert result.load["usage"]["known_cost"] == 3


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_reports_of_what_had_ended(project, serve, number):
    enough = threading.Event()

    def respond(asked):
        if len(server.requests) > 10:
            enough.set()
        return after(0.02)(asked)

    server = serve(respond)
    set_up(project, server.url)
    out = project.new_out()
    with project.start("load", "--users", 2, "--duration", 100, "--out", out) as process:
        assert enough.wait(60)
        process.send_signal(number)
        process.communicate(timeout=60)

    stored = json.loads((out / "load.json").read_text())
    assert (process.returncode, stored["status"], stored["verdict"]) == (128 + number, "interrupted", "error")
    assert (stored["requests"] >= 9, stored["errors"]) == (True, 0)
    assert JUnitXml.fromfile(str(out / "junit.xml")).errors == 1


@pytest.mark.parametrize(
    ("arguments", "config", "said"),
    [
        (["--users", 0], {}, "--users"),
        (["--rate", "nan"], {}, "--rate cannot be nan"),
        (["--duration", 1, "--ramp-up", 2], {}, "longer than the duration"),
        (["--max-slowdown", 0.2], {}, "needs a baseline"),
        (["simulated"], {}, 'all.yaml:7: the case "simulated" has no `turns`'),
        ([], {"load": {"max_p95": 1}}, 'did you mean "max_p95_ms"?'),
        (
            [],
            {"agent": {"type": "prompt", "model": "m", "prompt": "gate.yaml", "base_url": "http://127.0.0.1:1"}},
            "sandbox",
        ),
    ],
)
def test_bad_input_is_refused_before_any_request(project, serve, load, arguments, config, said):
    server = serve(after(0))
    set_up(project, server.url, [HELLO, {"name": "simulated", "script": "Ask", "criteria": ["Polite"]}], **config)
    result = load(*arguments)

    assert (result.code, server.requests) == (2, []), result
    assert said in result.stderr


def test_more_users_than_open_files_are_refused(project, serve, load):
    set_up(project, serve(after(0)).url)
    result = load("--users", 300, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (200, 200)))

    assert result.code == 2, result
    assert "ulimit -n" in result.stderr


def test_the_example_streams_and_has_charts(load):
    result = load("--config", ROOT / "examples/load", "--users", 2, "--requests", 2, "--ramp-up", 0, "--report-only")

    assert (result.load["requests"], result.load["errors"], result.load["first_token_ms"]["count"]) == (8, 0, 8), result
    assert result.load["tests"][0]["failed_checks"] == 0
    assert "Latency over time" in result.text("report.html")
