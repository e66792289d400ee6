"""What Python and Node share: the dependency files of each side, and the steps that build an environment."""

import shlex
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from gate.changes.selection import from_root
from gate.config.text_file import decode


@dataclass(frozen=True, slots=True)
class Tree:
    """The files that git holds on one side. Only `changed` ones are read from the working tree."""

    copy: Path
    root: Path | None = None
    changed: Collection[str] = ()

    def read(self, folder: str, name: str) -> str | None:
        path = from_root(folder, name)
        file = (self.root if self.root and path in self.changed else self.copy) / path
        return decode(file.read_bytes(), path) if file.is_file() else None

    def is_python_package(self, folder: str) -> bool:
        return any(self.read(folder, name) for name in ("pyproject.toml", "setup.py"))

    def names(self, folder: str, pattern: str) -> list[str]:
        """The files under `folder` that match the glob on either side, as paths from that folder."""
        places = [top / folder for top in (self.copy, self.root) if top]
        return sorted({file.relative_to(place).as_posix() for place in places for file in place.glob(pattern)})


@dataclass(frozen=True, slots=True)
class Step:
    """A command to run in a folder of the copy. `tool` is a package to install apart if the command is missing."""

    folder: str
    words: tuple[str, ...]
    tool: str | None = None

    def __str__(self) -> str:
        return shlex.join(self.words)


@dataclass(slots=True)
class Rebuild:
    """An environment that the two sides cannot share."""

    because: str  # the file in which they differ
    steps: list[Step] | None  # None if gate does not know how to install from that file


def without_comments(text: str) -> list[str]:
    lines = (line.partition(" #")[0].rstrip() for line in text.splitlines())
    return [line for line in lines if line and not line.lstrip().startswith("#")]
