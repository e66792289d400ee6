import sys
import threading
import time

import pytest

from tests.support.bots import answers, case, config, served, suite
from tests.support.server import HANG_UP, Response, sse


def replies(trial):
    return [exchange["reply"] for exchange in trial["transcript"]["exchanges"]]


def two_turns(**more):
    return {"name": "a", "turns": ["hi", {"user": 'say "{{message}}"\n', "expect": {"contains": "ok"}}], **more}


def test_the_plain_protocol(project, serve):
    def respond(_):
        time.sleep(0.05)
        return {"reply": "ok", "usage": {"input_tokens": 3, "output_tokens": 4}, "cost": 0.5}

    server = serve(respond)
    result = project.write({**served(server.url), "cases/a.yaml": two_turns(variables={"n": 3})}).run()
    first, second = (asked.json for asked in server.requests)
    assert second == {
        "conversation_id": first["conversation_id"],
        "message": 'say "{{message}}"\n',
        "messages": [
            {"role": "user", "content": "hi"},
            {"role": "assistant", "content": "ok"},
            {"role": "user", "content": 'say "{{message}}"\n'},
        ],
        "variables": {"n": 3},
        "metadata": {},
    }
    assert all(exchange["latency_ms"] >= 50 for exchange in result.trials[0]["transcript"]["exchanges"])
    assert "agent 14 tokens, $1.00" in result.stdout


def test_trials_run_at_once_and_share_no_cookies(project, serve):
    together = threading.Barrier(3, timeout=60)

    def respond(asked):
        together.wait()
        mine = f"id={asked.json['conversation_id']}"
        right = asked.headers.get("cookie") == (None if asked.json["message"] == "hi" else mine)
        return Response({"reply": "ok" if right else "no"}, headers={"Set-Cookie": mine})

    turns = [{"user": text, "expect": {"contains": "ok"}} for text in ("hi", "again")]
    project.write({**served(serve(respond).url, limits={"concurrency": 3}), "cases/a.yaml": {"turns": turns}})
    assert project.run("--repeat", "6").run["totals"]["pass_rate"] == 1


def test_templates_and_paths(project, serve):
    data = {"id": "s-1", "out": [{"text": "all"}, {"text": "ok"}], "steps": [{"call": {"name": "find"}}]}
    server = serve(lambda _: data)
    agent = {
        "type": "http",
        "url": server.url + "/{{shop}}",
        "request": {"q": "Q: {{message}}", "history": "{{messages}}", "thread": "{{session}}", "n": 2},
        "response": {"reply": "$.out[*].text", "tool_calls": "$.steps[*].call", "session": "$.id"},
    }
    cases = two_turns(variables={"shop": "a/b"}, expect={"tool_called": "find"})
    result = project.write({**config(agent=agent), "cases/a.yaml": cases}).run()
    assert (result.code, replies(result.trials[0])[0]["text"]) == (0, "all\nok"), result
    first, second = server.requests
    assert (first.path, first.json) == (
        "/a%2Fb",
        {"q": "Q: hi", "history": [{"role": "user", "content": "hi"}], "thread": None, "n": 2},
    )
    assert (second.json["q"], second.json["thread"]) == ('Q: say "{{message}}"\n', "s-1")
    refused = project.write({"cases/a.yaml": case("a", expect={"intent": "x"})}).run()
    assert (refused.code, len(server.requests)) == (2, 2)


def test_server_sent_events(project, serve):
    streams = {
        "json": lambda: sse([{"reply": "o"}, {"tool_calls": ["find"]}, {"reply": "k 30"}, "[DONE]"]),
        "tokens": lambda: sse(["ok", ("ping", "x"), " ", "30"]),
        "split": lambda: Response(
            iter([b": hello\r\n\r", b'\ndata: {"delta":\r\ndata: "ok', b' 30"}\r\n\r\n']),
            headers={"content-type": "text/event-stream"},
        ),
    }
    server = serve(lambda asked: streams[asked.json["message"]]())
    result = project.write({**served(server.url), "cases/a.yaml": suite(*streams)}).run()
    assert [replies(trial)[0]["text"] for trial in result.trials] == ["ok 30"] * 3
    assert all(replies(trial)[0]["first_token_ms"] for trial in result.trials)


def drip():
    for _ in range(100):
        yield b" "
        time.sleep(0.1)


def test_whatever_goes_wrong_on_the_wire_is_an_error(project, serve):
    faults = {
        "hangs": (lambda: time.sleep(10), "timeout"),
        "drips": (lambda: Response(drip()), "timeout"),
        "hangs up": (lambda: HANG_UP, "unavailable"),
        "half json": (lambda: '{"reply": "o', "bad_reply"),
        "html": (lambda: "<h1>ok</h1>", "bad_reply"),
        "no reply": (lambda: {"answer": "ok"}, "bad_reply"),
        "wrong type": (lambda: {"reply": "ok", "tool_calls": "none"}, "bad_reply"),
        "deep": (lambda: '{"reply": "ok", "events": ' + "[" * 5000 + "]" * 5000 + "}", "bad_reply"),
        "huge": (lambda: {"reply": "ok" * 1_000_001}, "bad_reply"),
        "moved": (lambda: Response("", 302, {"Location": "/new"}), "rejected"),
        "crashes": (lambda: Response("", 500), "crashed"),
    }
    server = serve(lambda asked: faults[asked.json["message"]][0]())
    result = project.write({**served(server.url, limits={"timeout": 2}), "cases/a.yaml": suite(*faults)}).run()
    assert result.code == 3
    kinds = {(trial["case_id"].partition("::")[2], trial["error"]["kind"]) for trial in result.trials}
    assert kinds >= {(name, kind) for name, (_, kind) in faults.items()}
    conversations = [asked.json["conversation_id"] for asked in server.requests]
    assert len(set(conversations)) == len(conversations), "nothing is sent twice into one conversation"


CALL = {"name": "find", "arguments": '{"id": 1}'}
OUTPUT = [
    {"type": "function_call", **CALL},
    {"type": "message", "phase": "commentary", "content": [{"type": "output_text", "text": "hm"}]},
    {"type": "message", "content": [{"type": "output_text", "text": "ok"}]},
]


def chunk(**delta):
    return {"choices": [{"delta": delta}]}


@pytest.mark.parametrize(
    ("api", "path", "answer"),
    [
        (
            "chat",
            "/v1/chat/completions",
            lambda: {"choices": [{"message": {"content": "ok", "tool_calls": [{"function": CALL}]}}]},
        ),
        (
            "chat",
            "/v1/chat/completions",
            lambda: sse(
                [
                    chunk(content="o", tool_calls=[{"index": 0, "function": {"name": "find", "arguments": '{"id"'}}]),
                    chunk(content="k", tool_calls=[{"index": 0, "function": {"arguments": ": 1}"}}]),
                    "[DONE]",
                ]
            ),
        ),
        ("responses", "/v1/responses", lambda: {"output": OUTPUT}),
        ("responses", "/v1/responses", lambda: sse([{"type": "response.completed", "response": {"output": OUTPUT}}])),
    ],
)
def test_an_agent_behind_the_openai_api(project, serve, api, path, answer):
    server = serve(lambda _: answer())
    agent = {"type": "openai", "base_url": server.url + "/v1/", "model": "m", "api_key": "${KEY}", "api": api}
    cases = two_turns(expect={"equals": "ok", "tool_called": {"name": "find", "arguments": {"id": 1}}})
    result = project.write({**config(agent=agent), "cases/a.yaml": cases}).run(env={"KEY": "sk-test"})
    assert result.code == 0, result
    last = server.requests[-1]
    assert (last.path, last.headers["authorization"], last.json["model"]) == (path, "Bearer sk-test", "m")
    assert len(last.json["messages" if api == "chat" else "input"]) == 3


@pytest.mark.parametrize(
    ("api", "events", "message"),
    [
        ("chat", [chunk(content="ok")], "the stream ended before the reply was complete"),
        ("chat", [chunk(content="ok"), {"error": "busy"}], 'the agent reported an error: {"error": "busy"}'),
        ("responses", [{"type": "response.failed"}], "the stream ended before the reply was complete"),
        ("responses", [{"type": "error"}], 'the agent reported an error: {"type": "error"}'),
    ],
)
def test_an_openai_stream_that_does_not_complete_is_an_error(project, serve, api, events, message):
    agent = {"type": "openai", "base_url": serve(lambda _: sse(events)).url, "model": "m", "api": api, "stream": True}
    error = project.write({**config(agent=agent), "cases/a.yaml": case("a")}).run().trials[0]["error"]
    assert (error["kind"], error["message"]) == ("unavailable", message)


SERVER = """
import json, sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["content-length"])))["message"]
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"reply": json.load(open("agent/answers.txt"))[message]}).encode())

ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""


def test_starts_a_server_for_each_side(project):
    agent = {"type": "http", "url": "http://127.0.0.1:{{port}}/", "start": f"{sys.executable} server.py {{{{port}}}}"}
    project.commit({**config(agent=agent), "server.py": SERVER, **answers(a="ok"), "cases/a.yaml": case("a")})
    project.pull_request(answers(a="no"))
    assert project.run("--base", "main").cases["a"]["change"] == "regressed"
    broken = project.write({"server.py": "raise SystemExit('no database')"}).run()
    assert broken.code == 3
    assert "no database" in broken.stdout


def test_waits_until_the_preview_is_of_this_commit(project, serve):
    versions = ["yesterday"]
    server = serve(
        lambda asked: {"reply": "ok"} if asked.body else versions.pop(0) if len(versions) > 1 else versions[0]
    )
    ready = {"url": server.url + "/version", "contains": "${GATE_HEAD_SHA}", "timeout": "${WAIT}"}
    head = project.commit(
        {**config(agent={"type": "http", "url": server.url, "ready": ready}), "cases/a.yaml": case("a")}
    )
    stale = project.run(env={"WAIT": "1"})
    assert (stale.code, {asked.method for asked in server.requests}) == (3, {"GET"})
    versions.append(head)
    assert project.run(env={"WAIT": "60"}).code == 0


def test_faults_that_fresh_starts_hide_are_counted_for_both_sides(project, serve):
    seen = set()

    def respond(asked):
        is_first = asked.json["message"] not in seen
        seen.add(asked.json["message"])
        return Response("", 502) if is_first and asked.json["message"] in "ab" else {"reply": "ok"}

    result = project.write({**served(serve(respond).url), "cases/a.yaml": suite(*"abcdef")}).run()
    (warning,) = result.run["warnings"]
    assert (result.code, "broke in 2 attempts of 8" in warning, "(the baseline: 0" in warning) == (0, True, True)
