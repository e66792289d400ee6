"""`gate calibrate`: can this judge be trusted?"""

import asyncio
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from gate.cli import options
from gate.config.loader import require_config
from gate.core import rounding
from gate.core.errors import refuse
from gate.core.spend import Usage, describe_cost
from gate.core.text import count, one_line
from gate.insights.calibration import Agreement, Calibration, Graded, Rate, conclude, measure
from gate.insights.labelled import read_rows, read_rubric
from gate.reports.shell import Console, Shell
from gate.runner.config import load_config

_MOST_SHOWN = 20


def calibrate(
    shell: Shell,
    file: Annotated[Path, Argument(help="Labelled transcripts, as JSON lines.", show_default=False)],
    config_path: options.ConfigPath = None,
    judge_model: options.JudgeModel = None,
    rubric: Annotated[Path | None, Option(help="A text file with the rubric for rows that have none.")] = None,
    min_kappa: Annotated[float | None, Option(min=-1, max=1, help="Exit 1 where Cohen's kappa is lower.")] = None,
    limit: Annotated[int | None, Option(min=1, help="Only the first rows, this many.")] = None,
    verbose: Annotated[bool, Option("--verbose", "-v", help="List every disagreement.")] = False,
    as_json: options.Json = False,
) -> None:
    """Measure the judge against labelled transcripts."""
    config = load_config(require_config(config_path), shell.env, shell.redactor, judge_model)
    calibration = Calibration(config)
    judge, settings = calibration.client.settings, config.settings
    rows = read_rows(file, read_rubric(rubric, shell.warn) if rubric else None, shell.warn)[:limit]
    if min_kappa is not None and len({row.label for row in rows}) < 2:
        raise refuse("the labels are all alike, so there is no kappa", "add rows of the other kind", str(file))

    def report(done: int) -> None:
        if done % max(10, len(rows) // 10) == 0 and done < len(rows):
            shell.err.line((f"{done:,} of {len(rows):,} judged", "dim"))

    graded = asyncio.run(calibration.grade(rows, settings.limits.concurrency, report))
    found = measure((row.label, row.passed) for row in graded if row.passed is not None)
    wrong = [row for row in graded if row.passed is (not row.label)]
    errors = [row for row in graded if row.passed is None]
    usage = calibration.spend.get("judge", Usage())
    code, conclusion = conclude(found, len(errors), min_kappa, settings.policy.max_errors)
    if as_json:
        data = {"schema": 1, "model": judge.model, "rows": len(rows), **asdict(found)}
        data |= {"disagreements": [asdict(row) for row in wrong], "errors": [asdict(row) for row in errors]}
        data |= {"tokens": usage.tokens, "cost": usage.cost}
        shell.out.json(data)
    else:
        _list(shell.out, "Disagreements", wrong, file, verbose)
        _list(shell.out, "Could not be judged", errors, file, verbose)
        shell.out.line((judge.model, "bold"), f" judged {found.agreement.of:,} of {count(len(rows), 'row')}")
        _show(shell.out, found, usage, min_kappa)
    if conclusion:
        (shell.err if as_json else shell.out).line((conclusion, "bold red" if code else "bold green"))
    raise Exit(code)


def _list(out: Console, title: str, rows: list[Graded], file: Path, verbose: bool) -> None:
    if not rows:
        return
    out.line((title, "bold"))
    shown = rows if verbose else rows[:_MOST_SHOWN]
    for row in shown:
        kind = "error" if row.passed is None else "false pass" if row.passed else "false fail"
        out.line(f"  {file.name}:{row.line}  ", (kind, "yellow"), f'  "{one_line(row.reply, 100)}"')
        out.block(one_line(row.reason, 300), "    ", "dim")
    if len(shown) < len(rows):
        out.line(f"  … and {len(rows) - len(shown):,} more; --verbose lists them")
    out.line()


def _show(out: Console, found: Agreement, usage: Usage, min_kappa: float | None) -> None:
    def share(title: str, rate: Rate, of: str) -> None:
        if rate.interval:
            spread = f"95% interval {' to '.join(map(rounding.percent, rate.interval))}"
            value = rounding.percent(rate.count / rate.of)
            out.line(f"  {title:<14}{value:>5}  ", (f"{rate.count:,} of {rate.of:,} {of}; {spread}", "dim"))

    share("agreement", found.agreement, "rows")
    if found.kappa is not None and found.kappa_interval:
        kappa, (low, high) = rounding.number(found.kappa, min_kappa), map(rounding.number, found.kappa_interval)
        out.line(f"  Cohen's kappa {kappa:>5}  ", (f"95% interval {low} to {high}", "dim"))
    share("false passes", found.false_passes, "that should fail")
    share("false fails", found.false_fails, "that should pass")
    if usage.calls:
        out.line((f"Spent: {usage.tokens:,} tokens, {describe_cost(usage)}", "dim"))
    if found.warning:
        out.line((found.warning, "bold yellow"))
