"""What the user asked to run."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gate.core.run import Context


@dataclass(slots=True, kw_only=True)
class RunRequest:
    config: Path
    words: list[str] = field(default_factory=list)  # paths, suites and case names
    tags: list[str] = field(default_factory=list)
    base: str | None = None  # its merge base with HEAD is the base commit
    base_commit: str | None = None  # the base commit itself, already in the clone; wins over `base`
    all: bool = False
    repeat: int = 1
    target: str | None = None
    judge_model: str | None = None
    accept: bool = False
    report_only: bool = False
    shard: tuple[int, int] | None = None  # which, from 1, of how many
    tighten: dict[str, Any] = field(default_factory=dict)  # policy keys; only the stricter ones apply
    out: Path | None = None
    draft_only: bool = False  # play no baseline
    context: Context = field(default_factory=Context)
    warnings: list[str] = field(default_factory=list)
