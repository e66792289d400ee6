"""The files that checks and hooks are written in, and the Python functions that they name."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Protocol


@dataclass(frozen=True, slots=True)
class NamedFile:
    """A file that a case names, as it was when the case was read. So an old version of a case keeps its old file."""

    path: str  # relative to gate.yaml, with forward slashes
    digest: str
    content: Any = field(compare=False, repr=False)  # the text of a Python file, or the YAML tree of a data file


@dataclass(frozen=True, slots=True)
class UserFunction:
    reference: str  # module:name, or file.py:name
    file: NamedFile | None = None  # None if the module is not in the project, and so must be installed
    line: int = field(default=0, compare=False)  # where the case file or gate.yaml names it


@dataclass(frozen=True, slots=True)
class Hooks:
    before_trial: UserFunction | None = None
    after_trial: UserFunction | None = None

    @property
    def functions(self) -> dict[str, UserFunction]:
        both = {"before_trial": self.before_trial, "after_trial": self.after_trial}
        return {name: function for name, function in both.items() if function}

    def fingerprint(self) -> dict[str, list[str | None]]:
        return {name: [it.reference, it.file.digest if it.file else None] for name, it in self.functions.items()}


class FileFinder(Protocol):
    """Finds and reads the files that one case file names. Its methods raise InputError."""

    def data_file(self, name: str, beside: NamedFile | None = None) -> NamedFile:
        """A JSON or YAML file. It is looked for `beside` another, or else beside the case file and beside gate.yaml."""
        ...

    def function(self, reference: str) -> UserFunction: ...

    def shown(self, file: NamedFile) -> str:
        """The file's path as messages give it."""
        ...


@dataclass(frozen=True, slots=True)
class FunctionAnswer:
    """How a check's function ended. It passed if there is neither a failure nor an error."""

    failure: str = ""
    error: str = ""  # why it could not tell
    purpose: str = ""  # the first line of its docstring


CallFunction = Callable[[UserFunction, dict[str, Any], int | None], Awaitable[FunctionAnswer]]
"""Calls a check's function. It takes the keyword arguments, and the turn or None for the whole conversation."""
