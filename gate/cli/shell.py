"""The outside world, as every command sees it."""

import io
import os
import sys
import traceback
from dataclasses import dataclass
from functools import cache

from gate.core.secrets import Redactor
from gate.reports.console import Console


@dataclass(frozen=True, slots=True)
class Shell:
    env: dict[str, str]
    redactor: Redactor
    out: Console
    err: Console

    def warn(self, text: str) -> None:
        self.err.line(("Warning: ", "yellow"), text)

    def show_crash(self) -> None:
        """Shows the exception that is being handled."""
        self.err.line(("Could not tell: ", "bold yellow"), "gate itself crashed; please report this as a bug")
        self.err.block(traceback.format_exc().rstrip(), "")


@cache
def shell() -> Shell:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    env = dict(os.environ)
    redactor = Redactor(env)
    return Shell(env, redactor, Console(sys.stdout, env, redactor), Console(sys.stderr, env, redactor))
