"""gate load"""

import math
from typing import Annotated, Any

from typer import Exit, Option

from gate import api
from gate.cli import options
from gate.config.load import MAX_USERS
from gate.core.errors import refuse
from gate.integrations.github.guard import SecretsGuard
from gate.integrations.invocation import invocation_for
from gate.integrations.terminal import TerminalListener
from gate.load.job import load_job
from gate.reports.shell import Shell

_ABOVE_ZERO = ("duration", "rate", "max_p95_ms")


def load(
    shell: Shell,
    words: options.Words = None,
    users: Annotated[int | None, Option(min=1, max=MAX_USERS, metavar="N", help="Conversations at once.")] = None,
    requests: Annotated[
        int | None, Option(min=1, max=10**9, metavar="M", help="Conversations for each user; with --rate, in all.")
    ] = None,
    duration: Annotated[float | None, Option(metavar="SECONDS", help="Begin conversations for this long.")] = None,
    ramp_up: Annotated[float | None, Option(metavar="SECONDS", help="Rise to the full load over this long.")] = None,
    rate: Annotated[
        float | None, Option(metavar="R", help="Begin R conversations a second, however slowly the agent answers.")
    ] = None,
    warm_up: Annotated[bool, Option("--warm-up", help="First play one uncounted conversation for each user.")] = False,
    max_p95_ms: Annotated[float | None, Option(metavar="MS", help="Block if the p95 is higher.")] = None,
    max_error_rate: Annotated[
        float | None, Option(min=0, max=1, metavar="SHARE", help="Block if a larger share of requests fails.")
    ] = None,
    max_slowdown: Annotated[
        float | None, Option(metavar="SHARE", help="Load the baseline too, and block if proven this much slower.")
    ] = None,
    base: Annotated[
        str | None, Option(help="Take the limits and the baseline from where HEAD left this branch.")
    ] = None,
    accept: Annotated[bool, Option("--accept", help="Use this change's own limits, and accept a slowdown.")] = False,
    config: options.ConfigPath = None,
    tags: options.Tags = None,
    target: options.Target = None,
    local: options.Local = False,
    out: options.Out = None,
    report_only: options.ReportOnly = False,
) -> None:
    """Drive the real agent with many conversations at once: the load cases, or else every scripted case.

    Exits 0 to pass, 1 to block, 2 on bad input and 3 where it could not tell.
    """
    flags = _given(
        users=users,
        requests=requests,
        duration=duration,
        ramp_up=ramp_up,
        rate=rate,
        warm_up=warm_up or None,
        max_p95_ms=max_p95_ms,
        max_error_rate=max_error_rate,
        max_slowdown=max_slowdown,
    )
    request = api.make_request(
        config,
        cases=words,
        tags=tags,
        base=base,
        accept=accept,
        target=target,
        local=local,
        report_only=report_only,
        out=out,
    )
    run = load_job(request, flags, invocation_for(shell, [SecretsGuard(shell.env), TerminalListener(shell)]))
    shell.interrupt.exit_if_requested()
    raise Exit(run.exit_code)


def _given(**flags: Any) -> dict[str, Any]:
    given = {key: value for key, value in flags.items() if value is not None}
    for key, value in given.items():
        if not math.isfinite(value) or value < 0 or (value == 0 and key in _ABOVE_ZERO):
            least = "above 0" if key in _ABOVE_ZERO else "of 0 or more"
            raise refuse(f"--{key.replace('_', '-')} cannot be {value:g}", f"give a number {least}")
    return given
