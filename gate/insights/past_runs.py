"""Past runs: finding them by name, reading one that was killed, and choosing those that count as evidence."""

import signal
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from gate.core.errors import InputError
from gate.core.run import Run, Status
from gate.core.text import count
from gate.core.trial import Outcome, Purpose, Side, Trial
from gate.store import runs as store
from gate.store.journal import Journal


@dataclass(frozen=True, slots=True)
class StoredRun:
    folder: Path
    run: Run
    recovered: bool = False  # run.json was never finished, and `run` was worked out from the trials


def read(folder: Path) -> StoredRun:
    has_plan = (folder / "plan.json").exists()
    if has_plan and not (folder / "run.json").exists():
        return StoredRun(folder, _recover(folder, running=False), recovered=True)
    run = store.load_run(folder)
    if has_plan and run.status in (Status.RUNNING, Status.INTERRUPTED) and not run.cases:
        return StoredRun(folder, _recover(folder, running=run.status is Status.RUNNING), recovered=True)
    return StoredRun(folder, run)


def _recover(folder: Path, *, running: bool) -> Run:
    """What the run would have concluded, had it been stopped after its last trial."""
    from gate.runner.conclusion import Ending, conclude
    from gate.runner.run_folder import load_plan
    from gate.runner.tally import Tally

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
    run = conclude(plan, tally, Ending(signal=signal.SIGKILL))
    run.seconds = round(ended - run.started, 3)
    if running:
        run.status = Status.RUNNING
        run.unknowns[0] = f"{count(run.totals.trials, 'trial has', 'trials have')} ended so far"
        for case in run.cases:
            if case.outcome is Outcome.SKIPPED:
                case.why = "not played yet"
        run.settle()
    return run


def _place(trial: Trial) -> tuple[str, Side, int, bool]:
    return trial.case_id, trial.side, trial.index, trial.purpose is Purpose.OLD_VERSION


def newest_first(home: Path, warn: Callable[[str], None]) -> Iterator[StoredRun]:
    """One at a time. A damaged run is passed over with a warning."""
    for folder in reversed(store.stored_folders(home)):
        try:
            yield read(folder)
        except InputError as error:
            warn(str(error))


def fullest(runs: Sequence[StoredRun], case_ids: Collection[str]) -> StoredRun | None:
    """The completed run that played most of these cases; among equals the first. A shard is only part of a run."""
    whole = [each for each in runs if each.run.status is Status.COMPLETED and each.run.cases and not each.run.shard]
    return max(whole, key=lambda each: sum(case.id in case_ids for case in each.run.cases), default=None)


def draft_trials(stored: StoredRun) -> Iterator[Trial]:
    """Those that the run counts, one at a time."""
    with Journal(stored.folder) as journal:
        for case in stored.run.cases:
            yield from (journal.read(trial.offset) for trial in case.draft if trial.offset is not None)
