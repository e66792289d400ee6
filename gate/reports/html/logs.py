"""The agents' logs for templates/logs.html. They are read from the run's folder, where they are already masked."""

import os
from pathlib import Path

from gate.agents.log import MAX_LOG_BYTES
from gate.core.run import LOG_FILES
from gate.core.trial import Side


def read_logs(folder: Path) -> list[tuple[Side, str, str]]:
    """The side, file name and text of each log that holds anything, the draft's first."""
    return [(side, name, text) for side, name in LOG_FILES.items() if (text := _end_of(folder / name))]


def _end_of(path: Path) -> str:
    """A folder may be a downloaded artifact, so a link in it must not bring another file onto the page."""
    if path.is_symlink() or not path.is_file():
        return ""
    try:
        with path.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - MAX_LOG_BYTES))
            return file.read(MAX_LOG_BYTES).decode(errors="replace").strip()
    except OSError as error:
        return f"This log cannot be read: {error.strerror}"
