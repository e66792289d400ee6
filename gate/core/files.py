"""Writing files so that a reader never sees half of one."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from gate.core.errors import CannotTell

HISTORY_FOLDER = re.compile(r"history-[0-9a-f]{16}")
"""The name of each folder that gate makes in `history.dir`. Its files are neither the user's source nor cases."""


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a failure to write `path` into a plain error."""
    try:
        yield
    except OSError as error:
        raise CannotTell(
            f"cannot write {path}: {error.strerror or error}; free some space or choose another place"
        ) from error


def write_atomically(path: Path, content: str | bytes | Iterable[str | bytes]) -> None:
    """Replace `path` in one step. `content` may come in pieces, so that a large file is never held in memory."""
    temporary = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    with writing(path):
        try:
            with temporary.open("wb") as file:
                for piece in [content] if isinstance(content, str | bytes) else content:
                    file.write(piece.encode(errors="replace") if isinstance(piece, str) else piece)
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)


def make_folder(folder: Path) -> None:
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)


def shown_path(file: Path) -> str:
    """The path for a message: relative if it is inside the working directory, and absolute otherwise."""
    return os.path.relpath(file) if file.is_relative_to(Path.cwd()) else str(file)
