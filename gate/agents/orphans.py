"""Ends the processes that we started if we are killed and cannot do so ourselves."""

import contextlib
import subprocess
from functools import cache

# Each line that it reads lists the process groups now alive. Its input closes when we die, however we do.
_WATCHER = 'while read -r line; do groups=$line; done; for group in $groups; do kill -s KILL -- "-$group"; done'
_groups: set[int] = set()


def watch(group: int) -> None:
    _groups.add(group)
    _tell()


def forget(group: int) -> None:
    _groups.discard(group)
    _tell()


def _tell() -> None:
    with contextlib.suppress(OSError):
        stdin = _watcher().stdin
        assert stdin is not None
        stdin.write(" ".join(map(str, _groups)).encode() + b"\n")


@cache
def _watcher() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        ["/bin/sh", "-c", _WATCHER],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        bufsize=0,
        cwd="/",
        env={},
        start_new_session=True,
    )
