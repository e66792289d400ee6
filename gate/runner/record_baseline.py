"""Records a baseline file. It refuses one with too few trials to ever prove a regression."""

import time
from pathlib import Path

from gate.core.errors import CannotTell, InputError, refuse
from gate.core.files import make_folder, write_atomically
from gate.core.request import RunRequest
from gate.core.run import Run
from gate.core.text import count
from gate.core.trial import Side
from gate.runner.conclusion import conclude
from gate.runner.execution import play_trials
from gate.runner.invocation import Invocation
from gate.runner.prepare import RunSetup, prepare
from gate.runner.preview import preview_run
from gate.runner.project import Project
from gate.runner.record_age import recorded_state
from gate.runner.run_folder import begin_run
from gate.runner.tally import Tally
from gate.store import baseline_file
from gate.store.runs import folder_for, save_run
from gate.verdict.evidence import COMPLETES
from gate.verdict.rounds.confirm import trials_to_record


def record_baseline(request: RunRequest, repeat: int | None, invocation: Invocation) -> tuple[Path, Run]:
    """Play every case and write `baseline.file`, unless the run is interrupted. Gives that file and the run."""
    request.draft_only = True
    for listener in invocation.listeners:
        listener.requested(request)
    with invocation.open_project(request) as project:
        file, setup = _prepare(project, request, repeat)
        commit, agent = recorded_state(project)
        plan, preview = setup.plan, preview_run(setup)
        for listener in invocation.listeners:
            listener.planned(setup, preview)
        with begin_run(plan, folder_for(request, plan.run.id), project.config.folder, invocation.redactor) as folder:
            ending = play_trials(setup, folder, invocation)
            run = conclude(plan, folder.tally, ending, folder.journal.read)
            save_run(folder.path, invocation.redactor.value(run))
    if ending.interrupted:
        return file, run
    if ending.stopped:
        raise CannotTell(f"nothing was recorded: {ending.stopped}")
    record = _to_record(setup, folder.tally, commit, agent)
    make_folder(file.parent)
    write_atomically(file, record.lines())
    return file, run


def _prepare(project: Project, request: RunRequest, repeat: int | None) -> tuple[Path, RunSetup]:
    config = project.config
    settings = config.settings.baseline
    if settings.file is None:
        remedy = "add `baseline: {file: baseline.json}` to it"
        raise InputError(config.problem(("baseline",), "names no file for the record", remedy))
    request.repeat = repeat or settings.repeat
    setup = prepare(project, request)
    if request.repeat < (needed := _needed(setup)):
        cause = (
            f"a record of {count(request.repeat, 'trial')} a case is too thin to prove a regression among"
            f" {count(len(setup.cases), 'case')} at a false_block_rate of {setup.policy.false_block_rate:g}"
        )
        raise refuse(cause, f"use --repeat {needed} or more")
    return config.folder / settings.file, setup


def _to_record(setup: RunSetup, tally: Tally, commit: str | None, agent: str | None) -> baseline_file.Record:
    """The trials as a record, without those lost to outages. Raises CannotTell if a case has too few left."""
    config = setup.project.config
    needed = _needed(setup)
    entries = {}
    for case in setup.cases.values():
        trials = [seen for _, seen in sorted(tally.evidence[case.id].draft.items())]
        if sum(seen.has_result for seen in trials) < needed:
            index = next(index for index, seen in enumerate(trials) if not seen.has_result)
            cause = tally.whys[tally.refs[case.id, Side.DRAFT, index].offset or 0]
            raise CannotTell(f'nothing was recorded: too many trials of "{case.name}" ended in error ({cause})')
        fingerprint = baseline_file.case_fingerprint(case, config, setup.policy.case_threshold)
        entries[case.id] = baseline_file.Entry.of(
            fingerprint, [seen for seen in trials if seen.holds(COMPLETES) is not None]
        )
    judged = any(case.needs_judge or case.script is not None for case in setup.cases.values())
    judge = baseline_file.judge_fingerprint(config) if judged else None
    today = time.strftime("%Y-%m-%d", time.gmtime())
    return baseline_file.Record(baseline_file.SCHEMA, judge, entries, commit, today, agent)


def _needed(setup: RunSetup) -> int:
    return trials_to_record(len(setup.cases), setup.plan.rules.case_budget)
