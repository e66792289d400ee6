"""gate coverage"""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict

from gate.cli import options
from gate.config.loader import find_config, project_folder, require_config
from gate.core import rounding
from gate.core.request import RunRequest, choose_target
from gate.core.run import SCHEMA
from gate.core.text import count, one_line
from gate.insights import past_runs
from gate.insights.coverage import Area, CoveredItem, Inventory, inventory, measure
from gate.insights.past_runs import StoredRun
from gate.integrations.invocation import invocation_for
from gate.reports.shell import MARKS, MOST_LINES, Shell

_AREAS = {
    "tools": ("Tools", "`coverage.tools` or `coverage.tool_files`", "tool_calls"),
    "flows": ("Flows", "`coverage.flows` or `coverage.flow_files`", "events"),
    "steps": ("Flow steps", "`coverage.flow_files`", "events"),
    "commands": ("Commands", "`coverage.commands`", "events"),
}


def coverage(
    shell: Shell,
    names: options.Runs = None,
    target: options.OfTarget = None,
    local: options.Local = False,
    config: options.ConfigPath = None,
    as_json: options.Json = False,
) -> None:
    """Show which tools, flows, flow steps and commands the cases exercised, and which never."""
    path = find_config(config) if names else require_config(config)
    with invocation_for(shell).open_project(RunRequest(config=path)) if path else nullcontext() as project:
        declared = inventory(project.config) if project else Inventory()
        if project and not names:
            runs = [past_runs.main_run(project, choose_target(target, local), shell.warn)]
        else:
            runs = past_runs.named(names or [], project_folder(config))
    _show(shell, runs, measure(runs, declared), as_json=as_json)


def _show(shell: Shell, runs: Sequence[StoredRun], areas: dict[str, Area], *, as_json: bool) -> None:
    ids = [stored.run.id for stored in runs]
    if as_json:
        shell.out.json({"schema": SCHEMA, "runs": ids, **{name: asdict(area) for name, area in areas.items()}})
        return
    out = shell.out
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
            out.line(
                (title, "bold"), f": {len(area.exercised):,} of {area.declared:,} ({rounding.percent(area.share)})"
            )
        marked = [
            *((item, "failed", "") for item in area.never),
            *((item, "noted", ", not declared" * bool(area.declared)) for item in area.undeclared),
            *((item, "met", "") for item in area.exercised),
        ]
        width = min(60, max((len(item.name) for item, _, _ in marked), default=0))
        for item, mark, note in marked[:MOST_LINES]:
            out.line("  ", MARKS[mark], f" {one_line(item.name):<{width}}  ", (_use(item) + note, "dim"))
        out.end_list(len(marked))


def _use(item: CoveredItem) -> str:
    if not item.cases:
        return f"never  {item.place}" if item.place else "never"
    return count(item.cases, "case") + (", none that passes" if not item.passing_cases else "")
