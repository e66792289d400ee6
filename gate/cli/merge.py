"""gate merge"""

import contextlib
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit

from gate.cli import github, langfuse, options
from gate.cli.job import finish, play
from gate.cli.shell import shell
from gate.config.loader import find_config
from gate.core.errors import InputError, refuse
from gate.reports.terminal import show_start
from gate.runs import merge as shards
from gate.runs import sitting as sittings
from gate.runs import store
from gate.runs.conclusion import Ending, conclude
from gate.runs.request import Request
from gate.verdict.referee import Referee


def merge(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="The folder of each shard, or one above them.")],
    out: options.Out = None,
    config: options.ConfigPath = None,
    verbose: options.Verbose = False,
    report_only: options.ReportOnly = False,
) -> None:
    """Join the shards of a run into one verdict. Any further trials are played from this checkout."""
    try:
        raise Exit(_merge(folders, out, config, verbose=verbose, report_only=report_only))
    except InputError as error:
        github.refused(Request(config=(config or Path("gate.yaml")).resolve()), error)
        raise


def _merge(folders: list[Path], out: Path | None, config: Path | None, *, verbose: bool, report_only: bool) -> int:
    here = shell()
    found = shards.shard_folders([folder.resolve() for folder in folders], out and out.resolve())
    plan = shards.joined_plan(found)
    plan.run.report_only = plan.run.report_only or report_only
    path = find_config(config) if config else shards.find_own_config(plan, here.env)
    folder = out.resolve() if out else store.runs_folder(path.parent if path else Path.cwd()) / plan.run.id
    if folder in found:
        raise refuse("--out is the folder of a shard", "choose another", str(folder))
    if path:
        here_and_now = replace(plan.request, config=path, context=replace(plan.run.context))
        github.adjust(here_and_now)
        plan.run.context.job, plan.run.context.url = here_and_now.context.job, here_and_now.context.url
    show_start(here.out, plan.run)
    with contextlib.ExitStack() as stack:
        sitting = stack.enter_context(sittings.begin(plan, folder, path and path.parent, here.redactor))
        ending = Ending("; ".join(shards.copy_trials(found, sitting)) or None)
        exporter = langfuse.open_for_merge(plan, path, found, sitting)
        if not ending.stopped and Referee(plan.subjects, sitting.tally.ledger, plan.rules).review().orders:
            setup = stack.enter_context(shards.reopen(plan, path, folder, here.env, here.redactor))
            ending = play(setup, sitting, exporter)
        run = conclude(plan, sitting.tally, ending)
        if any((shard / "load.json").exists() for shard in found):
            from gate.cli.load import join_load_test

            join_load_test(run, found, folder)
        return finish(run, sitting, ending, exporter, verbose=verbose)
