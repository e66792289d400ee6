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
_MOST_ARTIFACTS = 30
_MOST_UNPACKED_BYTES = 2_000_000_000
# How long to wait for an earlier run, by its status. One that is queued may be waiting for this very runner.
_SECONDS_TO_WAIT = {"in_progress": 600, "queued": 60}
_MOST_SECONDS_BETWEEN_LOOKS = 15


def earlier_results(
    connect: Callable[[], GitHubApi], event: GitHubEvent, scratch: Path, say: Callable[[str], None]
) -> Iterator[tuple[Path, str]]:
    """Run folders under `scratch`, newest first, each with a name for reports.

    Raises CannotTell where one cannot be had, since an older one may say otherwise.
    """
    runs = _wait_for_other_runs(connect, event, say)
    with connect() as api:
        artifacts = [
            (str(dig(artifact, "created_at")), artifact["id"], run_id)
            for run_id in sorted(runs, reverse=True)[:_MOST_ARTIFACTS]
            for artifact in api.pages(f"/actions/runs/{run_id}/artifacts", key="artifacts")
            if str(dig(artifact, "name")).startswith(_ARTIFACT_PREFIX) and isinstance(dig(artifact, "id"), int)
        ]
        for _, artifact_id, run_id in sorted(artifacts, reverse=True)[:_MOST_ARTIFACTS]:
            archive = api.download(f"/actions/artifacts/{artifact_id}/zip")
            for folder in _unpack(archive, scratch / str(artifact_id)):
                yield folder, f"workflow run {run_id}"


def _wait_for_other_runs(connect: Callable[[], GitHubApi], event: GitHubEvent, say: Callable[[str], None]) -> list[int]:
    """The ids of this workflow's other runs on this commit. A label often comes while the first is still playing."""
    with connect() as api:
        own = api.request("GET", f"/actions/runs/{event.run_id}")
    started, pause = time.monotonic(), 1
    while True:
        with connect() as api:
            runs = list(filter(partial(_is_other_run, own), api.pull_request_runs(event.head_sha or "")))
        waited = time.monotonic() - started
        if not any(it["id"] < event.run_id and waited < _SECONDS_TO_WAIT.get(str(it.get("status")), 0) for it in runs):
            return [run["id"] for run in runs]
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
