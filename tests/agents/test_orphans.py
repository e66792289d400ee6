import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import gate
from tests.support.bots import case, config, in_repo, suite
from tests.support.project import clean_env

pytestmark = pytest.mark.skipif(not Path("/proc/self/fd").is_dir(), reason="needs /proc")


def processes():
    """The state and the parent of each process, by its id."""
    found = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            state, parent = stat.read_text().rpartition(")")[2].split()[:2]
        except (OSError, ValueError):
            continue  # it has just ended
        found[int(stat.parent.name)] = (state, int(parent))
    return found


def children_and_pipes():
    children = {pid for pid, (_, parent) in processes().items() if parent == os.getpid()}
    return children, {fd.name for fd in Path("/proc/self/fd").iterdir() if fd.is_fifo()}


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def test_runs_in_several_threads_leave_no_process_or_pipe(project):
    project.write(in_repo(suite("a", "b"), {"a": "ok", "b": "ok"}))
    before = children_and_pipes()
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(lambda _: gate.run(project.path, env=clean_env()).exit_code, range(3))) == [0] * 3
    assert children_and_pipes() == before


def test_an_agent_ends_when_gate_is_killed(project):
    agent = {"type": "command", "command": "read line; echo $$ > new; mv new pid; exec sleep 60"}
    project.write({**config(agent=agent), "cases/a.yaml": case("a")})
    with project.start("run") as process:
        started = wait_until((project.path / "pid").exists)
        process.kill()
    assert started
    pid = int((project.path / "pid").read_text())
    assert wait_until(lambda: processes().get(pid, ("Z",))[0] == "Z")
