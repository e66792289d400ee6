"""Reads past runs, those that were killed included, and chooses the ones that describe today's agent."""

import contextlib
import itertools
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from gate.core.errors import InputError, refuse
from gate.core.files import write_atomically
from gate.core.run import Run, Status
from gate.core.text import count
from gate.core.trial import Outcome, Purpose, Side, Trial
from gate.reports import html
from gate.reports.files import write_reports
from gate.runner.conclusion import Ending, conclude
from gate.runner.project import Project
from gate.runner.tally import Tally
from gate.store.journal import Journal
from gate.store.plan import load_plan
from gate.store.runs import NO_RUNS, claim_folder, find_run, load_run, save_run, stored_folders

_MOST_RECENT = 50  # older runs say little about today's agent


@dataclass(frozen=True, slots=True)
class StoredRun:
    folder: Path
    run: Run
    recovered: bool = False  # run.json was never finished, and `run` was worked out from the trials


def read(folder: Path) -> StoredRun:
    has_plan = (folder / "plan.json").exists()
    if has_plan and not (folder / "run.json").exists():
        return StoredRun(folder, _recover(folder, running=False), recovered=True)
    run = load_run(folder)
    if has_plan and run.status in (Status.RUNNING, Status.INTERRUPTED) and not run.cases:
        return StoredRun(folder, _recover(folder, running=run.status is Status.RUNNING), recovered=True)
    return StoredRun(folder, run)


def _recover(folder: Path, *, running: bool) -> Run:
    """Work out the run from its journal, as if it had been interrupted after its last trial."""
    plan, tally = load_plan(folder), Tally()
    ended = plan.run.started
    with Journal(folder) as journal:
        final = {_place(trial): offset for offset, trial in journal}  # a resumed run plays its outages again
        for offset, trial in journal:
            ended = max(ended, trial.ended)
            if final.get(_place(trial)) == offset:
                tally.add(offset, trial)
            else:
                tally.count_spending(trial)
        run = conclude(plan, tally, Ending(interrupted=True), journal.read)
    run.seconds = round(ended - run.started, 3)
    if running:
        run.status = Status.RUNNING
        run.unknowns[0] = f"{count(run.totals.trials, 'trial has', 'trials have')} ended so far"
        for case in run.cases:
            if case.outcome is Outcome.SKIPPED:
                case.why = "not played yet"
        run.update_verdict()
    return run


def _place(trial: Trial) -> tuple[str, Side, int, Purpose | None]:
    """Replays and old versions are each numbered from 0, apart from the case's live trials."""
    series = trial.purpose if trial.purpose in (Purpose.REPLAY, Purpose.OLD_VERSION) else None
    return trial.case_id, trial.side, trial.index, series


def newest_first(home: Path, warn: Callable[[str], None]) -> Iterator[StoredRun]:
    """Read the stored runs one at a time. A damaged run is skipped with a warning."""
    for folder in reversed(stored_folders(home)):
        try:
            yield read(folder)
        except InputError as error:
            warn(str(error))


def fullest(runs: Sequence[StoredRun], case_ids: Collection[str]) -> StoredRun | None:
    """The completed run that played the most of these cases, or the first such run. Shards do not count."""
    whole = [each for each in runs if each.run.status is Status.COMPLETED and each.run.cases and not each.run.shard]
    return max(whole, key=lambda each: sum(case.id in case_ids for case in each.run.cases), default=None)


def draft_trials(stored: StoredRun) -> Iterator[Trial]:
    """The draft's trials of each case, read one at a time. Those of a case that is the same as main are replays."""
    with Journal(stored.folder) as journal:
        for case in stored.run.cases:
            yield from (journal.read(trial.offset) for trial in case.draft if trial.offset is not None)


def named(names: Sequence[str], home: Path) -> list[StoredRun]:
    """The runs that the user named, newest first."""
    folders = dict.fromkeys(find_run(name, home) for name in names)
    return sorted(map(read, folders), key=lambda each: -each.run.started)


def recent(project: Project, target: str | None, warn: Callable[[str], None]) -> list[StoredRun]:
    """The project's latest runs against this target, newest first."""
    stored = newest_first(project.config.folder, warn)
    ours = (each for each in stored if (each.run.name, each.run.target) == (project.name, target))
    return list(itertools.islice(ours, _MOST_RECENT))


def main_run(project: Project, target: str | None, warn: Callable[[str], None]) -> StoredRun:
    """The recent run that played the most of today's cases."""
    project.config.agent(target)  # refuses a target that does not exist
    if main := fullest(recent(project, target, warn), current_cases(project)):
        return main
    raise refuse("no completed run is stored", NO_RUNS)


def current_cases(project: Project) -> dict[str, bool]:
    """The ids of the cases that a full run would play today, and whether each is critical."""
    cases = project.cases().require()
    return {case.id: bool(case.critical) for case in cases if case.enabled and not case.load}


def rebuild_reports(folder: Path, *, full: bool) -> None:
    """Write report.html again, and the other reports too if the run never wrote them."""
    stored = read(folder)
    run = stored.run
    with contextlib.ExitStack() as stack:
        journal = stack.enter_context(Journal(folder))
        if run.status is not Status.RUNNING:  # a run that is under way writes these itself
            stack.enter_context(claim_folder(folder))
            if stored.recovered:
                save_run(folder, run)
            if stored.recovered or not all((folder / name).exists() for name in ("junit.xml", "comment.md")):
                write_reports(folder, run, journal.read)
                if not full:
                    return
        room = None if full else html.MAX_CONVERSATION_BYTES
        write_atomically(folder / "report.html", html.render(run, journal.read, folder, room))
