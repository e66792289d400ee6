"""Past runs: finding them by name, reading one that was killed, and choosing those that count as evidence."""

import os
import signal
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from gate.core.errors import InputError, refuse
from gate.core.run import RUN_FILES, Run, Status
from gate.core.text import count
from gate.core.trial import Outcome, Purpose, Side, Trial
from gate.runs import store
from gate.runs.journal import Journal

NO_RUNS = "make one with `gate run`"
_FROM_THE_END = {"latest": 1, "last": 1, "previous": 2}


@dataclass(frozen=True, slots=True)
class Stored:
    folder: Path
    run: Run
    recovered: bool = False  # run.json was never finished, and `run` was worked out from the trials


def find(word: str, home: Path) -> Path:
    """The folder that a word names: a path, an id or a unique part of one, `latest` or `previous`."""
    path = Path(word)
    for folder in (path.parent if path.name in RUN_FILES else path, store.runs_folder(home) / word):
        if word and any(os.path.isfile(folder / name) for name in ("run.json", "plan.json")):
            return folder.resolve()
    folders = store.stored_folders(home)
    if word in _FROM_THE_END:
        if len(folders) < _FROM_THE_END[word]:
            raise refuse(f"there is no {word} run", NO_RUNS)
        return folders[-_FROM_THE_END[word]]
    found = [folder for folder in folders if word and word in _id_of(folder)]
    if len(found) == 1:
        return found[0]
    if found:
        raise refuse(f'"{word}" is part of the id of {count(len(found), "run")}', "give more of it")
    raise refuse(f'there is no run "{word}"', "name an id from `gate runs`, or a folder that `gate run` wrote")


def _id_of(folder: Path) -> str:
    try:
        return store.load_stored(_Named, folder / "run.json").id
    except InputError:
        return ""


@dataclass(slots=True)
class _Named:
    id: str


def read(folder: Path) -> Stored:
    has_plan = (folder / "plan.json").exists()
    if has_plan and not (folder / "run.json").exists():
        return Stored(folder, _recover(folder, running=False), recovered=True)
    run = store.load_run(folder)
    if has_plan and run.status in (Status.RUNNING, Status.INTERRUPTED) and not run.cases:
        return Stored(folder, _recover(folder, running=run.status is Status.RUNNING), recovered=True)
    return Stored(folder, run)


def _recover(folder: Path, *, running: bool) -> Run:
    """What the run would have concluded, had it been stopped after its last trial."""
    from gate.runs.conclusion import Ending, conclude
    from gate.runs.sitting import load_plan
    from gate.runs.tally import Tally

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


def newest_first(home: Path, warn: Callable[[str], None]) -> Iterator[Stored]:
    """One at a time. A damaged run is passed over with a warning."""
    for folder in reversed(store.stored_folders(home)):
        try:
            yield read(folder)
        except InputError as error:
            warn(str(error))


def fullest(runs: Sequence[Stored], case_ids: Collection[str]) -> Stored | None:
    """The completed run that played most of these cases; among equals the first. A shard is only part of a run."""
    whole = [each for each in runs if each.run.status is Status.COMPLETED and each.run.cases and not each.run.shard]
    return max(whole, key=lambda each: sum(case.id in case_ids for case in each.run.cases), default=None)


def draft_trials(stored: Stored) -> Iterator[Trial]:
    """Those that the run counts, one at a time."""
    with Journal(stored.folder) as journal:
        for case in stored.run.cases:
            yield from (journal.read(trial.offset) for trial in case.draft if trial.offset is not None)
