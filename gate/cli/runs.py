"""gate runs"""

import itertools
import time
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Annotated, Any

from typer import Argument, Option

from gate.cli import options
from gate.config.loader import project_folder
from gate.core import rounding
from gate.core.errors import refuse
from gate.core.files import shown_path
from gate.core.run import LOAD_FILE, SCHEMA, Run, Status
from gate.core.text import count, one_line
from gate.insights import past_runs
from gate.insights.past_runs import StoredRun
from gate.reports import wording
from gate.reports.shell import MOST_LINES, Shell
from gate.store.comparison import CaseState, Difference, difference
from gate.store.runs import NO_RUNS, find_run, runs_folder, stored_folders

_HEADS = ("Run", "Started", "Status", "Verdict", "Passed", "Score", "Tokens", "Cost", "Time", "")
_NUMBERS = range(4, 9)
_STYLES = {"pass": "green", "block": "red", "error": "yellow", "regressed": "red", "fixed": "green"}


def runs(
    shell: Shell,
    names: Annotated[list[str] | None, Argument(metavar="[A [B]]", help=options.RUN_HELP, show_default=False)] = None,
    limit: Annotated[int, Option("--limit", "-n", min=0, help="List this many; 0 for all.")] = 20,
    config: options.ConfigPath = None,
    as_json: options.Json = False,
) -> None:
    """List past runs, newest first, or show what changed from run A to run B."""
    home, names = project_folder(config), names or []
    if len(names) > 2:
        raise refuse(f"`gate runs` compares two runs, and was given {len(names)}", "name A and B")
    named = [past_runs.read(find_run(name, home)) for name in names]
    if len(named) == 2:
        before, after = named
        _show_comparison(shell, before, after, difference(before.run, after.run), as_json=as_json)
        return
    listed = named or itertools.islice(past_runs.newest_first(home, shell.warn), limit or None)
    older = 0 if named or not limit else max(0, len(stored_folders(home)) - limit)
    _show_runs(shell, listed, older, as_json=as_json)


def _summary(stored: StoredRun) -> dict[str, Any]:
    run, totals = stored.run, stored.run.totals
    return {
        "id": run.id,
        "name": run.name,
        "folder": str(stored.folder),
        "started": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(run.started)),
        "status": run.status,
        "verdict": _verdict(run),
        "passed": totals.passed,
        "failed": totals.failed,
        "errors": totals.errors,
        "total": totals.cases,
        "same_as_main": run.cases_same_as_main,
        "score": totals.score,
        "tokens": run.usage.tokens,
        "cost": run.cost,
        "seconds": run.seconds,
        "target": run.target,
        "branch": run.context.branch,
        "commit": run.context.head_sha,
    }


def _verdict(run: Run) -> str | None:
    return None if run.status is Status.RUNNING or run.shard else run.verdict.value


def _cells(stored: StoredRun) -> tuple[str, ...]:
    run, totals, folder = stored.run, stored.run.totals, stored.folder
    notes = (
        run.context.branch,
        run.target and f"target {run.target}",
        run.shard and f"shard {run.shard[0]}/{run.shard[1]}",
        wording.counts((run.cases_same_as_main, wording.SAME_AS_MAIN)),
        "load test" if (folder / LOAD_FILE).exists() else None,
        None if folder == runs_folder(folder.parent.parent.parent) / run.id else shown_path(folder),
    )
    return (
        run.id,
        time.strftime("%Y-%m-%d %H:%M", time.localtime(run.started)),
        run.status,
        _verdict(run) or "-",
        f"{totals.passed:,}/{totals.cases:,}" if totals.cases else "-",
        "-" if totals.score is None else wording.scores(totals)[0],
        f"{run.usage.tokens:,}" if run.usage.calls else "-",
        (wording.cost(run) or "-").removeprefix("cost "),
        wording.duration(run.seconds),
        one_line(", ".join(note for note in notes if note)),
    )


def _table(shell: Shell, rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(_HEADS, *rows, strict=True)]
    for row in (_HEADS, *rows):
        cells = [cell.rjust(widths[at]) if at in _NUMBERS else cell.ljust(widths[at]) for at, cell in enumerate(row)]
        plain = "bold" if row is _HEADS else ""
        shell.out.line(
            ("  ".join([*cells[:3], ""]), plain),
            (cells[3], _STYLES.get(row[3], plain)),
            ("  ".join(["", *cells[4:]]).rstrip(), plain),
        )


def _show_runs(shell: Shell, listed: Iterable[StoredRun], older: int, *, as_json: bool) -> None:
    if as_json:
        shell.out.json([_summary(stored) for stored in listed])
    elif rows := [_cells(stored) for stored in listed]:
        _table(shell, rows)
        if older:
            shell.out.line((f"… and {count(older, 'older run')}; --limit 0 lists all", "dim"))
    else:
        shell.out.line(f"No run is stored here; {NO_RUNS}.")


def _show_comparison(shell: Shell, before: StoredRun, after: StoredRun, found: Difference, *, as_json: bool) -> None:
    if as_json:
        figures = asdict(found)
        moves = figures.pop("moves")
        shell.out.json({"schema": SCHEMA, "a": _summary(before), "b": _summary(after), **figures, **moves})
        return
    out = shell.out
    _table(shell, [_cells(before), _cells(after)])
    for kind, moves in found.moves.items():
        if moves:
            out.line()
            out.line((f"{kind.replace('_', ' ').capitalize()}: {len(moves):,}", f"bold {_STYLES.get(kind, '')}"))
        for move in moves[:MOST_LINES]:
            states = " → ".join(_state(state) for state in (move.before, move.after) if state)
            out.line(f"  {one_line(move.id)}  {states}", (f"  {one_line(move.why, 120)}" * bool(move.why), "dim"))
        out.end_list(len(moves))
    out.line()
    scores = ""
    if found.score_before is not None and found.score_after is not None:
        places = rounding.score_places([found.score_before, found.score_after])
        was, now = (rounding.number(score, places=places) for score in (found.score_before, found.score_after))
        scores = f"; score {was} → {now} over the {found.common:,} scored in both"
    out.line(f"{count(found.unchanged, 'case')} unchanged{scores}")
    if found.moves["regressed"] or found.moves["fixed"]:
        out.line(("A flaky case can move by chance; `gate run --base REF` tests whether a change is real.", "dim"))


def _state(state: CaseState) -> str:
    return state.outcome if state.score is None else f"{state.outcome} {rounding.score(state.score)}"
