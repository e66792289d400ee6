"""Seeded pull requests in awkward repositories, in which every party misbehaves: `make faults`."""

import argparse
import multiprocessing
import os
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gate.cli.main import main as gate
from tests.support.awkward import Repository, awkward_pull_request
from tests.support.faults import NAMES, Weather
from tests.support.packages import contents
from tests.support.project import clean_env

HANG = 300  # seconds for which a hanging server hangs, and after which a run counts as hung
# Each run is a process of its own, forked after the imports, which would otherwise be most of its cost.
PRELOAD = [
    "gate.cli.run",
    "gate.agents.http",
    "gate.net.http",
    "gate.llm.transport",
    "openai",
    "langfuse.api.client",
    "tests.support.awkward",
]

# Starting one process polls all the others, and of two threads that read an exit code at once, one gets 255.
_PROCESSES = threading.Lock()


def run_gate(folder: Path, env: dict[str, str], log: Path) -> None:
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    with log.open("w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    sys.argv = ["gate", "run"]
    gate()


def play(seed: int, broken: bool) -> tuple[str, int, float]:
    """How the run ended, the faults that it met, and its seconds."""
    with tempfile.TemporaryDirectory() as scratch, Weather(seed, HANG) as weather:
        repository, case = Repository.draw(seed), NAMES[seed % len(NAMES)] if broken else None
        workspace, env, users_folders = awkward_pull_request(Path(scratch), weather, repository, case)
        before = contents(*users_folders)
        log = Path(scratch, "log")
        process = multiprocessing.get_context("forkserver").Process(
            target=run_gate, args=(workspace.path, clean_env(env), log)
        )
        started = time.monotonic()
        with _PROCESSES:
            process.start()
        code = None
        while code is None and time.monotonic() - started < HANG:
            time.sleep(0.1)
            with _PROCESSES:
                code = process.exitcode
        ending = "hang" if code is None else f"exit {code}"
        process.kill()
        if "\nTraceback" in (said := "\n" + log.read_text()):  # an agent's own is indented
            ending = "traceback"
        if (after := contents(*users_folders)) != before:
            ending, said = "files changed", str(sorted(dict(before.items() ^ after.items())))
        if ending not in ("exit 3", "exit 1" if broken else "exit 0"):
            print(f"seed {seed}: {ending}, {repository}{said}", flush=True)
        return ending, weather.injected, time.monotonic() - started


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--broken", type=int, default=500, help="runs with one broken case")
    parser.add_argument("--sound", type=int, default=200, help="runs with none")
    parser.add_argument("--at-once", type=int, default=8, help="runs mostly wait; too many starve into timeouts")
    options = parser.parse_args()
    multiprocessing.set_forkserver_preload(PRELOAD)
    held = True
    with ThreadPoolExecutor(options.at_once) as pool:
        for broken, first, runs in ((True, 0, options.broken), (False, options.broken, options.sound)):
            results = list(pool.map(play, range(first, first + runs), [broken] * runs))
            endings = Counter(ending for ending, _, _ in results)
            verdicts = endings["exit 1"] + (0 if broken else endings["exit 0"])
            held = held and verdicts + endings["exit 3"] == runs and verdicts >= runs / 2
            held = held and (broken or endings["exit 1"] <= 0.01 * runs)
            print(
                f"{'One broken case' if broken else 'A sound agent'}: {dict(sorted(endings.items()))};"
                f" {sum(faults for _, faults, _ in results):,} faults;"
                f" longest run {max((seconds for *_, seconds in results), default=0):.0f} s",
                flush=True,
            )
    return 0 if held else 1


if __name__ == "__main__":
    raise SystemExit(main())
