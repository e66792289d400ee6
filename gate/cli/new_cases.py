"""The flag and the messages that the commands which write new cases share."""

import os
import shlex
from pathlib import Path
from typing import Annotated

from typer import Option

from gate.authoring import places
from gate.authoring.capture.conversations import Replies
from gate.config.loader import Config
from gate.reports.shell import Shell

RepliesOption = Annotated[
    Replies | None,
    Option(
        help="Check every reply by its key words, exactly, or by meaning. Default: semantic with a judge, else words."
    ),
]


def ensure_suite(shell: Shell, config: Config | None, suite: str | None, folder: Path) -> None:
    if suite and not folder.exists():
        shell.out.line(("Wrote ", "green"), os.path.relpath(places.start_suite(config, suite, shell.redactor)))


def warn_if_unlisted(shell: Shell, config: Config | None, file: Path) -> None:
    if config and not places.is_listed(config, file):
        shell.warn(f"`cases` in {config.file} does not cover {os.path.relpath(file)}, so it runs only when named")


def say_how_to_run(shell: Shell, case: Path | str, config: Path | None, target: str | None = None) -> None:
    words = ["gate", "run", case if isinstance(case, str) else os.path.relpath(case)]
    words += [*(["--config", str(config)] if config else []), *(["--target", target] if target else [])]
    shell.out.line("Try it: ", (shlex.join(words), "bold"))
