"""The one run of a pytest session. Under pytest-xdist the first worker plays it, and the others wait and read it."""

import contextlib
import fcntl
import json
import signal
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from gate import api
from gate.core.errors import InputError
from gate.core.request import RunRequest
from gate.core.run import Run
from gate.reports import junit
from gate.store.journal import Journal
from gate.store.runs import load_run


@dataclass(frozen=True)
class PlayedRun:
    """It has either a run, or the bad input that kept one from starting."""

    run: Run | None
    folder: Path
    refusal: str = ""

    def explain(self, test: junit.Test) -> str:
        assert self.run
        with Journal(self.folder) as journal:
            return junit.explain(self.run, test, journal.read)


def play_once(request: RunRequest, scratch: Path) -> PlayedRun:
    with (scratch / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (scratch / "result").exists():
            try:
                with _sigterm_as_ctrl_c():
                    result = {"folder": str(api.run_silently(request).folder)}
            except InputError as error:
                result = {"refusal": str(error)}
            (scratch / "result").write_text(json.dumps(result))
    played = read_played(scratch)
    assert played
    return played


@contextlib.contextmanager
def _sigterm_as_ctrl_c() -> Iterator[None]:
    """So that a cancelled job still runs its hooks, stops its agents and writes its reports."""
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler))
        yield


def read_played(scratch: Path) -> PlayedRun | None:
    if not (scratch / "result").exists():
        return None
    result = json.loads((scratch / "result").read_text())
    if "refusal" in result:
        return PlayedRun(None, scratch, result["refusal"])
    return PlayedRun(load_run(Path(result["folder"])), Path(result["folder"]))
