"""Kills the processes that gate started, if gate itself is killed before it can stop them.

A small shell process does the killing. It runs only while gate has children, and all threads share it.
"""

import contextlib
import subprocess
import threading

# Each line of input lists the process groups that are alive. The input closes when gate dies, in whatever way.
_SCRIPT = 'while read -r line; do groups=$line; done; for group in $groups; do kill -s KILL -- "-$group"; done'


class _Watchdog:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._groups: set[int] = set()
        self._shell: subprocess.Popen[bytes] | None = None

    def watch(self, group: int) -> None:
        with self._lock:
            self._groups.add(group)
            self._send_groups()

    def forget(self, group: int) -> None:
        with self._lock:
            self._groups.discard(group)
            if self._groups:
                self._send_groups()
            elif self._shell:
                with self._shell as shell:  # leaving the block closes its input and waits for it
                    shell.kill()
                self._shell = None

    def _send_groups(self) -> None:
        with contextlib.suppress(OSError):  # a run can do without the watchdog
            self._shell = self._shell or subprocess.Popen(
                ["/bin/sh", "-c", _SCRIPT],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                bufsize=0,
                cwd="/",
                env={},
                start_new_session=True,
            )
            assert self._shell.stdin is not None
            self._shell.stdin.write(" ".join(map(str, self._groups)).encode() + b"\n")


watchdog = _Watchdog()
