"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from gate.core.request import split_tags

Words = Annotated[
    list[str] | None,
    Argument(metavar="PATH, SUITE or NAME", help="Only these cases. Default: all.", show_default=False),
]
ConfigPath = Annotated[
    Path | None, Option("--config", "-c", help="The gate.yaml, or its folder. Default: the nearest.")
]
Tags = Annotated[
    list[str] | None,
    Option("--tag", metavar="TAG,...", callback=split_tags, help="Only cases with one of these tags. May be repeated."),
]
Keywords = Annotated[
    list[str] | None,
    Option("--keyword", "-k", metavar="TEXT", help="Only cases with this text in their name. May be repeated."),
]
Target = Annotated[str | None, Option("--target", help="Play against this entry of `targets`.")]
Local = Annotated[bool, Option("--local", help="The same as --target local.")]
Out = Annotated[Path | None, Option("--out", help="The folder for the reports. Default: .gate/runs/ID.")]
Verbose = Annotated[bool, Option("--verbose", "-v", help="Show every conversation.")]
JudgeModel = Annotated[str | None, Option("--judge-model", help="The judge's model, in place of the config's.")]
ReportOnly = Annotated[bool, Option("--report-only", help="Exit 0 in place of 1 and 3.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]

Replies = Annotated[
    Literal["words", "exact", "semantic"] | None,
    Option(
        help="Check every reply by its key words, exactly, or by meaning. Default: semantic with a judge, else words."
    ),
]
Mocks = Annotated[
    bool | None, Option("--mocks/--no-mocks", help="Keep tool results as mocks. Default: where the agent takes them.")
]
NewTags = Annotated[
    list[str] | None,
    Option("--tag", metavar="TAG,...", callback=split_tags, help="Tags for what is written. May be repeated."),
]


RUN_HELP = "An id or part of one, a folder, `latest` or `previous`."
Runs = Annotated[
    list[str] | None, Argument(metavar="RUN", help=f"{RUN_HELP} Default: the stored runs.", show_default=False)
]
OfTarget = Annotated[str | None, Option("--target", help="Read the runs against this entry of `targets`.")]
Promote = Annotated[
    str | None, Option(metavar="LABEL", help="If the run passes, put this label on the draft's Langfuse prompt.")
]
