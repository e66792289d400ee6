"""Signals, kills, outages and a full disk."""

import json
import os
import resource
import signal
import threading
import time

import pytest

from tests.support.bots import case, config, scripted, served, suite
from tests.support.project import Result
from tests.support.server import Response, unused_url

NAMES = [f"c{number}" for number in range(6)]
HANGS_ON_C3 = """
import os, pathlib, subprocess, time

def reply(request):
    marks = pathlib.Path(os.environ["MARKS"])
    with (marks / "calls").open("a") as calls:
        print(request["message"], file=calls)
    if request["message"] == "c3" and not (marks / "hung").exists():
        helper = subprocess.Popen(["sleep", "100"])
        (marks / "pids").write_text(f"{os.getpid()} {helper.pid}")
        (marks / "pids").rename(marks / "hung")
        time.sleep(100)
    return "ok"
"""


def wait_for(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_running(pid):
    try:
        with open(f"/proc/{pid}/stat") as status:
            return status.read().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@pytest.fixture
def hung(project, tmp_path):
    """A run that has finished three cases on both sides and hangs in the fourth."""
    (tmp_path / "tmp").mkdir()
    project.env = {"MARKS": str(tmp_path), "TMPDIR": str(tmp_path / "tmp")}
    project.commit({**config(limits={"concurrency": 1}), "agent/bot.py": HANGS_ON_C3, "cases/all.yaml": suite(*NAMES)})
    with project.start("run", "--base", "main", "--all", "--out", tmp_path / "out") as process:
        wait_for((tmp_path / "hung").exists)
        yield process
        process.kill()


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_leaves_reports_and_nothing_else(hung, tmp_path, number, code):
    hung.send_signal(number)
    assert hung.wait(60) == code
    result = Result(code, "", "", tmp_path / "out")
    assert (result.run["status"], result.run["verdict"]) == ("interrupted", "error")
    assert [case["outcome"] for case in result.run["cases"]] == ["passed"] * 3 + ["skipped"] * 3
    assert "<error" in result.text("junit.xml")
    wait_for(lambda: not any(map(is_running, (tmp_path / "hung").read_text().split())))
    assert list((tmp_path / "tmp").iterdir()) == []


def test_resume_plays_only_what_is_missing(hung, project, tmp_path):
    out = tmp_path / "out"
    arguments = ("--base", "main", "--all", "--resume")
    assert "another run is writing" in project.run(*arguments, out=out).stderr
    hung.kill()
    hung.wait()
    wait_for(lambda: not any(map(is_running, (tmp_path / "hung").read_text().split())))
    with (out / "trials.jsonl").open("a") as journal:
        journal.write('{"case_id": "cases/all.yaml::c3", "si')

    for name, what in (("agent/bot.py", "code"), ("gate.yaml", "config"), ("cases/all.yaml", "cases")):
        path = project.path / name
        text = path.read_text()
        path.write_text(text.replace("ok", "OK").replace("limits:", "mock_all: true\nlimits:"))
        refused = project.run(*arguments, out=out)
        assert refused.code == 2
        assert what in refused.stderr
        path.write_text(text)

    (tmp_path / "calls").unlink()
    result = project.run(*arguments, out=out)
    assert (result.code, len(result.trials)) == (0, 24), result
    assert (tmp_path / "calls").read_text().split() == ["c3"] * 4 + ["c4"] * 4 + ["c5"] * 4


def test_resume_plays_again_what_an_outage_spoiled(project, serve):
    server = serve(scripted(b=[Response("", 503)]))
    first = project.write({**served(server.url), "cases/all.yaml": suite("a", "b")}).run()
    server.respond = scripted()
    server.requests.clear()
    assert (first.code, project.run("--resume", out=first.folder).code) == (3, 0)
    assert [asked.json["message"] for asked in server.requests] == ["b"]


def test_an_agent_that_is_down_ends_the_run_with_one_message(project):
    result = project.write({**served(unused_url()), "cases/all.yaml": suite(*map(str, range(500)))}).run()
    assert (result.code, result.output.count("cannot connect")) == (3, 1), result
    assert {case["outcome"] for case in result.run["cases"]} == {"error"}
    assert len(result.trials) < 100


def test_a_baseline_that_is_down_does_not_fail_a_passing_draft(project, serve):
    project.write({**served(serve(scripted()).url, unused_url()), "cases/all.yaml": suite(*map(str, range(100)))})
    result = project.run()
    assert (result.code, result.run["totals"]["passed"]) == (0, 100)
    assert "the baseline is down" in result.stdout


def test_waits_as_long_as_a_429_asks(project, serve):
    server = serve(scripted(a=[Response("", 429, {"Retry-After": "2"}), "ok"]))
    refused, served_at_last = project.write({**served(server.url), "cases/a.yaml": case("a")}).run().trials
    assert served_at_last["outcome"] == "passed"
    assert served_at_last["started"] - refused["ended"] >= 1.99


@pytest.mark.parametrize(
    "answer", [Response("", 429, {"Retry-After": "86400"}), Response({"error": {"type": "insufficient_quota"}}, 429)]
)
def test_stops_at_a_429_that_waiting_will_not_cure(project, serve, answer):
    server = serve(lambda _: answer)
    result = project.write({**served(server.url, limits={"concurrency": 1}), "cases/a.yaml": suite(*NAMES)}).run()
    assert (result.code, len(server.requests)) == (3, 1)


def test_concurrency_falls_back_on_429_and_recovers(project, serve):
    lock = threading.Lock()
    state = {"now": 0, "served": 0, "refused": 0, "most later": 0}

    def respond(_):
        with lock:
            if state["served"] < 30 and state["now"] >= 2:
                state["refused"] += 1
                return Response("", 429)
            state["now"] += 1
            state["most later"] = max(state["most later"], state["now"])
        time.sleep(0.08)
        with lock:
            state["now"] -= 1
            state["served"] += 1
        return {"reply": "ok"}

    files = {**served(serve(respond).url, limits={"concurrency": 16}), "cases/a.yaml": suite(*map(str, range(120)))}
    assert project.write(files).run().code == 0
    assert 0 < state["refused"] < 45
    assert state["most later"] >= 5


def test_a_full_disk_is_a_clear_error(project, serve):
    project.write({**served(serve(lambda _: {"reply": "ok" * 10_000}).url), "cases/a.yaml": suite(*NAMES)})
    project.env["PYTHONDONTWRITEBYTECODE"] = "1"  # the limit would cut Python's own cache files short
    result = project.run(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)))
    assert (result.code, result.run["verdict"], len(result.trials)) == (3, "error", 2), result
    assert "cannot write" in result.output
    assert not [name for name in os.listdir(result.folder) if name.endswith(".tmp")]


def test_two_runs_at_once_keep_to_their_own_folders(project, serve):
    both_began = threading.Barrier(2, timeout=90)
    project.write({**served(serve(lambda _: both_began.wait() * 0 or {"reply": "ok"}).url), "cases/a.yaml": case("a")})
    with project.start("run") as one, project.start("run") as two:
        assert (one.wait(), two.wait()) == (0, 0)
    runs = [json.loads(path.read_text()) for path in project.path.glob(".gate/runs/*/run.json")]
    assert [run["totals"]["trials"] for run in runs] == [1, 1]


def test_resume_tells_the_agents_data_from_its_log(project, serve):
    server = serve(scripted(b=[Response("", 503)]))
    project.commit({**served(server.url, watch="*.log"), "cases/a.yaml": case("a"), "cases/b.yaml": case("b")})
    project.write({"cases/b.yaml": case("b", tags="y"), "system.txt": "Be kind."})
    first = project.run("--base", "main")
    server.respond = scripted()
    project.write({"agent.log": "written during the run", "system.txt": "Be rude."})
    assert "system.txt changed" in project.run("--base", "main", "--resume", out=first.folder).stderr
    resumed = project.write({"system.txt": "Be kind."}).run("--base", "main", "--resume", out=first.folder)
    assert (first.code, resumed.code, list(resumed.cases)) == (3, 0, ["b"])


def test_a_signal_during_the_baselines_setup_ends_it(project, tmp_path):
    files = config(
        baseline={"setup": f"sleep 100 & echo $! > {tmp_path}/pid; mv {tmp_path}/pid {tmp_path}/began; wait"}
    )
    project.commit({**files, "agent/bot.py": "def reply(request): return 'ok'", "cases/a.yaml": case("a")})
    with project.start("run", "--base", "main", "--all") as process:
        wait_for((tmp_path / "began").exists)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    wait_for(lambda: not is_running((tmp_path / "began").read_text().strip()))


def test_says_how_a_started_server_died(project):
    dies = "import socket, sys; socket.create_server(('127.0.0.1', {{port}})).accept(); sys.exit('out of memory')"
    agent = {"type": "http", "url": "http://127.0.0.1:{{port}}", "start": ["python", "-c", dies]}
    result = project.write({**config(agent=agent), "cases/a.yaml": case("a")}).run()
    assert result.code == 3
    assert "out of memory" in result.stdout
