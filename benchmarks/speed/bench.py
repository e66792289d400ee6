"""Sets up the two tools and the server, and measures one process at a time."""

import compileall
import contextlib
import http.client
import importlib.metadata
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
HERE = Path(__file__).resolve().parent
AT_ONCE = 64
RIVAL = "pydantic-evals"
_RIVAL_RELEASE = "2.82"
_REPORTS = ("trials.jsonl", "run.json", "junit.xml", "comment.md", "report.html")
_LONGEST_SECONDS = 900


@dataclass(frozen=True)
class Job:
    """One-call cases, each with one `contains` check."""

    tool: str  # http or openai for gate with that agent, or RIVAL
    cases: int
    delay_ms: int = 0
    reply_bytes: int = 0


@dataclass(frozen=True)
class Cost:
    cpu: float  # seconds, user and system, children included
    memory: float  # peak resident MB
    wall: float


class Bench:
    def __init__(self, folder: Path, port: int, repeat: int) -> None:
        self._folder = folder
        self._port = port
        self._repeat = repeat
        self.costs: dict[Job, Cost] = {}

    def measure(self, *jobs: Job) -> list[Cost]:
        """The median of the repeats. The jobs take turns, so that a slow minute falls on all alike."""
        seen: dict[Job, list[Cost]] = {job: [] for job in jobs if job not in self.costs}
        for _ in range(self._repeat):
            for job, costs in seen.items():
                costs.append(self.run(job))
        for job, costs in seen.items():
            self.costs[job] = cost = Cost(*map(statistics.median, zip(*map(astuple, costs), strict=True)))
            what = f"{job.tool}, {job.cases:,} cases, {job.delay_ms} ms, {job.reply_bytes:,} bytes"
            print(f"{what}: {cost.cpu:.2f} s of CPU, {cost.memory:.0f} MB, {cost.wall:.2f} s", file=sys.stderr)
        return [self.costs[job] for job in jobs]

    def run(self, job: Job) -> Cost:
        """Each run has a new folder, and counts only if every case reached the server and passed."""
        with tempfile.TemporaryDirectory(dir=self._folder) as scratch:
            folder = Path(scratch)
            before = self._served()
            cost = _spawn(self.lay_out(job, folder), folder)
            if (served := self._served() - before) != job.cases:
                raise SystemExit(f"{job} made {served:,} requests")
            if job.tool != RIVAL and not all((folder / "out" / name).exists() for name in _REPORTS):
                raise SystemExit(f"{job} did not write all its reports")
            return cost

    def load_p50(self, delay_ms: int, requests: int) -> float:
        figures = []
        for _ in range(self._repeat):
            with tempfile.TemporaryDirectory(dir=self._folder) as scratch:
                folder = Path(scratch)
                self.lay_out(Job("http", 1, delay_ms), folder)
                _spawn(_gate("load", "--users", str(AT_ONCE), "--requests", str(requests)), folder)
                figures.append(json.loads((folder / "out/load.json").read_bytes())["latency_ms"]["p50"])
        return float(statistics.median(figures))

    def lay_out(self, job: Job, folder: Path) -> list[str]:
        """Write the job's files, YAML for both tools, and give its command."""
        url = f"http://127.0.0.1:{self._port}/{job.delay_ms}/{job.reply_bytes}"
        if job.tool == RIVAL:
            body = "  inputs: Where is order {0}?\n  evaluators:\n  - Contains: parcel\n"
            command = [str(rival_python()), "-P", str(HERE / "rival.py"), "cases.yaml", f"{url}/v1", str(AT_ONCE)]
        else:
            body = "  turns:\n  - user: Where is order {0}?\n    expect:\n      contains: parcel\n"
            agent = f"url: {url}/chat" if job.tool == "http" else f"base_url: {url}/v1\n  model: gpt-4o-mini"
            config = f"cases: cases.yaml\nagent:\n  type: {job.tool}\n  {agent}\nlimits:\n  concurrency: {AT_ONCE}\n"
            (folder / "gate.yaml").write_text(config)
            command = _gate("run")
        with (folder / "cases.yaml").open("w") as file:
            file.write("cases:\n")
            file.writelines(f"- name: order {number}\n{body.format(number)}" for number in range(job.cases))
        return command

    def _served(self) -> int:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self._port, timeout=30)) as connection:
            connection.request("GET", "/served")
            return int(connection.getresponse().read())


@contextlib.contextmanager
def open_bench(repeat: int) -> Iterator[Bench]:
    compileall.compile_dir(ROOT / "gate", quiet=1)
    command = [sys.executable, "-P", str(HERE / "server.py")]
    with (
        tempfile.TemporaryDirectory(prefix="gate-bench-") as scratch,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server,
    ):
        assert server.stdout
        yield Bench(Path(scratch), int(server.stdout.readline()), repeat)


def rival_python() -> Path:
    """Installs it on first use, with the release of openai that gate has."""
    venv = ROOT / ".cache" / "speed-venv"
    python, stamp = venv / "bin" / "python", venv / "installed.txt"
    wanted = [f"{RIVAL}=={_RIVAL_RELEASE}.*", f"openai=={importlib.metadata.version('openai')}"]
    if not (python.exists() and stamp.exists() and stamp.read_text().split() == wanted):
        print(f"Installing {' and '.join(wanted)} into {venv}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--clear", str(venv)], check=True)
        subprocess.run([str(python), "-m", "pip", "install", "-q", "--disable-pip-version-check", *wanted], check=True)
        stamp.write_text("\n".join(wanted))
    return python


def _gate(*arguments: str) -> list[str]:
    return [sys.executable, "-m", "gate", *arguments, "--out", "out"]


def _spawn(command: Sequence[str], folder: Path) -> Cost:
    # With no key, proxy or CI variable, neither tool can send anything anywhere but to the server.
    env = {"PATH": os.environ.get("PATH", os.defpath), "HOME": str(folder), "LANG": "C.UTF-8", "DO_NOT_TRACK": "1"}
    log = folder / "output.log"
    with log.open("wb") as output:
        began = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        guard = threading.Timer(_LONGEST_SECONDS, process.kill)
        guard.start()
        try:
            _, status, usage = os.wait4(process.pid, 0)
        except BaseException:
            process.kill()
            raise
        finally:
            guard.cancel()
        wall = time.perf_counter() - began
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{' '.join(command)} exited with {process.returncode}:\n{log.read_text()[-3000:]}")
    return Cost(
        usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6, wall
    )
