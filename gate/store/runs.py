"""Run folders on disk: making, locking, finding and reading them."""

import contextlib
import fcntl
import json
import os
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from gate.core import codec
from gate.core.errors import InputError, refuse
from gate.core.files import write_atomically, writing
from gate.core.request import RunRequest
from gate.core.run import RUN_FILES, SCHEMA, Run, Status
from gate.core.text import count

T = TypeVar("T")

_ELSEWHERE = "elsewhere.txt"  # lists the folders of runs that were written outside .gate/runs
NO_RUNS = "make one with `gate run`"
_FROM_THE_END = {"latest": 1, "last": 1, "previous": 2}


def new_run_id() -> str:
    """A new id. Ids sort in the order in which they were made."""
    now = time.time()
    return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime(now))}-{int(now % 1 * 1000):03}{os.urandom(2).hex()}"


def runs_folder(project_folder: Path) -> Path:
    return project_folder / ".gate" / "runs"


def folder_for(request: RunRequest, run_id: str) -> Path:
    """Where a run is written: the folder that was asked for, or a new one beside gate.yaml."""
    return request.out or runs_folder(request.config.parent) / run_id


@contextlib.contextmanager
def claim_folder(folder: Path, project_folder: Path | None = None) -> Iterator[None]:
    """Make and lock the folder. With `project_folder`, also list it among that project's runs."""
    if blocking := next((path for path in (folder, *folder.parents) if os.path.isfile(path)), None):
        raise refuse("is a file, where the run needs a folder", "choose another --out", str(blocking))
    with writing(folder):
        make_ignored(folder)
        descriptor = os.open(folder, os.O_RDONLY)
    try:
        if not take_lock(descriptor, tries=10):
            raise refuse("another run is writing to this folder", "wait for it, or choose another --out", str(folder))
        if project_folder:
            _remember(folder, runs_folder(project_folder))
        yield
    finally:
        os.close(descriptor)


def clear_folder(folder: Path, names: Iterable[str] = RUN_FILES) -> None:
    """Remove what an earlier run left, so that no old report stands beside new trials."""
    with writing(folder):
        for name in names:
            (folder / name).unlink(missing_ok=True)


def save_run(folder: Path, run: Run) -> None:
    write_atomically(folder / "run.json", (codec.dump(run, indent=1 if len(run.cases) < 1000 else None), b"\n"))


def load_run(folder: Path) -> Run:
    """Read run.json. A run that says it is running, but whose process is gone, is given as interrupted."""
    run = load_stored(Run, folder / "run.json")
    if run.status is Status.RUNNING and not _is_held(folder):
        run.status = Status.INTERRUPTED
    return run


def load_stored(kind: type[T], path: Path) -> T:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise refuse(f"cannot be read ({error.strerror})", "name a folder that `gate run` wrote", str(path)) from error
    try:
        stored = codec.load(kind, data)
    except ValueError as error:
        with contextlib.suppress(ValueError, TypeError, KeyError, RecursionError):
            _check_schema(json.loads(data)["schema"], path)
        cause = "is damaged, or was not written by gate"
        raise refuse(cause, "run again to replace it", str(path)) from error
    _check_schema(getattr(stored, "schema", SCHEMA), path)
    return stored


def stored_folders(project_folder: Path) -> list[Path]:
    """The folders of this project's runs, oldest first."""
    store = runs_folder(project_folder)
    found = {path.parent for path in store.glob("*/run.json")}
    with contextlib.suppress(OSError):
        found.update(Path(os.path.abspath(store / line)) for line in (store / _ELSEWHERE).read_text().splitlines())
    dated = []
    for folder in found:
        with contextlib.suppress(OSError):
            first_file = folder / "plan.json" if (folder / "plan.json").exists() else folder / "run.json"
            dated.append((first_file.stat().st_mtime_ns, folder))
    return [folder for _, folder in sorted(dated)]


def previous_run(project_folder: Path, name: str, target: str | None) -> Run | None:
    """The latest finished run of this config against the same target."""
    for folder in reversed(stored_folders(project_folder)[-20:]):
        with contextlib.suppress(InputError):
            run = load_run(folder)
            if run.status is Status.COMPLETED and run.cases and (run.name, run.target) == (name, target):
                return run
    return None


def _check_schema(schema: int, path: Path) -> None:
    if schema > SCHEMA:
        raise refuse(f"has schema {schema}, and this gate reads up to {SCHEMA}", "upgrade gate", str(path))


def make_ignored(folder: Path) -> None:
    """Make the folder, with a .gitignore if it is new. An existing folder may hold the user's files."""
    store = next((parent for parent in folder.parents if parent.name == ".gate"), None)
    ours = store or (None if folder.exists() else folder)
    folder.mkdir(parents=True, exist_ok=True)
    if ours and not (ours / ".gitignore").exists():
        (ours / ".gitignore").write_text("*\n")


def _remember(folder: Path, store: Path) -> None:
    if folder.parent == store:
        return
    with contextlib.suppress(OSError):  # a read-only project can still be gated, without the list
        make_ignored(store)
        with (store / _ELSEWHERE).open("a") as file:
            file.write(os.path.relpath(folder, store) + "\n")


def _is_held(folder: Path) -> bool:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        return not take_lock(descriptor, tries=1, mode=fcntl.LOCK_SH)
    finally:
        os.close(descriptor)


def take_lock(descriptor: int, tries: int, mode: int = fcntl.LOCK_EX) -> bool:
    """Whether the lock was taken. Several tries get past a reader that holds it for a moment."""
    for attempt in range(tries):
        try:
            fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.01 * attempt)
        except OSError:
            return True  # this file system has no locks
        else:
            return True
    return False


def find_run(word: str, home: Path) -> Path:
    """The folder that a word names: a path, an id or a unique part of one, `latest` or `previous`."""
    path = Path(word)
    for folder in (path.parent if path.name in RUN_FILES else path, runs_folder(home) / word):
        if word and any(os.path.isfile(folder / name) for name in ("run.json", "plan.json")):
            return folder.resolve()
    folders = stored_folders(home)
    if word in _FROM_THE_END:
        if len(folders) < _FROM_THE_END[word]:
            raise refuse(f"there is no {word} run", NO_RUNS)
        return folders[-_FROM_THE_END[word]]
    found = [folder for folder in folders if word and word in _id_of(folder)]
    if len(found) == 1:
        return found[0]
    if found:
        raise refuse(f'"{word}" is part of the id of {count(len(found), "run")}', "give more of it")
    raise refuse(f'there is no run "{word}"', "name an id from `gate runs`, or a folder that `gate run` wrote")


@dataclass(slots=True)
class _RunId:
    id: str


def _id_of(folder: Path) -> str:
    try:
        return load_stored(_RunId, folder / "run.json").id
    except InputError:
        return ""
