"""Does a large run reach a slow Langfuse whole? Plays it against an instant agent, and counts what the server stored.

python -m benchmarks.langfuse_delivery [--cases N] [--repeat N] [--latency SECONDS] [--hobby]
"""

import argparse
import contextlib
import resource
import sys
import tempfile
import time
from pathlib import Path

from tests.support.langfuse import HOBBY, Langfuse
from tests.support.project import Project, Result
from tests.support.server import Server


def measure(folder, *, cases, repeat, latency, per_minute=None):
    """Each case is played `repeat` times on each of two sides."""
    with contextlib.ExitStack() as stack:

        def serve(respond):
            server = Server(respond)
            stack.callback(server.stop)
            return server

        hub = Langfuse(serve, latency=latency, per_minute=per_minute)
        agent = serve(lambda _: {"reply": "Order A-1 is on its way.", "tool_calls": ["find_order"]}).url
        config = {"agent": {"type": "http", "url": f"{agent}/draft"}, "baseline": {"agent": {"url": f"{agent}/main"}}}
        config["langfuse"] = {"plan": "hobby" if per_minute else "unlimited"}  # the defaults on Cloud and elsewhere
        turn = {"user": "Where is A-1?", "expect": {"contains": "on its way"}}
        suite = {"cases": [{"name": f"case {number}", "turns": [dict(turn)]} for number in range(cases)]}
        project = Project(Path(folder) / "project").write({"gate.yaml": config, "cases/all.yaml": suite})
        out = project.new_out()
        with project.start("run", "--repeat", repeat, "--out", out, env=hub.env) as process:
            stack.callback(process.kill)
            output = process.communicate()  # without the tests' time limit
        result = Result(process.returncode, *output, out)
        ended = time.time()
    assert result.code == 0, result
    trials, tracing = result.trials, result.run["tracing"]
    return {
        "trials": len(trials),
        "traces accepted": tracing["traces_accepted"],
        "traces stored": len({root.trace for root in hub.roots()} & {trial["trace_id"] for trial in trials}),
        "spans stored": len(hub.spans),
        "spans stored twice": len(hub.spans) - len({span.id for span in hub.spans}),
        "scores accepted": tracing["scores_accepted"],
        "scores not accepted": tracing["scores_failed"],
        "scores stored": len(hub.scores),
        "items stored": len(hub.items),
        "requests": len(hub.server.requests),
        "requests refused": hub.limited + len(hub.faults),
        "seconds of play": round(result.run["seconds"], 1),
        "seconds after the last trial": round(ended - max(trial["ended"] for trial in trials), 1),
        "warnings": result.run["warnings"],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--repeat", type=int, default=5)
    parser.add_argument("--latency", type=float, default=0.3, help="3600 makes a server that hangs")
    parser.add_argument("--hobby", action="store_true", help="enforce the rate limits of Cloud's smallest plan")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        limits = HOBBY if given.hobby else None
        figures = measure(folder, cases=given.cases, repeat=given.repeat, latency=given.latency, per_minute=limits)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    figures["CPU seconds of gate"] = round(used.ru_utime + used.ru_stime, 1)
    figures["peak MB of gate"] = used.ru_maxrss // (1024 * 1024 if sys.platform == "darwin" else 1024)
    for name, figure in figures.items():
        print(f"{name:30} {figure}")
    lost = figures["trials"] - figures["traces stored"] + figures["scores not accepted"]
    sys.exit(1 if lost or figures["spans stored twice"] else 0)


if __name__ == "__main__":
    main()
