"""What a reader is told about the file that it reads, and how it reports problems."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from gate.config.columns import ColumnNames
from gate.config.yaml_tree import problem_at
from gate.core.errors import InputError, Problem, raise_any
from gate.core.text import encodable
from gate.core.user_code import Hooks

T = TypeVar("T")
_MOST_NAMED = 10


@dataclass(slots=True)
class ReadContext:
    """What all readers share while a project's case files are read."""

    folder: Path  # of gate.yaml; ids are relative to it
    root: Path  # no suite or fixture file is looked for above it
    env: Mapping[str, str] = field(default_factory=dict)  # only the variables that gate.yaml lists for Rasa files
    files: list[Path] = field(default_factory=list)  # every file to read, in order
    mask: Callable[[str], str] = str  # hides secrets in case names, because ids are never masked later
    shared: dict[str, Any] = field(default_factory=dict)  # what a reader keeps from one file to the next
    named_files: set[Path] = field(default_factory=set)  # what cases name, such as schemas; these hold no cases
    columns: ColumnNames = field(default_factory=ColumnNames)  # those of gate.yaml
    hooks: Hooks = field(default_factory=Hooks)
    warnings: list[str] = field(default_factory=list)  # shown by every run
    guesses: list[str] = field(default_factory=list)  # about a file as a whole, for `gate list --verbose`

    def relative(self, path: Path) -> str:
        """The path as ids and `depends_on` give it."""
        return encodable(Path(os.path.relpath(path, self.folder)).as_posix())


@dataclass(frozen=True, slots=True)
class Source:
    path: Path
    file: str  # relative to gate.yaml, for ids
    shown: str  # relative to the working directory, for messages
    context: ReadContext
    columns: ColumnNames = field(default_factory=ColumnNames)  # those of gate.yaml and of the file's suites

    def refuse(self, node: Any, path: Sequence[str | int], cause: str, remedy: str = "") -> InputError:
        return InputError(problem_at(self.shown, node, path, cause, remedy))


@contextlib.contextmanager
def collecting(problems: list[Problem]) -> Iterator[None]:
    """Adds the problems of an InputError to the list and goes on, so that all can be reported at once."""
    try:
        yield
    except InputError as error:
        problems += error.problems


def some_of(names: Sequence[str]) -> str:
    """The first few of the places that a warning is about."""
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def read_each(parts: Iterable[Any], read: Callable[[Any], T]) -> list[T]:
    """Reads every part, even after a broken one. Then raises an InputError with the problems of all."""
    results = []
    problems: list[Problem] = []
    for part in parts:
        with collecting(problems):
            results.append(read(part))
    raise_any(problems)
    return results
