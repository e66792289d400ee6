"""gate run"""

import re
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from gate.cli import options
from gate.cli.job import run_job
from gate.config.loader import require_config
from gate.core.errors import refuse
from gate.core.request import RunRequest


def run(
    words: options.Words = None,
    config: options.ConfigPath = None,
    base: Annotated[str | None, Option(help="Compare with the commit where HEAD left this branch.")] = None,
    all_cases: Annotated[bool, Option("--all", help="Run every case, whatever changed.")] = False,
    tags: options.Tags = None,
    repeat: Annotated[int, Option(min=1, max=1000, help="Trials of each case on each side.")] = 1,
    target: options.Target = None,
    local: options.Local = False,
    out: options.Out = None,
    verbose: options.Verbose = False,
    judge_model: options.JudgeModel = None,
    estimate: Annotated[bool, Option("--estimate", help="Print the likely cost, and call nobody.")] = False,
    report_only: options.ReportOnly = False,
    accept: Annotated[bool, Option("--accept", help="Accept this change's regressions and weakened tests.")] = False,
    resume: Annotated[bool, Option("--resume", help="Play only what the run in --out still lacks.")] = False,
    shard: Annotated[
        str | None, Option(metavar="I/N", help="Play one part of the selection, for `gate merge`.")
    ] = None,
) -> None:
    """Play the cases that a change affects, compare with the baseline, and give a verdict.

    Exits 0 to pass, 1 to block, 2 on bad input and 3 where it could not tell.
    """
    if resume and out is None:
        raise refuse("--resume needs the run's folder", "give it with --out; `gate runs` lists them")
    request = RunRequest(
        config=require_config(config),
        words=words or [],
        tags=options.tags_of(tags),
        base=base,
        all=all_cases,
        repeat=repeat,
        target=options.target_of(target, local),
        judge_model=judge_model,
        accept=accept,
        report_only=report_only,
        shard=parse_shard(shard),
        out=out and Path(out).resolve(),
    )
    raise Exit(run_job(request, resume=resume, estimate=estimate, verbose=verbose))


def parse_shard(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    found = re.fullmatch(r"\s*([0-9]{1,6})\s*/\s*([0-9]{1,6})\s*", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise refuse(f'--shard cannot be "{text}"', "write I/N with I from 1 to N, such as 2/4")
    return int(found[1]), int(found[2])
