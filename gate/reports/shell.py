"""What gate has of the outside world: the environment, two output streams, and a way to be interrupted."""

import json
import os
import traceback
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, TextIO

from gate.core.interrupt import Interrupt
from gate.core.secrets import Redactor
from gate.core.text import visible

if TYPE_CHECKING:
    import rich.console

Piece = str | tuple[str, str]
"""Text, or text with a rich style."""

MOST_LINES = 50  # of a list that --json gives in full
MARKS = {"met": ("✓", "green"), "failed": ("✗", "red"), "missing": ("?", "yellow"), "noted": ("·", "dim")}


class Console:
    """Prints to `stream`, or nowhere if that is None.

    Secrets are masked, and no text can act as an escape sequence or a workflow command.
    """

    def __init__(self, stream: TextIO | None, env: Mapping[str, str], redactor: Redactor) -> None:
        self._stream = stream
        self._redactor = redactor
        self.interactive = stream is not None and stream.isatty() and not env.get("CI") and env.get("TERM") != "dumb"
        self._styled = (self.interactive or bool(env.get("FORCE_COLOR"))) and not env.get("NO_COLOR")

    @cached_property
    def rich(self) -> "rich.console.Console":
        from rich.console import Console

        return Console(file=self._stream, force_terminal=True, no_color=not self._styled, highlight=False)

    def line(self, *pieces: Piece) -> None:
        """Prints one line. A line break inside a piece starts an indented one."""
        styled = [(piece, "") if isinstance(piece, str) else piece for piece in pieces]
        safe = [(visible(self._redactor.text(text)).replace("\n", "\n    │ "), style) for text, style in styled]
        text = "".join(part for part, _ in safe)
        # The runner obeys "::" at the start of a line, and "##[" anywhere in it.
        bar = "│ " if text.lstrip().startswith("::") else ""
        if bar or "##[" in text or "##vso[" in text:
            text = bar + text.replace("##[", "## [").replace("##vso[", "## vso[")
            safe = [(text, "")]
        if self._stream and (self._styled or self.interactive):
            from rich.text import Text

            self.rich.print(Text.assemble(*safe), soft_wrap=True)
        else:
            self.raw(text + "\n")

    def block(self, text: str, indent: str, style: str = "", most: int | None = None) -> None:
        """Prints someone else's text behind a bar, at most `most` lines of it."""
        lines = visible(self._redactor.text(text)).split("\n")
        for line in lines[:most]:
            self.line(indent, ("│ ", "dim"), (line, style))
        if most and len(lines) > most:
            self.line(indent, (f"│ … {len(lines) - most:,} more lines in trials.jsonl", "dim"))

    def end_list(self, length: int) -> None:
        """Says how many lines of a list were beyond MOST_LINES."""
        if length > MOST_LINES:
            self.line((f"  … and {length - MOST_LINES:,} more, with --json", "dim"))

    def raw(self, text: str) -> None:
        """Writes text that is already safe: JSON, a diff, or a workflow command of our own."""
        if self._stream is None:
            return
        try:
            self._stream.write(text)
            self._stream.flush()
        except OSError:  # the pipe was closed, which must change neither the reports nor the exit code
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())

    def json(self, value: object) -> None:
        self.raw(json.dumps(self._redactor.value(value), indent=1) + "\n")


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
