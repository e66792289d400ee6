"""Makes a recorded baseline, and refuses one that could prove nothing."""

from pathlib import Path

from gate.core.errors import CannotTell, InputError, refuse
from gate.core.request import RunRequest
from gate.core.text import count
from gate.core.trial import Side
from gate.runner.prepare import RunSetup, prepare
from gate.runner.project import Project
from gate.runner.tally import Tally
from gate.store import baseline_file
from gate.verdict.confirm import trials_to_record
from gate.verdict.evidence import COMPLETES


def prepare_recording(project: Project, request: RunRequest, repeat: int | None) -> tuple[Path, RunSetup]:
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


def to_record(setup: RunSetup, tally: Tally) -> baseline_file.Record:
    """Outages are left out. Raises CannotTell where that leaves a case too few trials."""
    config = setup.project.config
    needed = _needed(setup)
    entries = {}
    for case in setup.cases.values():
        trials = [seen for _, seen in sorted(tally.ledger[case.id].draft.items())]
        if sum(seen.votes for seen in trials) < needed:
            index = next(index for index, seen in enumerate(trials) if not seen.votes)
            cause = tally.whys[tally.refs[case.id, Side.DRAFT, index].offset or 0]
            raise CannotTell(f'nothing was recorded: too many trials of "{case.name}" ended in error ({cause})')
        fingerprint = baseline_file.case_fingerprint(case, config, setup.policy.case_threshold)
        entries[case.id] = baseline_file.Entry.of(
            fingerprint, [seen for seen in trials if seen.holds(COMPLETES) is not None]
        )
    judged = any(case.needs_judge or case.script is not None for case in setup.cases.values())
    return baseline_file.Record(
        baseline_file.SCHEMA, baseline_file.judge_fingerprint(config) if judged else None, entries
    )


def _needed(setup: RunSetup) -> int:
    return trials_to_record(len(setup.cases), setup.plan.rules.case_budget)
