"""What a reader is told about the file that it reads."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gate.config.yaml_tree import problem_at
from gate.core.errors import InputError


@dataclass(slots=True)
class ReadContext:
    """What all readers share while a project's case files are read."""

    folder: Path  # of gate.yaml; ids are relative to it
    root: Path  # no suite or fixture file is looked for above it
    env: Mapping[str, str] = field(default_factory=dict)  # only the variables that gate.yaml lists for Rasa files
    files: list[Path] = field(default_factory=list)  # every file to read, in order
    mask: Callable[[str], str] = str  # hides secrets in case names, because ids are never masked later
    shared: dict[str, Any] = field(default_factory=dict)  # what a reader keeps from one file to the next


@dataclass(frozen=True, slots=True)
class Source:
    path: Path
    file: str  # relative to gate.yaml, for ids
    shown: str  # relative to the working directory, for messages
    context: ReadContext

    def refuse(self, node: Any, path: Sequence[str | int], cause: str, remedy: str = "") -> InputError:
        return InputError(problem_at(self.shown, node, path, cause, remedy))
