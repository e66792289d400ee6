"""The real `gate` command at a pseudo-terminal."""

import os
import pty
import select
import subprocess

from tests.support.project import GATE, clean_env


class Terminal:
    def __init__(self, project, *arguments):
        self._ours, theirs = pty.openpty()
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        env = clean_env({"TERM": "xterm", "NO_COLOR": "1"})
        self.process = subprocess.Popen([*GATE, *arguments], cwd=project.path, env=env, **streams)
        os.close(theirs)
        self._unread = b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._ours)

    def wait_for(self, text):
        while text.encode() not in self._unread:
            assert self._read(), f"it ended before showing {text!r}: {self._unread!r}"
        self._unread = self._unread.partition(text.encode())[2]

    def answer(self, question, line):
        self.wait_for(question)
        self.type(line)

    def type(self, line):
        os.write(self._ours, line.encode() + b"\n")

    def finish(self):
        while self._read():
            pass
        return self.process.wait()

    def _read(self):
        assert select.select([self._ours], [], [], 120)[0], f"it shows nothing after {self._unread!r}"
        try:
            data = os.read(self._ours, 4096)
        except OSError:  # how Linux says that the other end has closed
            data = b""
        self._unread += data
        return data
