"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gate.core.errors import refuse

Words = Annotated[
    list[str] | None,
    Argument(metavar="[PATH, SUITE or NAME]...", help="Only these cases. Default: all.", show_default=False),
]
ConfigPath = Annotated[
    Path | None, Option("--config", "-c", help="The gate.yaml, or its folder. Default: the nearest.")
]
Tags = Annotated[list[str] | None, Option("--tag", help="Only cases with this tag. May be repeated.")]
Target = Annotated[str | None, Option("--target", help="Play against this entry of `targets`.")]
Local = Annotated[bool, Option("--local", help="The same as --target local.")]
Out = Annotated[Path | None, Option("--out", help="The folder for the reports. Default: .gate/runs/ID.")]
Verbose = Annotated[bool, Option("--verbose", "-v", help="Show every conversation.")]
JudgeModel = Annotated[str | None, Option("--judge-model", help="The judge's model, in place of the config's.")]
ReportOnly = Annotated[bool, Option("--report-only", help="Exit 0 in place of 1 and 3.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


def tags_of(tags: list[str] | None) -> list[str]:
    return [tag.strip() for given in tags or () for tag in given.split(",")]


def target_of(target: str | None, local: bool) -> str | None:
    if local and target not in (None, "local"):
        raise refuse("--local and --target name different targets", "give one of them")
    return "local" if local else target
