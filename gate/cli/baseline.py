"""gate baseline"""

import os
from typing import Annotated

from typer import Option

from gate import api
from gate.cli import options
from gate.core.request import MOST_REPEATS
from gate.core.text import count
from gate.integrations.github.guard import SecretsGuard
from gate.integrations.invocation import invocation_for
from gate.integrations.terminal import TerminalListener
from gate.reports.shell import Shell
from gate.runner.record_baseline import record_baseline


def baseline(
    shell: Shell,
    config: options.ConfigPath = None,
    repeat: Annotated[int | None, Option(min=1, max=MOST_REPEATS, help="Trials of each case. Default: 5.")] = None,
    target: options.Target = None,
    local: options.Local = False,
    judge_model: options.JudgeModel = None,
    out: options.Out = None,
) -> None:
    """Record how the agent does now into `baseline.file`. Run it on main, and commit the file."""
    request = api.make_request(config, target=target, local=local, judge_model=judge_model, out=out)
    invocation = invocation_for(shell, [SecretsGuard(shell.env), TerminalListener(shell)])
    path, run = record_baseline(request, repeat, invocation)
    shell.interrupt.exit_if_requested()
    passing = f"{run.totals.passed:,} of {count(len(run.cases), 'case')} pass"
    shell.out.line(f"Wrote {os.path.relpath(path)}: {passing}, {sum(case.flaky for case in run.cases):,} flaky")
