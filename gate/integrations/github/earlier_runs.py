"""Fetches the results that earlier runs of this workflow uploaded for the same commit.

They come from artifacts, because GitHub ties each artifact to the run that uploaded it. Whoever could forge one was
already running the required check of this commit. A cache entry could come from any earlier commit of the pull request,
and a comment can be edited.
"""

import io
import shutil
import time
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from gate.core.errors import CannotTell
from gate.core.json_data import dig
from gate.core.run import RUN_FILES
from gate.integrations.github.api import GitHubApi
from gate.integrations.github.event import GitHubEvent

_ARTIFACT_PREFIX = "gate"
_MOST_RUNS = 30
_MOST_UNPACKED_BYTES = 2_000_000_000
# How long to wait for an earlier run, by its status. One that is queued may be waiting for this very runner.
_SECONDS_TO_WAIT = {"in_progress": 600, "queued": 60}
_MOST_SECONDS_BETWEEN_LOOKS = 15


def earlier_results(
    connect: Callable[[], GitHubApi], event: GitHubEvent, scratch: Path, say: Callable[[str], None]
) -> Iterator[tuple[str, list[Path]]]:
    """Each workflow run's name for reports, and its run folders under `scratch`. The newest results come first.

    Raises CannotTell where one cannot be had, since an older one may say otherwise.
    """
    runs = sorted(_wait_for_other_runs(connect, event, say), key=lambda run: -run["id"])[:_MOST_RUNS]
    with connect() as api:
        uploads = {run["id"]: _artifacts(api, run["id"]) for run in runs}
        if lost := [run["id"] for run in runs if run.get("conclusion") == "failure" and not uploads[run["id"]]]:
            raise CannotTell(f"workflow run {lost[0]} failed, and its results are gone")
        for run_id in sorted(filter(uploads.get, uploads), key=lambda it: max(uploads[it]), reverse=True):
            archives = ((it, api.download(f"/actions/artifacts/{it}/zip")) for _, it in uploads[run_id])
            folders = [folder for it, archive in archives for folder in _unpack(archive, scratch / str(it))]
            yield f"workflow run {run_id}", folders


def _artifacts(api: GitHubApi, run_id: int) -> list[tuple[str, int]]:
    """The time and the id of the run's newest artifact of each of our names. A job that ran again has several."""
    listed = api.pages(f"/actions/runs/{run_id}/artifacts", key="artifacts")
    found = [
        (str(dig(it, "created_at")), it["id"], str(dig(it, "name"))) for it in listed if isinstance(dig(it, "id"), int)
    ]
    return list(
        {name: (at, number) for at, number, name in sorted(found) if name.startswith(_ARTIFACT_PREFIX)}.values()
    )


def _wait_for_other_runs(connect: Callable[[], GitHubApi], event: GitHubEvent, say: Callable[[str], None]) -> list[Any]:
    """This workflow's other runs on this commit. A label often comes while the first is still playing."""
    with connect() as api:
        own = api.request("GET", f"/actions/runs/{event.run_id}")
    started, pause = time.monotonic(), 1
    while True:
        with connect() as api:
            runs = list(filter(partial(_is_other_run, own), api.pull_request_runs(event.head_sha or "")))
        waited = time.monotonic() - started
        if not any(it["id"] < event.run_id and waited < _SECONDS_TO_WAIT.get(str(it.get("status")), 0) for it in runs):
            return runs
        if pause == 1:
            say("Waiting for an earlier run of this commit, whose result may serve")
        time.sleep(pause)
        pause = min(2 * pause, _MOST_SECONDS_BETWEEN_LOOKS)


def _is_other_run(own: Any, run: Any) -> bool:
    """Anyone can push the same commit to a fork, under the same branch name, so the repository must match too."""
    shared = (["workflow_id"], ["event"], ["head_sha"], ["head_branch"], ["head_repository", "id"])
    is_alike = all(dig(own, *keys) is not None and dig(run, *keys) == dig(own, *keys) for keys in shared)
    return is_alike and isinstance(dig(run, "id"), int) and run["id"] != dig(own, "id")


def _unpack(archive: bytes, into: Path) -> list[Path]:
    """The archive's run folders. Only the files of a run are taken, and no path in the archive is followed."""
    folders: dict[PurePosixPath, Path] = {}
    try:
        with zipfile.ZipFile(io.BytesIO(archive)) as opened:
            members = [member for member in opened.infolist() if PurePosixPath(member.filename).name in RUN_FILES]
            if sum(member.file_size for member in members) > _MOST_UNPACKED_BYTES:
                raise CannotTell(f"its artifact holds over {_MOST_UNPACKED_BYTES // 1_000_000:,} MB")
            for member in members:
                path = PurePosixPath(member.filename)
                folder = folders.setdefault(path.parent, into / str(len(folders)))
                folder.mkdir(parents=True, exist_ok=True)
                with opened.open(member) as source, (folder / path.name).open("wb") as file:
                    shutil.copyfileobj(source, file)
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:
        raise CannotTell(f"its artifact cannot be unpacked ({error})") from error
    return [folder for folder in folders.values() if (folder / "plan.json").exists()]
