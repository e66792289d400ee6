"""gate scorecard"""

import time
from dataclasses import asdict

from typer import Exit

from gate.cli import options
from gate.config.loader import require_config
from gate.core.errors import ExitCode
from gate.core.request import RunRequest, choose_target
from gate.core.run import SCHEMA
from gate.core.text import one_line
from gate.insights import past_runs
from gate.insights.scorecard import Scorecard, assess
from gate.integrations.invocation import invocation_for
from gate.reports.shell import MARKS, Console, Shell

_READINESS = {
    ExitCode.PASS: ("Ready for promotion", "bold green"),
    ExitCode.BLOCK: ("Not ready", "bold red"),
    ExitCode.CANNOT_TELL: ("Not shown to be ready", "bold yellow"),
}


def scorecard(
    shell: Shell,
    names: options.Runs = None,
    target: options.OfTarget = None,
    local: options.Local = False,
    config: options.ConfigPath = None,
    as_json: options.Json = False,
) -> None:
    """Say whether the stored runs show an agent ready for promotion, and what is missing.

    Exits 0 if it is ready, 1 if a limit is missed, and 3 if evidence is missing.
    """
    target = choose_target(target, local)
    with invocation_for(shell).open_project(RunRequest(config=require_config(config))) as project:
        project.config.agent(target)  # refuses a target that does not exist
        runs = past_runs.named(names, project.config.folder) if names else past_runs.recent(project, target, shell.warn)
        card = assess(project, target, runs, time.time())
    lacking = {state: card.named(state) for state in ("failed", "missing")}
    if as_json:
        shell.out.json({"schema": SCHEMA, "ready": card.exit_code is ExitCode.PASS, **lacking, **asdict(card)})
    else:
        _show(shell.out, card, lacking)
    raise Exit(card.exit_code)


def _show(out: Console, card: Scorecard, lacking: dict[str, list[str]]) -> None:
    out.line((card.name, "bold"), f", target {card.target}" * bool(card.target), f": run {card.run}" * bool(card.run))
    out.line()
    for line in card.lines:
        out.line("  ", MARKS[line.state], f" {line.name:<10} {one_line(line.text, 400)}")
        if line.remedy:
            out.line((f"{'':15}{line.remedy}", "dim"))
    out.line()
    causes = "; ".join(f"{state}: {', '.join(names)}" for state, names in lacking.items() if names)
    out.line(_READINESS[card.exit_code], f" ({causes})" * bool(causes))
