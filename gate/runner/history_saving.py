"""Adds a run's live trials of main to the history, unless they measured nothing."""

from collections.abc import Collection
from dataclasses import dataclass, field

from gate.core.run import Run
from gate.core.trial import Outcome, Purpose, Side
from gate.runner.history import KnownCase
from gate.runner.prepare import RunSetup
from gate.runner.run_folder import RunFolder
from gate.store.history import HistoryUnusable
from gate.store.history_entry import CaseHistory, StoredOutcome, StoredRecording
from gate.verdict.evidence import COMPLETES, TrialSummary
from gate.verdict.unmeasured import FEWEST_CASES


@dataclass(slots=True)
class _NewTrials:
    outcomes: list[StoredOutcome] = field(default_factory=list)
    recordings: list[StoredRecording] = field(default_factory=list)
    offsets: dict[float, int] = field(default_factory=dict)  # where the journal has each recording


def add_to_history(setup: RunSetup, folder: RunFolder, run: Run) -> None:
    """Store what the run learnt about main. A history that cannot be read or written becomes a notice of the run."""
    notice = setup.history.notice
    try:
        if setup.history.may_store and measured_main(setup, folder):
            store_trials(setup, folder)
    except HistoryUnusable as error:
        run.notices = [line for line in run.notices if line != notice]
        notice = str(error)
    if notice and notice not in run.notices:
        run.notices = [*run.notices, notice]


def measured_trials(folder: RunFolder, case_id: str) -> dict[int, TrialSummary]:
    """The case's live trials of main by index, without those that an outage or a limit ended."""
    trials = folder.tally.evidence[case_id].baseline
    return {index: trial for index, trial in trials.items() if trial.holds(COMPLETES) is not None}


def measured_main(setup: RunSetup, folder: RunFolder) -> bool:
    """Whether main's trials say something about main. An agent whose key has expired may fail them all politely.

    As in the verdict, only cases that ask for something count. If none of them passes, the cases must be few or main
    must have passed others in replays. And something must show that the keys work: main's model answered, or the
    draft, which has the same keys, passed.
    """
    known = setup.history.cases
    played = {case_id: found for case_id in known if (found := measured_trials(folder, case_id))}
    if not played:
        return any(case.matched or case.unreadable for case in known.values())
    asking = [case_id for case_id in played if setup.cases[case_id].asks_for_something] or list(played)
    trials = [trial for case_id in asking for trial in played[case_id].values()]
    if any(trial.outcome is Outcome.PASSED for trial in trials):
        return True
    passed_in_replay = any(
        recording.passed and recording.played in case.matched and setup.cases[case_id].asks_for_something
        for case_id, case in known.items()
        if case.stored and case.matched
        for recording in case.stored.recordings
    )
    on_draft = (trial.outcome for case_id in asking for trial in folder.tally.evidence[case_id].draft.values())
    keys_work = any(trial.tokens for trial in trials) or (setup.baseline.at_base and Outcome.PASSED in on_draft)
    return keys_work and (len(asking) < FEWEST_CASES or passed_in_replay)


def store_trials(
    setup: RunSetup, folder: RunFolder, *, all_cases: Collection[str] | None = None, with_live_trials: bool = True
) -> None:
    """Raises HistoryUnusable. `gate history update` gives the ids of all of main's cases, and has the last word."""
    history, project = setup.history, setup.project
    assert history.folder
    changes = []
    for case_id, case in history.cases.items():
        if case.is_mains_own or case.stored:
            new = _new_trials(setup, folder, case_id) if with_live_trials else _NewTrials()
            if new.outcomes or case.matched is not None or case.unreadable:
                changes.append((case, new))
    if not changes and all_cases is None:
        return
    asked = project.repo and project.repo.ask("show", "--no-patch", "--format=%ct", project.base or "HEAD", "--")
    commit_time = int(asked.split()[-1]) if asked else 0
    with history.folder.changing() as stored:
        for case, new in changes:
            entry = stored.get(case.id_on_main)
            # A pull request that branched off long ago must not undo what is known of a later main.
            is_behind = entry is not None and entry.commit_time > commit_time and all_cases is None
            if entry is None or entry.fingerprint != case.fingerprint:
                if is_behind or not (case.is_mains_own and new.outcomes):
                    continue
                entry = CaseHistory(case.id_on_main, case.fingerprint)
            if not is_behind:
                entry.commit_time = commit_time
            _add(entry, case, new, setup, is_behind=is_behind)
            for recording in entry.recordings:
                if not recording.file and recording.played in new.offsets:
                    trial = folder.journal.read(new.offsets[recording.played])
                    recording.file = history.folder.write_recording(project.redactor.value(trial))
            stored.put(entry)
        if all_cases is not None:
            stored.lines = {case_id: line for case_id, line in stored.lines.items() if case_id in all_cases}


def _add(entry: CaseHistory, case: KnownCase, new: _NewTrials, setup: RunSetup, *, is_behind: bool) -> None:
    main = setup.history.main
    entry.note_replays(main, case.matched or (), case.differed)
    entry.drop_recordings(case.unreadable if is_behind else case.unreadable | case.differed)
    entry.add_outcomes(new.outcomes)
    entry.add_recordings(new.recordings, main, displace=not is_behind)


def _new_trials(setup: RunSetup, folder: RunFolder, case_id: str) -> _NewTrials:
    new, main = _NewTrials(), setup.history.main
    for index, summary in measured_trials(folder, case_id).items():
        offset = folder.tally.refs[case_id, Side.BASELINE, index].offset
        assert offset is not None
        trial = folder.journal.read(offset)
        if trial.purpose in (Purpose.OLD_VERSION, Purpose.REPLAY):
            continue
        new.outcomes.append(StoredOutcome(trial.started, main, summary))
        if trial.fingerprint:
            new.recordings.append(StoredRecording(trial.started, trial.outcome is Outcome.PASSED, [main]))
            new.offsets[trial.started] = offset
    return new
