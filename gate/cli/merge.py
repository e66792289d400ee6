"""gate merge"""

import contextlib
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit

from gate.changes.git import Repo
from gate.cli import github, langfuse, options
from gate.cli.failed_start import failures_reported
from gate.cli.job import finish, play
from gate.cli.shell import shell
from gate.config.loader import NAMES, require_config
from gate.core.errors import InputError, refuse
from gate.core.request import RunRequest
from gate.reports.terminal import show_start
from gate.runner import merge as shards
from gate.runner import run_folder as sittings
from gate.runner.conclusion import Ending, conclude
from gate.store import runs
from gate.verdict.scheduler import Scheduler


def merge(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="The folder of each shard, or one above them.")],
    out: options.Out = None,
    config: options.ConfigPath = None,
    verbose: options.Verbose = False,
    report_only: options.ReportOnly = False,
) -> None:
    """Join the shards of a run into one verdict. Any further trials are played from this checkout."""
    request = RunRequest(
        config=(config or Path(NAMES[0])).resolve(), out=out and out.resolve(), report_only=report_only
    )
    with failures_reported(request):
        raise Exit(merge_job(folders, request, config, verbose=verbose))


def merge_job(folders: list[Path], request: RunRequest, config: Path | None, *, verbose: bool) -> int:
    """`request` is made to name the shards' config and target, so that a failure replaces the right comment."""
    here = shell()
    folders = [folder.resolve() for folder in folders]
    found = shards.shard_folders(folders, request.out)
    _follow_shards(request, folders, found)
    if request.out in found:
        raise refuse("--out is the folder of a shard", "choose another", str(request.out))
    if config:
        request.config = require_config(config)
    plan = shards.joined_plan(found)
    request.report_only = request.report_only or all(runs.load_run(shard).report_only for shard in found)
    plan.run.report_only = request.report_only
    path = request.config if request.config.is_file() else None
    folder = request.out = request.out or runs.runs_folder(path.parent if path else Path.cwd()) / plan.run.id
    if path:
        github.adjust(replace(plan.request, config=path, context=request.context))
    else:
        github.describe(request)
    if request.context.job is not None:
        plan.run.context.job, plan.run.context.url = request.context.job, request.context.url
    show_start(here.out, plan.run)
    with contextlib.ExitStack() as stack:
        run_folder = stack.enter_context(sittings.begin(plan, folder, path and path.parent, here.redactor))
        ending = Ending("; ".join(shards.copy_trials(found, run_folder)) or None)
        exporter = langfuse.open_for_merge(plan, path, found, run_folder)
        if not ending.stopped and Scheduler(plan.subjects, run_folder.tally.ledger, plan.rules).review().orders:
            setup = stack.enter_context(shards.reopen(plan, path, folder, here.env, here.redactor))
            ending = play(setup, run_folder, exporter)
        run = conclude(plan, run_folder.tally, ending)
        if any((shard / "load.json").exists() for shard in found):
            from gate.cli.load import join_load_test

            join_load_test(run, found, folder)
        return finish(run, run_folder, ending, exporter, verbose=verbose)


def _follow_shards(request: RunRequest, folders: list[Path], found: list[Path]) -> None:
    """Go by the first shard that can be read. One that played nothing has left a run, but no plan."""
    repo = Repo.find(Path.cwd(), shell().env)
    root = repo.root if repo else Path.cwd()
    for shard in found:
        with contextlib.suppress(InputError):
            theirs = sittings.load_plan(shard).request
            request.config, request.target = root / theirs.config, theirs.target
            return
    for file in (file for folder in folders for file in sorted(folder.rglob("run.json"))):
        with contextlib.suppress(InputError):
            if (run := runs.load_run(file.parent)).shard:
                request.config, request.target = root / run.context.folder / request.config.name, run.target
                return
