"""Opens a run's folder for writing, either for a new run or to resume one."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from gate.core import codec
from gate.core.errors import CannotTell, FaultKind, refuse
from gate.core.files import write_atomically
from gate.core.run import Run
from gate.core.secrets import Redactor
from gate.core.trial import Trial
from gate.reports.files import write_reports
from gate.runner.fingerprints import changed_data
from gate.runner.project import Project
from gate.runner.tally import Tally
from gate.store.journal import Journal
from gate.store.plan import Plan, load_plan
from gate.store.runs import claim_folder, clear_folder, save_run

_WORTH_ANOTHER_TRY = frozenset(
    {
        FaultKind.UNREACHABLE,
        FaultKind.UNAVAILABLE,
        FaultKind.TIMEOUT,
        FaultKind.RATE_LIMITED,
        FaultKind.QUOTA,
        FaultKind.REJECTED,
        FaultKind.MAX_RUN_COST,
    }
)
_LIMITS = (FaultKind.MAX_COST, FaultKind.MAX_MESSAGES)


@dataclass(frozen=True, slots=True)
class RunFolder:
    path: Path
    journal: Journal
    tally: Tally


@contextlib.contextmanager
def open_empty_folder(folder: Path, project_folder: Path | None) -> Iterator[RunFolder]:
    """Lock the folder, remove the files of any earlier run, and start a new journal."""
    with claim_folder(folder, project_folder):
        clear_folder(folder)
        with Journal(folder, write=True) as journal:
            yield RunFolder(folder, journal, Tally())


@contextlib.contextmanager
def begin_run(plan: Plan, folder: Path, project_folder: Path | None, redactor: Redactor) -> Iterator[RunFolder]:
    with open_empty_folder(folder, project_folder) as opened:
        write_atomically(folder / "plan.json", codec.dump(redactor.value(plan)))
        save_run(folder, redactor.value(replace(plan.run, cases=[], reasons=["the run has not finished"])))
        yield opened


@contextlib.contextmanager
def resume_run(plan: Plan, project: Project, folder: Path) -> Iterator[RunFolder]:
    """Reopen a run. Raises InputError if its cases, config, options or code have changed since it began."""
    stored = load_plan(folder)
    changed = plan.differs_from(stored) + ["the shard"] * (plan.run.shard != stored.run.shard)
    if not changed:
        changed = [path for path in changed_data(stored, project) if path not in stored.written][:5]
    if changed:
        cause = f"cannot be resumed: {' and '.join(changed)} changed since it began"
        raise refuse(cause, "undo that and use the same options, or run again without --resume", str(folder))
    new_limits = plan.inputs != stored.inputs
    plan.run.id, plan.inputs, plan.data, plan.written = stored.run.id, stored.inputs, stored.data, stored.written
    with claim_folder(folder), Journal(folder, write=True) as journal:
        tally = Tally()
        for offset, trial in journal:
            if _was_an_outage(trial) or (new_limits and trial.error and trial.error.kind in _LIMITS):
                tally.count_spending(trial)
            else:
                tally.add(offset, trial)
        clear_folder(folder, ("junit.xml", "comment.md", "report.html"))
        save_run(folder, replace(stored.run, cases=[], reasons=["the run has not finished"]))
        yield RunFolder(folder, journal, tally)


def note_written_files(plan: Plan, project: Project, folder: Path) -> None:
    """Store which data files changed while the run played, so that they do not keep it from being resumed."""
    if (written := changed_data(plan, project)) != plan.written:
        with contextlib.suppress(CannotTell):  # a full disk must not cost the reports
            write_atomically(folder / "plan.json", codec.dump(replace(load_plan(folder), written=written)))


def select_as_before(project: Project, folder: Path) -> None:
    """Select cases by the files that had changed when the run began. The agent may have written others since."""
    project.changed = frozenset(load_plan(folder).changed)


def _was_an_outage(trial: Trial) -> bool:
    """Whether the trial measured nothing because a server was down, so that a resumed run plays it again."""
    return trial.error is not None and (trial.error.kind in _WORTH_ANOTHER_TRY or trial.error.source != "agent")


def store_reports(run: Run, folder: Path, journal: Journal) -> None:
    """Write run.json and the reports. If the disk is full, the verdict says so, and a block stays a block."""
    try:
        save_run(folder, run)
        write_reports(folder, run, journal.read)
    except CannotTell as error:
        run.unknowns.append(str(error))
        run.update_verdict()
        with contextlib.suppress(CannotTell):
            save_run(folder, run)
            write_reports(folder, run, journal.read)
