"""gate run"""

from functools import partial
from typing import Annotated

from typer import Option

from gate import api
from gate.cli import options
from gate.cli.exit_codes import exit_with
from gate.core.request import MOST_REPEATS
from gate.integrations.invocation import invocation_for
from gate.reports.shell import Shell


def run(
    shell: Shell,
    words: options.Words = None,
    config: options.ConfigPath = None,
    base: Annotated[str | None, Option(help="Compare with the commit where HEAD left this branch.")] = None,
    all_cases: Annotated[bool, Option("--all", help="Run every case, whatever changed.")] = False,
    tags: options.Tags = None,
    keywords: options.Keywords = None,
    failed: Annotated[bool, Option("--failed", help="Only what failed or ended in error in the last run.")] = False,
    repeat: Annotated[int, Option(min=1, max=MOST_REPEATS, help="Trials of each case on each side.")] = 1,
    no_replay: Annotated[bool, Option("--no-replay", help="Play every case live, without recordings.")] = False,
    target: options.Target = None,
    local: options.Local = False,
    out: options.Out = None,
    verbose: options.Verbose = False,
    judge_model: options.JudgeModel = None,
    estimate: Annotated[bool, Option("--estimate", help="Print the likely cost, and call nobody.")] = False,
    report_only: options.ReportOnly = False,
    accept: Annotated[bool, Option("--accept", help="Accept this change's regressions and weakened tests.")] = False,
    promote: options.Promote = None,
    resume: Annotated[bool, Option("--resume", help="Play only what the run in --out still lacks.")] = False,
    shard: Annotated[
        str | None, Option(metavar="I/N", help="Play one part of the selection, for `gate merge`.")
    ] = None,
) -> None:
    """Play the cases that a change affects, compare with the baseline, and give a verdict.

    Exits 0 to pass, 1 to block, 2 on bad input and 3 where it could not tell.
    """
    request = api.make_request(
        config,
        cases=words,
        tags=tags,
        keywords=keywords,
        failed=failed,
        base=base,
        all=all_cases,
        repeat=repeat,
        replay=not no_replay,
        target=target,
        local=local,
        judge_model=judge_model,
        accept=accept,
        promote=promote,
        report_only=report_only,
        shard=shard,
        out=out,
    )
    invocation = invocation_for(shell, api.default_listeners(shell, verbose=verbose, estimate=estimate))
    job = api.plan_request if estimate else api.run_request
    exit_with(partial(job, request, invocation, resume=resume), request, shell)
