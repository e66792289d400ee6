"""Opens a run's folder for writing, either for a new run or to resume one."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from gate.core import codec
from gate.core.errors import CannotTell, FaultKind, refuse
from gate.core.files import write_atomically
from gate.core.request import RunRequest
from gate.core.run import Run
from gate.core.secrets import Redactor
from gate.core.spend import total
from gate.core.text import MASK
from gate.core.trial import Purpose, Side, Trial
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

TrialKey = tuple[str, Side, int, Purpose]


@dataclass(frozen=True, slots=True)
class RunFolder:
    path: Path
    journal: Journal
    tally: Tally
    # On a resume, the conversations that only lack their judging: the offset of each, and what it has cost.
    unjudged: dict[TrialKey, tuple[int, float]] = field(default_factory=dict)

    def take_unjudged(self, trial: Trial) -> float:
        """Give the trial its stored conversation, if there is one to judge. Returns the dollars already spent on it."""
        if (found := self.unjudged.pop(_key(trial), None)) is None:
            return 0.0
        stored = self.journal.read(found[0])
        trial.transcript, trial.checks, trial.judgement = stored.transcript, stored.checks, stored.judgement
        trial.conversation_id = stored.conversation_id
        return found[1]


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
    # Main's history has grown since, and the trials so far were chosen by what it held then.
    plan.subjects, plan.replays_pending = stored.subjects, stored.replays_pending
    if not stored.rules.look:  # the first release may have begun the run, and its tests chose the trials so far
        plan.rules = replace(plan.rules, look=None, max_trials=stored.rules.max_trials)
    with claim_folder(folder), Journal(folder, write=True) as journal:
        opened = RunFolder(folder, journal, Tally())
        for offset, trial in journal:
            if not _is_worth_another_try(trial, new_limits=new_limits):
                opened.tally.add(offset, trial)
                continue
            opened.tally.count_spending(trial)
            if _can_be_judged(trial):
                _, earlier = opened.unjudged.get(_key(trial), (0, 0.0))
                opened.unjudged[_key(trial)] = offset, earlier + total(trial.spend.values()).known_cost
        clear_folder(folder, ("junit.xml", "comment.md", "report.html"))
        save_run(folder, replace(stored.run, cases=[], reasons=["the run has not finished"]))
        yield opened


def note_written_files(plan: Plan, project: Project, folder: Path) -> None:
    """Store which data files changed while the run played, so that they do not keep it from being resumed."""
    if (written := changed_data(plan, project)) != plan.written:
        with contextlib.suppress(CannotTell):  # a full disk must not cost the reports
            write_atomically(folder / "plan.json", codec.dump(replace(load_plan(folder), written=written)))


def select_as_before(project: Project, request: RunRequest, folder: Path) -> None:
    """Select cases by what had changed and failed when the run began, and play the same versions from Langfuse."""
    plan = load_plan(folder)
    project.pins.keep_those_of(plan.run)
    project.changed = frozenset(plan.changed)  # the agent may have written others since
    request.ids = plan.request.ids if request.failed else request.ids


def _is_worth_another_try(trial: Trial, *, new_limits: bool) -> bool:
    """Whether the trial measured nothing because a server was down, or because of a limit that may now be higher."""
    if trial.error is None:
        return False
    if trial.error.kind in _LIMITS:
        return new_limits
    return trial.error.kind in _WORTH_ANOTHER_TRY or trial.error.source != "agent"


def _can_be_judged(trial: Trial) -> bool:
    """Whether its whole conversation is stored as it was. A judge must not miss a leak because that was masked."""
    return bool(trial.error and trial.error.source == "judge") and MASK.encode() not in codec.dump(trial.transcript)


def _key(trial: Trial) -> TrialKey:
    return trial.case_id, trial.side, trial.index, trial.purpose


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
