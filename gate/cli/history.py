"""gate history update, gate history show"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

from gate import api
from gate.cli import options
from gate.core import rounding
from gate.core.files import shown_path
from gate.core.request import MOST_REPEATS, RunRequest
from gate.core.text import count, one_line
from gate.integrations.github.guard import SecretsGuard
from gate.integrations.invocation import invocation_for
from gate.integrations.terminal import TerminalListener
from gate.reports.shell import MOST_LINES, Shell
from gate.runner.history_listing import CaseFigures, worst_first
from gate.runner.history_main import open_main
from gate.runner.history_update import Update, update_history

_REPEAT_HELP = "Play every case this many times, live. Default: replay first, and play only what is needed."
_OUT_HELP = "The folder for the trials and the agent's log. Default: .gate/runs/ID."


def update(
    shell: Shell,
    config: options.ConfigPath = None,
    repeat: Annotated[int | None, Option(min=1, max=MOST_REPEATS, help=_REPEAT_HELP)] = None,
    target: options.Target = None,
    local: options.Local = False,
    out: Annotated[Path | None, Option(help=_OUT_HELP)] = None,
) -> None:
    """Play `baseline.agent`, or else the checked-out commit, and store how it does. Run it on main.

    It gives no verdict. Exits 0, or 2 on bad input, or 3 where nothing was measured or stored.
    """
    request = api.make_request(config, target=target, local=local, out=out)
    update_and_print(shell, request, repeat)


def update_and_print(shell: Shell, request: RunRequest, repeat: int | None) -> Update:
    done = update_history(request, repeat, invocation_for(shell, [SecretsGuard(shell.env), TerminalListener(shell)]))
    shell.interrupt.exit_if_requested()
    for warning in done.warnings:
        shell.warn(warning)
    for line in done.summary():
        shell.out.line(line)
    if done.trials:
        shell.out.line((f"The trials are in {shown_path(done.folder)}", "dim"))
    return done


def show(
    shell: Shell,
    config: options.ConfigPath = None,
    target: Annotated[str | None, Option(help="Show the history of this entry of `targets`.")] = None,
    local: options.Local = False,
    as_json: options.Json = False,
) -> None:
    """List each case's pass rate on main, worst first. No agent or model is called."""
    request = api.make_request(config, target=target, local=local)
    with open_main(request, invocation_for(shell), to_play=False) as main:
        cases, notice = worst_first(main), main.history.notice
        for warning in main.project.warnings:
            shell.warn(warning)
    if notice:
        shell.err.line(("Note: ", "dim"), notice)
    if as_json:
        shell.out.json([asdict(case) for case in cases])
        return
    if cases:
        shell.out.line((_row("Passed", "Rate", "Score", "Recordings", "Last played", "Commit", "Case"), "bold"))
    for case in cases[:MOST_LINES]:
        shell.out.line(_row(*_cells(case)), ("" if case.current else "  not current", "dim"))
    shell.out.end_list(len(cases))
    if without := len(main.cases) - len(cases):
        shell.out.line(f"{count(without, 'case has', 'cases have')} no history")


def _cells(case: CaseFigures) -> tuple[str, ...]:
    return (
        f"{case.passed}/{case.trials}",
        rounding.percent(case.pass_rate),
        "-" if case.score is None else rounding.score(case.score),
        str(case.recordings),
        case.played.partition("T")[0],
        (case.commit or "-")[:7],
        one_line(case.id),
    )


def _row(*cells: str) -> str:
    return "{:>6}  {:>4}  {:>5}  {:>10}  {:<11}  {:<7}  {}".format(*cells)
