"""What the user asked to run."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gate.core.errors import refuse
from gate.core.run import Context

MOST_REPEATS = 1000


@dataclass(slots=True, kw_only=True)
class RunRequest:
    config: Path
    words: list[str] = field(default_factory=list)  # paths, suites and case names
    tags: list[str] = field(default_factory=list)
    keywords: list[str] = field(default_factory=list)  # a case's name must hold one of these
    failed: bool = False  # play what failed in the last run, whatever changed
    ids: list[str] | None = None  # only these cases; for `failed`, they are filled in when the run is planned
    base: str | None = None  # its merge base with HEAD is the base commit
    base_commit: str | None = None  # the base commit itself, already in the clone; wins over `base`
    all: bool = False
    repeat: int = 1
    replay: bool = True  # False plays every case live
    target: str | None = None
    judge_model: str | None = None
    accept: bool = False
    accepted_by_label: bool = False  # `accept` comes from a label, which may be gone by the end of the run
    variant: str = ""  # a hash that tells apart jobs whose other inputs are the same
    promote: str | None = None  # a label for the draft's managed prompt, if the run passes
    report_only: bool = False
    shard: tuple[int, int] | None = None  # which, from 1, of how many
    tighten: dict[str, Any] = field(default_factory=dict)  # policy keys; only the stricter ones apply
    out: Path | None = None
    draft_only: bool = False  # play no baseline
    context: Context = field(default_factory=Context)
    warnings: list[str] = field(default_factory=list)


def parse_shard(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    found = re.fullmatch(r"\s*([0-9]{1,6})\s*/\s*([0-9]{1,6})\s*", str(text))
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise refuse(f'--shard cannot be "{text}"', "write I/N with I from 1 to N, such as 2/4")
    return int(found[1]), int(found[2])


def split_tags(tags: list[str] | None) -> list[str]:
    """Each may be several tags with commas between them."""
    return [tag.strip() for given in tags or () for tag in given.split(",")]


def choose_target(target: str | None, local: bool) -> str | None:
    if local and target not in (None, "local"):
        raise refuse("--local and --target name different targets", "give one of them")
    return "local" if local else target
