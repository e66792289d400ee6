"""The output of the processes that gate starts is kept, masked and capped, and its end is shown beside a crash."""

import sys

from hypothesis import given
from hypothesis import strategies as st

from gate.agents.log import MAX_LOG_BYTES, ProcessLog
from gate.core.secrets import Redactor
from tests.support.bots import case, config, in_repo, suite

KEY = "sk-QWERTYUIOP0123456789"
CRASHING = """
import os
def deep_inside():
    raise KeyError("order")
def reply(request):
    print("<b>using", os.environ["BOT_KEY"])
    deep_inside()
"""
SERVER = """
import os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        raise KeyError("no such order")

ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""


def reports(result):
    return [result.stdout, *map(result.text, ("comment.md", "junit.xml", "report.html"))]


def test_a_traceback_is_kept_and_shown_beside_the_crash(project):
    project.commit(in_repo(suite("a"), {"a": "ok"}, baseline={"setup": "echo installing"}))
    project.pull_request({"agent/bot.py": CRASHING})
    result = project.run("--base", "main", env={"BOT_KEY": KEY})
    assert result.code == 1, result
    for text in [*reports(result), result.text("agent-draft.log")]:
        assert ("in deep_inside" in text, "using ***" in text, KEY in text) == (True, True, False)
    assert "<b>using" not in result.text("report.html")
    assert "installing" in result.text("agent-baseline.log")
    assert "deep_inside" not in result.text("agent-baseline.log")


def test_the_log_of_a_started_server_is_shown_once_for_many_cases(project):
    agent = {"type": "http", "url": "http://127.0.0.1:{{port}}/", "start": f"{sys.executable} server.py"}
    project.write(
        {**config(agent=agent, limits={"concurrency": 4}), "server.py": SERVER, "cases/a.yaml": suite(*"abcd")}
    )
    result = project.run()
    assert all("no such order" in text for text in [*reports(result), result.text("agent-draft.log")]), result
    assert result.stdout.count("The end of its log") == 1
    assert "response.reply" not in result.stdout


def test_a_noisy_agent_leaves_a_capped_log(project):
    noisy = "def reply(request):\n    print('noise\\n' * 150_000, 'the end')\n    return 'ok'"
    result = project.write({**config(), "agent/bot.py": noisy, "cases/a.yaml": suite(*"abc")}).run()
    log = (result.folder / "agent-draft.log").read_bytes()
    assert MAX_LOG_BYTES * 0.9 < len(log) <= MAX_LOG_BYTES
    assert (log.startswith("… earlier output".encode()), log.endswith(b"the end\n")) == (True, True)


@given(st.integers(1, 60), st.integers(0, 60), st.sampled_from([KEY, f"{KEY}\n{KEY[::-1]}"]))
def test_no_part_of_a_secret_survives_a_split_or_the_cap(split, cut, secret):
    log, written = ProcessLog(Redactor({"BOT_KEY": secret})), secret.encode()
    log.write(written[:split])
    assert "QWERTY" not in log.text()
    log.write(written[split:] + b"." * (MAX_LOG_BYTES - cut - 1) + b"\n")
    assert not any(piece in log.text() for piece in ("QWERTY", "6789", "9876", "EWQ"))


def test_a_rerun_replaces_the_log_and_a_merge_joins_those_of_the_shards(project):
    agent = "def reply(request):\n    print('heard', request['message'])\n    return 'ok'"
    names = [f"case {number}" for number in range(6)]
    project.commit({**config(), "agent/bot.py": agent, "cases/a.yaml": suite(*names)})
    shards = [project.run("--shard", f"{number}/2").folder for number in (1, 2)]
    merged = project.run(*shards, command="merge")
    assert [merged.text("agent-draft.log").count(f"heard {name}") for name in names] == [1] * 6
    assert project.run("--resume", "--shard", "1/2", out=shards[0]).text("agent-draft.log").count("heard") > 0
    project.write({"cases/a.yaml": case("other")})
    assert project.run(out=merged.folder).text("agent-draft.log").count("heard") == 1


def test_a_log_in_the_project_is_no_changed_file(project):
    project.commit(in_repo(suite("a"), {"a": "ok"}) | {"out/README.md": "Reports"})
    assert (project.run(out=project.path / "out").folder / "agent-draft.log").exists()
    assert project.run("--base", "main", out=project.path / "out").run["cases"] == []
