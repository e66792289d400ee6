"""What gate has of the outside world: the environment, two output streams, and a way to be interrupted."""

import traceback
from collections.abc import Mapping
from typing import TextIO

from gate.core.interrupt import Interrupt
from gate.core.secrets import Redactor
from gate.reports.console import Console


class Shell:
    """Without streams, as in the Python API, nothing is printed."""

    def __init__(
        self,
        env: Mapping[str, str],
        stdout: TextIO | None = None,
        stderr: TextIO | None = None,
        interrupt: Interrupt | None = None,
    ) -> None:
        self.env = dict(env)
        self.redactor = Redactor(self.env)
        self.out = Console(stdout, self.env, self.redactor)
        self.err = Console(stderr, self.env, self.redactor)
        self.interrupt = interrupt or Interrupt()

    def warn(self, text: str) -> None:
        self.err.line(("Warning: ", "yellow"), text)

    def could_not_tell(self, cause: str) -> None:
        self.err.line(("Could not tell: ", "bold yellow"), cause)

    def show_crash(self) -> None:
        """Print the exception that is being handled."""
        self.could_not_tell("gate itself crashed; please report this as a bug")
        self.err.block(traceback.format_exc().rstrip(), "")
