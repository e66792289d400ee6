"""Joins the shards of a run into one verdict, and plays any further trials that the verdict needs."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from gate.changes.base import merge_base
from gate.changes.git import Repo, checkout_root
from gate.config.loader import require_config
from gate.core.errors import CannotTell, InputError, Problem, raise_any, refuse
from gate.core.request import RunRequest
from gate.core.run import LOAD_FILE, Run, Status
from gate.core.text import one_line
from gate.core.trial import Side
from gate.runner.conclusion import Ending, conclude
from gate.runner.execution import play_trials
from gate.runner.history_saving import add_to_history
from gate.runner.invocation import Invocation
from gate.runner.job import LoadTests, finish_run
from gate.runner.logs import join_logs, save_logs
from gate.runner.prepare import RunSetup, prepare
from gate.runner.run_folder import RunFolder, begin_run
from gate.store.journal import Journal
from gate.store.plan import Plan, load_plan
from gate.store.runs import load_run, new_run_id, runs_folder
from gate.verdict.decision import decide
from gate.verdict.scheduler import Scheduler


def merge_job(
    folders: Sequence[Path],
    request: RunRequest,
    config: Path | None,
    invocation: Invocation,
    load_tests: Callable[[], LoadTests],
) -> Run:
    """`request` is changed to name the shards' config and target, so that a failure replaces the right comment."""
    folders = [folder.resolve() for folder in folders]
    shards = _shard_folders(folders, request.out)
    _take_config_and_target(request, folders, shards)
    if request.out in shards:
        raise refuse("--out is the folder of a shard", "choose another", str(request.out))
    if config:
        request.config = require_config(config)
    plan = _joined_plan(shards)
    plan.request.promote = request.promote or plan.request.promote
    request.report_only = request.report_only or all(load_run(shard).report_only for shard in shards)
    plan.run.report_only = request.report_only
    config = request.config if request.config.is_file() else None
    request.out = request.out or runs_folder(config.parent if config else Path.cwd()) / plan.run.id
    for listener in invocation.listeners:
        listener.requested(replace(plan.request, config=request.config, context=request.context))
    if request.context.job is not None:
        plan.run.context.job, plan.run.context.url = request.context.job, request.context.url
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(begin_run(plan, request.out, config and config.parent, invocation.redactor))
        ending = Ending("; ".join(_copy_trials(shards, folder)) or None)
        for listener in invocation.listeners:
            listener.merge_started(plan, folder.path, shards, config)
        setup = None
        if not ending.stopped and Scheduler(plan.subjects, folder.tally.evidence, plan.rules).next_order():
            # Trials that would only rule more out are no reason to fail a job that has no checkout or no secrets.
            are_needed = decide(plan.subjects, folder.tally.evidence, plan.rules).looks_worse
            try:
                setup = stack.enter_context(_reopen(plan, config, folder.path, invocation))
                ending = play_trials(setup, folder, invocation)
            except (CannotTell, InputError) as error:
                if are_needed:
                    raise
                ending.stopped = str(error)
            if ending.stopped and not (are_needed or ending.limit):
                ending = _do_without_further_trials(ending)
        run = conclude(plan, folder.tally, ending, folder.journal.read)
        join_logs(shards, run, folder.path)
        if setup:
            add_to_history(setup, folder, run)
            save_logs(setup.project, run, folder.path)
        elif any(side is Side.BASELINE for _, side, _ in folder.tally.refs):
            # The shards may have run on other machines. Without their checkout, the merge has no history to add to.
            with contextlib.suppress(CannotTell, InputError):
                setup = stack.enter_context(_reopen(plan, config, folder.path, invocation))
                add_to_history(setup, folder, run)
        if any((shard / LOAD_FILE).exists() for shard in shards):
            load_tests().merge(run, shards, folder.path)
        return finish_run(run, folder, invocation)


def _do_without_further_trials(ending: Ending) -> Ending:
    warning = f"the merge could not play the trials that would rule out smaller falls: {one_line(str(ending.stopped))}"
    return replace(ending, limit="the merge", outage=False, warnings=[*ending.warnings, warning])


def _take_config_and_target(request: RunRequest, folders: Sequence[Path], shards: Sequence[Path]) -> None:
    """Take them from the first shard that can be read. A shard that could not start has a run.json but no plan."""
    root = checkout_root(Path.cwd())
    for shard in shards:
        with contextlib.suppress(InputError):
            theirs = load_plan(shard).request
            request.config, request.target = root / theirs.config, theirs.target
            return
    for file in (file for folder in folders for file in sorted(folder.rglob("run.json"))):
        with contextlib.suppress(InputError):
            if (run := load_run(file.parent)).shard:
                request.config, request.target = root / run.context.folder / request.config.name, run.target
                return


def _shard_folders(folders: Sequence[Path], out: Path | None) -> list[Path]:
    """A folder that is no run itself is searched for runs, since a downloaded artifact has them in subfolders."""
    found = []
    for folder in folders:
        below = [] if (folder / "plan.json").exists() else sorted(path.parent for path in folder.rglob("plan.json"))
        found += [shard for shard in below if shard != out] or [folder]
    return found


def _joined_plan(folders: Sequence[Path]) -> Plan:
    """One plan for all the shards. Raises InputError if one is missing, repeated or of another run."""
    plans = [load_plan(folder) for folder in folders]
    first = plans[0]
    problems = []
    for folder, plan in zip(folders, plans, strict=True):
        if plan.run.shard is None:
            problems.append(Problem("is not a shard", "merge runs made with --shard I/N", str(folder)))
        elif differences := plan.differs_from(first) + ["the commit"] * (
            plan.run.context.head_sha != first.run.context.head_sha
        ):
            cause = f"is a shard of another run: {' and '.join(differences)} differ from those of {folders[0]}"
            problems.append(Problem(cause, "run every shard on one commit with the same options", str(folder)))
    raise_any(problems)
    shards = first.rules.shards
    times = Counter(plan.run.shard[0] for plan in plans if plan.run.shard)
    for index in range(1, shards + 1):
        if times[index] != 1:
            cause = f"shard {index}/{shards} is {'repeated' if times[index] else 'missing'}"
            raise refuse(cause, "give `gate merge` the folder of each shard once")

    pairs = sorted(
        (pair for plan in plans for pair in zip(plan.run.cases, plan.subjects, strict=True)),
        key=lambda pair: (pair[0].file, pair[0].line),
    )
    run = replace(
        first.run,
        id=new_run_id(),
        shard=None,
        selection=f"{first.run.selection.rpartition('; shard')[0]}, in {shards} shards",
        started=min(plan.run.started for plan in plans),
        cases=[case for case, _ in pairs],
    )
    return replace(
        first,
        run=run,
        subjects=[subject for _, subject in pairs],
        rules=replace(first.rules, partial=False),
        replays_pending=False,
        old_versions=[case_id for plan in plans for case_id in plan.old_versions],
    )


def _copy_trials(folders: Sequence[Path], run_folder: RunFolder) -> list[str]:
    """Copy the shards' trials into the merged run. Gives a sentence for each shard that did not finish."""
    unfinished = []
    for folder in folders:
        with Journal(folder) as journal:
            for _, trial in journal:
                run_folder.tally.add(run_folder.journal.append(trial), trial)
        run = load_run(folder)
        if run.status is not Status.COMPLETED and run.shard and (run.totals.trials == 0 or run.totals.skipped):
            unfinished.append(f"shard {run.shard[0]}/{run.shard[1]} did not finish: {'; '.join(run.reasons)}")
    return unfinished


def find_own_config(plan: Plan) -> Path | None:
    """The gate.yaml that the shards ran with, if this checkout has it."""
    path = checkout_root(Path.cwd()) / plan.request.config
    return path if path.is_file() else None


@contextlib.contextmanager
def _reopen(plan: Plan, config: Path | None, out: Path, invocation: Invocation) -> Iterator[RunSetup]:
    """Open the project to play further trials. Raises if this checkout is not the one that the shards had."""
    if config is None:
        raise CannotTell("the verdict needs further trials; run `gate merge` in a checkout of the shards' commit")
    request = replace(
        plan.request, config=config, out=out, shard=(1, plan.rules.shards), context=replace(plan.run.context)
    )
    repo = Repo.find(config.parent, invocation.env)
    if repo and request.base_commit and not repo.commit(request.base_commit):
        merge_base(repo, request.base_commit)  # fetches it
    with invocation.open_project(request) as project:
        project.pins.keep_those_of(plan.run)
        project.changed = frozenset(plan.changed)
        setup = prepare(project, request, every_shard=True)
        if changed := plan.differs_from(setup.plan):
            cause = f"the verdict needs further trials, and {' and '.join(changed)} here differ from the shards'"
            raise refuse(cause, "run `gate merge` in a checkout of the shards' commit")
        setup.plan = plan
        yield setup
