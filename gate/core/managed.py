"""The prompts and datasets that a team manages in Langfuse, and what a run needs in order to read them."""

from dataclasses import dataclass, field
from typing import Any, Protocol

from gate.core.codec import NOT_MASKED, digest

DATASET_PREFIX = "langfuse:"  # under `cases`, and in place of a file's path in a case's id


@dataclass(frozen=True, slots=True)
class PromptVersion:
    """The version of a managed prompt that one side played, and the label that chose it."""

    name: str = field(metadata=NOT_MASKED)
    version: int
    label: str | None = field(default=None, metadata=NOT_MASKED)

    def __str__(self) -> str:
        return f"{self.name} version {self.version}" + (f" ({self.label})" if self.label else "")


@dataclass(frozen=True, slots=True)
class ManagedPrompt:
    """Each of `parts` is a message with `role` and `content`, or the name of a placeholder for messages."""

    version: PromptVersion
    parts: tuple[dict[str, str] | str, ...]
    config: dict[str, Any]
    used_config: frozenset[str] = frozenset()  # the keys of `config` that the agent is played with

    @property
    def text(self) -> str:
        return "\n\n".join(part["content"] for part in self.parts if isinstance(part, dict))

    def fingerprint(self) -> str:
        """Covers the text too, since a version changes with any other prompt that it includes."""
        return digest([self.version.name, self.version.version, self.parts, self.config])


@dataclass(frozen=True, slots=True)
class DatasetVersion:
    """A dataset as it was at one moment, which `at` gives in ISO 8601."""

    name: str = field(metadata=NOT_MASKED)
    id: str = field(metadata=NOT_MASKED)
    at: str = field(metadata=NOT_MASKED)

    @property
    def file(self) -> str:
        """What its cases have in place of a file."""
        return DATASET_PREFIX + self.name

    def case_id(self, item: "DatasetItem") -> str:
        return f"{self.file}::{item.id}"


@dataclass(frozen=True, slots=True)
class DatasetItem:
    id: str
    input: Any
    expected_output: Any
    metadata: Any


@dataclass(frozen=True, slots=True)
class Dataset:
    version: DatasetVersion
    items: list[DatasetItem]  # the active ones, oldest first


class ManagedSource(Protocol):
    """Both methods raise InputError for what does not exist, and CannotTell if the server does not answer."""

    def prompt(self, name: str, label: str | None, version: int | None) -> ManagedPrompt:
        """`version` wins over `label`, which is then only noted."""

    def dataset(self, name: str, at: str | None) -> Dataset:
        """The dataset as it was at that moment, or as it is now."""
