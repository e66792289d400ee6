"""gate runs, report, scorecard and coverage"""

import contextlib
import itertools
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from gate.cli import history_output as output
from gate.cli import options
from gate.cli.shell import shell
from gate.config.loader import find_config, require_config
from gate.core.errors import CannotTell, InputError, refuse
from gate.core.files import write_atomically
from gate.core.run import Status
from gate.insights import past_runs
from gate.insights.past_runs import StoredRun
from gate.store import runs as store
from gate.store.comparison import difference
from gate.store.journal import Journal
from gate.store.lookup import NO_RUNS, find_run

if TYPE_CHECKING:
    from gate.runner.project import Project

_MOST_EVIDENCE = 50  # runs; older ones say little about today's agent
_NAMING = "An id or part of one, a folder, `latest` or `previous`."
Evidence = Annotated[
    list[str] | None,
    Argument(metavar="[RUN]...", help=f"{_NAMING} Default: the stored runs.", show_default=False),
]
OfTarget = Annotated[str | None, Option("--target", help="Read the runs against this entry of `targets`.")]


def runs(
    names: Annotated[list[str] | None, Argument(metavar="[A [B]]", help=_NAMING, show_default=False)] = None,
    limit: Annotated[int, Option("--limit", "-n", min=0, help="List this many; 0 for all.")] = 20,
    config: options.ConfigPath = None,
    as_json: options.Json = False,
) -> None:
    """List past runs, newest first, or show what changed from run A to run B."""
    home, names = _home(config), names or []
    if len(names) > 2:
        raise refuse(f"`gate runs` compares two runs, and was given {len(names)}", "name A and B")
    named = [past_runs.read(find_run(name, home)) for name in names]
    if len(named) == 2:
        before, after = named
        output.comparison(before, after, difference(before.run, after.run), as_json=as_json)
        return
    listed = named or itertools.islice(past_runs.newest_first(home, shell().warn), limit or None)
    older = 0 if named or not limit else max(0, len(store.stored_folders(home)) - limit)
    output.runs(listed, older, as_json=as_json)


def report(
    name: Annotated[str, Argument(metavar="[RUN]", help=_NAMING)] = "latest",
    show: Annotated[
        bool | None, Option("--open/--no-open", help="Open it in a browser. Default: at a terminal.")
    ] = None,
    full: Annotated[bool, Option("--full", help="Include every conversation, however large the page gets.")] = False,
    config: options.ConfigPath = None,
) -> None:
    """Rebuild a run's report.html and open it. A run that was killed gets all its reports."""
    here = shell()
    folder = find_run(name, _home(config))
    page = folder / "report.html"
    try:
        _rebuild(folder, full=full)
    except (InputError, CannotTell) as error:
        if full or not page.is_file():
            raise
        here.warn(f"the report is as it was, since it could not be rebuilt: {error}")
    here.out.line(output.path(page))
    if here.out.interactive if show is None else show:
        import webbrowser

        if not webbrowser.open(page.as_uri()):
            here.warn("no browser could be started; open the file yourself")


def _rebuild(folder: Path, *, full: bool) -> None:
    from gate.reports import html
    from gate.reports.files import write_reports

    stored = past_runs.read(folder)
    run = stored.run
    with contextlib.ExitStack() as stack:
        journal = stack.enter_context(Journal(folder))
        if run.status is not Status.RUNNING:  # a live run's files are its own to write
            stack.enter_context(store.claim(folder))
            if stored.recovered:
                store.save_run(folder, run)
            if stored.recovered or not all((folder / name).exists() for name in ("junit.xml", "comment.md")):
                write_reports(folder, run, journal.read)
                if not full:
                    return
        write_atomically(folder / "report.html", html.render(run, journal.read, folder, None if full else html.ROOM))


def scorecard(
    names: Evidence = None,
    target: OfTarget = None,
    local: options.Local = False,
    config: options.ConfigPath = None,
    as_json: options.Json = False,
) -> None:
    """Say whether the stored runs show an agent ready for promotion, and what is missing.

    Exits 0 if it is ready, 1 if a limit is missed, and 3 if evidence is missing.
    """
    from gate.insights.scorecard import assess

    target = options.target_of(target, local)
    with _opened(require_config(config)) as project:
        found = _evidence(project, names or [], target)
        card = assess(project, found[0].run.target if found else target, found, _due(project), time.time())
    output.scorecard(card, as_json=as_json)
    raise Exit(card.exit_code)


def coverage(
    names: Evidence = None,
    target: OfTarget = None,
    local: options.Local = False,
    config: options.ConfigPath = None,
    as_json: options.Json = False,
) -> None:
    """Show which tools, flows, flow steps and commands the cases exercised, and which never."""
    from gate.insights.coverage import measure
    from gate.insights.coverage_sources import Inventory, inventory

    path = find_config(config) if names else require_config(config)
    with _opened(path) if path else contextlib.nullcontext() as project:
        declared = inventory(project.config) if project else Inventory()
        if project and not names:
            main = past_runs.fullest(_evidence(project, [], options.target_of(target, local)), _due(project))
            if main is None:
                raise refuse("no completed run is stored", NO_RUNS)
            found = [main]
        else:
            found = _named(names or [], _home(config))
    output.coverage(found, measure(found, declared), as_json=as_json)


def _home(config: Path | None) -> Path:
    """Runs can be read where there is no gate.yaml, as in a downloaded artifact."""
    path = find_config(config)
    return path.parent if path else Path.cwd()


@contextlib.contextmanager
def _opened(config: Path) -> Iterator["Project"]:
    from gate.core.request import RunRequest
    from gate.runner.project import open_project

    with open_project(RunRequest(config=config), shell().env, shell().redactor) as project:
        yield project


def _named(names: Sequence[str], home: Path) -> list[StoredRun]:
    folders = dict.fromkeys(find_run(name, home) for name in names)
    return sorted(map(past_runs.read, folders), key=lambda each: -each.run.started)


def _evidence(project: "Project", names: Sequence[str], target: str | None) -> list[StoredRun]:
    """Newest first."""
    project.config.agent(target)  # refuses a target that does not exist
    if names:
        return _named(names, project.config.folder)
    stored = past_runs.newest_first(project.config.folder, shell().warn)
    ours = (each for each in stored if (each.run.name, each.run.target) == (project.name, target))
    return list(itertools.islice(ours, _MOST_EVIDENCE))


def _due(project: "Project") -> dict[str, bool]:
    """The cases that a full run plays, and whether each is critical."""
    from gate.cases.discovery import project_cases

    cases = project_cases(project.config, project.root).require()
    return {case.id: bool(case.critical) for case in cases if case.enabled and not case.load}
