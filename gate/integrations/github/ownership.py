"""The action's container runs as root, and files that root leaves would break the runner's next checkout."""

import contextlib
import os
import time
from collections.abc import Iterator, Mapping
from pathlib import Path


@contextlib.contextmanager
def ownership_restored(workspace: Path, env: Mapping[str, str]) -> Iterator[None]:
    """Afterwards, give the files that were written as root to the workspace's owner."""
    started = time.time() - 1  # a file's clock is coarser than ours
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            owner = workspace.stat()
            if os.geteuid() == 0 and owner.st_uid != 0:
                for folder in {str(workspace), env.get("HOME", ""), env.get("RUNNER_TEMP", "")}:
                    if os.path.isdir(folder) and os.stat(folder).st_uid == owner.st_uid:
                        _restore_owner(folder, owner, started)


def _restore_owner(folder: str, owner: os.stat_result, since: float) -> None:
    for parent, folders, files in os.walk(folder):
        for name in (*folders, *files):
            with contextlib.suppress(OSError):
                found = os.lstat(path := os.path.join(parent, name))
                if found.st_uid == 0 and found.st_ctime >= since:
                    os.lchown(path, owner.st_uid, owner.st_gid)
