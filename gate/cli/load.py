"""gate load, and the load test inside a run."""

import contextlib
import math
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

from gate import __version__
from gate.cases.discovery import project_cases
from gate.cases.filtering import paths_among, pick
from gate.cli import github, options
from gate.cli.job import store_reports
from gate.cli.shell import shell
from gate.config.load import MOST_USERS
from gate.config.loader import require_config
from gate.core import codec
from gate.core.case import Case
from gate.core.errors import CannotTell, InputError, refuse
from gate.core.files import write_atomically
from gate.core.load import LOAD_FILE, LoadResult
from gate.core.request import RunRequest
from gate.core.run import Run, Status
from gate.load.execution import execute
from gate.load.overhead import allow_files
from gate.load.plan import LoadPlan, choose_cases, plan_load
from gate.reports.load_terminal import show_load
from gate.reports.load_wording import summary
from gate.reports.terminal import show_run
from gate.runner.conclusion import Ending
from gate.runner.prepare import RunSetup
from gate.runner.project import Project, open_project
from gate.runner.signals import signals_held
from gate.store import runs
from gate.store.journal import Journal

_ABOVE_ZERO = ("duration", "rate", "max_p95_ms")


def load(
    words: options.Words = None,
    users: Annotated[int | None, Option(min=1, max=MOST_USERS, metavar="N", help="Conversations at once.")] = None,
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
    request = RunRequest(
        config=require_config(config),
        words=words or [],
        tags=options.tags_of(tags),
        base=base,
        accept=accept,
        target=options.target_of(target, local),
        report_only=report_only,
        out=out and out.resolve(),
    )
    raise Exit(_load_job(request, flags))


def check_load_test(setup: RunSetup) -> None:
    """Refuse a run's load test before any case is played."""
    _plan(setup.project, setup.plan.request, setup.load_cases, {})


def add_load_test(run: Run, setup: RunSetup, folder: Path, ending: Ending) -> None:
    """Play the run's load cases, write load.json, and make the result part of the verdict."""
    if run.shard and run.shard[0] != 1:  # shards that all pressed at once would measure each other
        return
    began = time.monotonic()
    try:
        _save(folder, _unmeasured("the load test has not finished", Status.RUNNING))
        plan = _plan(setup.project, setup.plan.request, setup.load_cases, {})
        result = execute(plan, ending, shell().out.line, run.usage.known_cost)
    except (InputError, CannotTell) as error:  # the cases have been paid for, so their reports must still be written
        result = _unmeasured(f"the load test could not be played: {error}")
    run.seconds = round(run.seconds + time.monotonic() - began, 3)
    if ending.signal:
        run.status = Status.INTERRUPTED
    with signals_held(ending):
        _adopt(run, result, folder)


def join_load_test(run: Run, shard_folders: Sequence[Path], folder: Path) -> None:
    """Carry the load test of the shard that played it into the merged run."""
    for shard in shard_folders:
        if (shard / LOAD_FILE).exists():
            result = runs.load_stored(LoadResult, shard / LOAD_FILE)
            _adopt(run, result, folder)
            return


def _load_job(request: RunRequest, flags: dict[str, Any]) -> int:
    here, home = shell(), request.config.parent
    run = Run(id=runs.new_run_id(), name=home.name, context=request.context, started=time.time(), version=__version__)
    run.report_only, run.target = request.report_only, request.target
    folder = request.out or runs.runs_folder(home) / run.id
    ending = Ending()
    with contextlib.ExitStack() as stack:
        try:
            github.guard(request)
            project = stack.enter_context(open_project(request, here.env, here.redactor))
            run.name, run.warnings = project.name, list(project.warnings)
            cases = project_cases(project.config, project.root, extra=paths_among(request.words, home)).require()
            picked = pick(cases, request.words, request.tags, home).cases
            plan: LoadPlan | CannotTell = _plan(project, request, choose_cases(picked, request), flags)
        except CannotTell as error:  # reported like any other, so that no earlier green report is left standing
            plan = error
        stack.enter_context(runs.claim(folder, home))
        runs.clear(folder)
        journal = stack.enter_context(Journal(folder, write=True))
        if isinstance(plan, CannotTell):
            result = _unmeasured(str(plan))
        else:
            run.baseline, run.baseline_note = plan.baseline.kind, plan.baseline.note
            result = execute(plan, ending, here.out.line)
        with signals_held(ending):
            run.status = result.status
            run.seconds = round(time.time() - run.started, 3)
            _adopt(run, result, folder)
            run = here.redactor.value(run)
            store_reports(run, folder, journal)
            show_run(here.out, run, journal.read, folder)
    return 128 + ending.signal if ending.signal else run.exit_code


def _given(**flags: Any) -> dict[str, Any]:
    given = {key: value for key, value in flags.items() if value is not None}
    for key, value in given.items():
        if not math.isfinite(value) or value < 0 or (value == 0 and key in _ABOVE_ZERO):
            least = "above 0" if key in _ABOVE_ZERO else "of 0 or more"
            raise refuse(f"--{key.replace('_', '-')} cannot be {value:g}", f"give a number {least}")
    return given


def _plan(project: Project, request: RunRequest, cases: Sequence[Case], flags: dict[str, Any]) -> LoadPlan:
    plan = plan_load(project, request, cases, flags)
    allow_files(max(stage.workload.users for stage in plan.stages) * (2 if plan.baseline.agent else 1))
    return plan


def _unmeasured(why: str, status: Status = Status.FAILED) -> LoadResult:
    return LoadResult(status=status, unknowns=[why])


def _save(folder: Path, result: LoadResult) -> None:
    write_atomically(folder / LOAD_FILE, (codec.dump(result, indent=1), b"\n"))


def _adopt(run: Run, result: LoadResult, folder: Path) -> None:
    result = shell().redactor.value(result)
    show_load(shell().out, result)
    try:
        _save(folder, result)
    except CannotTell as error:
        run.unknowns.append(str(error))
    run.load = summary(result)
    run.selection = run.selection or run.load
    result.add_to(run)
