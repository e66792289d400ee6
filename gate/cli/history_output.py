"""What the history commands print, as text and as JSON."""

import json
import os
import time
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gate.cli.shell import shell
from gate.core.errors import ExitCode
from gate.core.run import SCHEMA, Run, Status
from gate.core.text import count, one_line
from gate.insights.past_runs import StoredRun
from gate.reports import wording
from gate.store import runs as store
from gate.store.comparison import Difference, State
from gate.store.lookup import NO_RUNS

if TYPE_CHECKING:
    from gate.insights.coverage import Area, Item
    from gate.insights.scorecard import Scorecard

_MOST_LINES = 50
_HEADS = ("Run", "Started", "Status", "Verdict", "Passed", "Score", "Tokens", "Cost", "Time", "")
_NUMBERS = range(4, 9)
_STYLES = {"pass": "green", "block": "red", "error": "yellow", "regressed": "red", "fixed": "green"}
_MARKS = {"met": ("✓", "green"), "failed": ("✗", "red"), "missing": ("?", "yellow"), "noted": ("·", "dim")}
_READINESS = {
    ExitCode.PASS: ("Ready for promotion", "bold green"),
    ExitCode.BLOCK: ("Not ready", "bold red"),
    ExitCode.CANNOT_TELL: ("Not shown to be ready", "bold yellow"),
}
_AREAS = {
    "tools": ("Tools", "`coverage.tools` or `coverage.tool_files`", "tool_calls"),
    "flows": ("Flows", "`coverage.flows` or `coverage.flow_files`", "events"),
    "steps": ("Flow steps", "`coverage.flow_files`", "events"),
    "commands": ("Commands", "`coverage.commands`", "events"),
}


def path(file: Path) -> str:
    return os.path.relpath(file) if file.is_relative_to(Path.cwd()) else str(file)


def _print_json(value: object) -> None:
    shell().out.raw(json.dumps(shell().redactor.value(value), indent=1) + "\n")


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
        "score": totals.score,
        "tokens": run.usage.tokens,
        "cost": run.usage.cost,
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
        "load test" if (folder / "load.json").exists() else None,
        None if folder == store.runs_folder(folder.parent.parent.parent) / run.id else path(folder),
    )
    return (
        run.id,
        time.strftime("%Y-%m-%d %H:%M", time.localtime(run.started)),
        run.status,
        _verdict(run) or "-",
        f"{totals.passed:,}/{totals.cases:,}" if totals.cases else "-",
        "-" if totals.score is None else f"{totals.score:.2f}",
        f"{run.usage.tokens:,}" if run.usage.calls else "-",
        (wording.cost(run) or "-").removeprefix("cost "),
        wording.duration(run.seconds),
        one_line(", ".join(note for note in notes if note)),
    )


def _table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(_HEADS, *rows, strict=True)]
    for row in (_HEADS, *rows):
        cells = [cell.rjust(widths[at]) if at in _NUMBERS else cell.ljust(widths[at]) for at, cell in enumerate(row)]
        plain = "bold" if row is _HEADS else ""
        shell().out.line(
            ("  ".join([*cells[:3], ""]), plain),
            (cells[3], _STYLES.get(row[3], plain)),
            ("  ".join(["", *cells[4:]]).rstrip(), plain),
        )


def runs(listed: Iterable[StoredRun], older: int, *, as_json: bool) -> None:
    if as_json:
        _print_json([_summary(stored) for stored in listed])
    elif rows := [_cells(stored) for stored in listed]:
        _table(rows)
        if older:
            shell().out.line((f"… and {count(older, 'older run')}; --limit 0 lists all", "dim"))
    else:
        shell().out.line(f"No run is stored here; {NO_RUNS}.")


def comparison(before: StoredRun, after: StoredRun, found: Difference, *, as_json: bool) -> None:
    if as_json:
        figures = asdict(found)
        moves = figures.pop("moves")
        _print_json({"schema": SCHEMA, "a": _summary(before), "b": _summary(after), **figures, **moves})
        return
    out = shell().out
    _table([_cells(before), _cells(after)])
    for kind, moves in found.moves.items():
        if moves:
            out.line()
            out.line((f"{kind.replace('_', ' ').capitalize()}: {len(moves):,}", f"bold {_STYLES.get(kind, '')}"))
        for move in moves[:_MOST_LINES]:
            states = " → ".join(_state(state) for state in (move.before, move.after) if state)
            out.line(f"  {one_line(move.id)}  {states}", (f"  {one_line(move.why, 120)}" * bool(move.why), "dim"))
        _more(len(moves))
    out.line()
    scores = ""
    if found.common:
        scores = f"; score {found.score_before:.2f} → {found.score_after:.2f} over the {found.common:,} scored in both"
    out.line(f"{count(found.unchanged, 'case')} unchanged{scores}")
    if found.moves["regressed"] or found.moves["fixed"]:
        out.line(("A flaky case can move by chance; `gate run --base REF` tests whether a change is real.", "dim"))


def _state(state: State) -> str:
    return state.outcome if state.score is None else f"{state.outcome} {state.score:.2f}"


def _more(lines: int) -> None:
    if lines > _MOST_LINES:
        shell().out.line((f"  … and {lines - _MOST_LINES:,} more, with --json", "dim"))


def scorecard(card: "Scorecard", *, as_json: bool) -> None:
    lacking = {state: [line.name for line in card.lines if line.state == state] for state in ("failed", "missing")}
    if as_json:
        _print_json({"schema": SCHEMA, "ready": card.exit_code is ExitCode.PASS, **lacking, **asdict(card)})
        return
    out = shell().out
    out.line((card.name, "bold"), f", target {card.target}" * bool(card.target), f": run {card.run}" * bool(card.run))
    out.line()
    for line in card.lines:
        out.line("  ", _MARKS[line.state], f" {line.name:<10} {one_line(line.text, 400)}")
        if line.remedy:
            out.line((f"{'':15}{line.remedy}", "dim"))
    out.line()
    causes = "; ".join(f"{state}: {', '.join(names)}" for state, names in lacking.items() if names)
    out.line(_READINESS[card.exit_code], f" ({causes})" * bool(causes))


def coverage(runs: Sequence[StoredRun], areas: dict[str, "Area"], *, as_json: bool) -> None:
    ids = [stored.run.id for stored in runs]
    if as_json:
        _print_json({"schema": SCHEMA, "runs": ids, **{name: asdict(area) for name, area in areas.items()}})
        return
    out = shell().out
    played = {case.id for stored in runs for case in stored.run.cases if case.draft}
    out.line(f"{count(len(played), 'case')} in {'run' if len(ids) == 1 else 'runs'} {', '.join(ids)}")
    for name, area in areas.items():
        title, keys, needed = _AREAS[name]
        out.line()
        if not area.shown:
            out.line((title, "bold"), f': not measured; have the agent\'s replies carry "{needed}"')
        elif area.share is None:
            out.line((title, "bold"), f": {len(area.undeclared):,} seen; to learn which never ran, set {keys}")
        else:
            out.line((title, "bold"), f": {len(area.exercised):,} of {area.declared:,} ({area.share:.0%})")
        marked = [
            *((item, "failed", "") for item in area.never),
            *((item, "noted", ", not declared" * bool(area.declared)) for item in area.undeclared),
            *((item, "met", "") for item in area.exercised),
        ]
        width = min(60, max((len(item.name) for item, _, _ in marked), default=0))
        for item, mark, note in marked[:_MOST_LINES]:
            out.line("  ", _MARKS[mark], f" {one_line(item.name):<{width}}  ", (_use(item) + note, "dim"))
        _more(len(marked))


def _use(item: "Item") -> str:
    if not item.cases:
        return f"never  {item.place}" if item.place else "never"
    return count(item.cases, "case") + (", none that passes" if not item.passing_cases else "")
