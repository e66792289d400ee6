"""The first step of a run: finds the cases on which the draft does exactly what main did. They are not played live."""

import math
from dataclasses import replace

from gate.core import codec
from gate.core.case import Case
from gate.core.files import write_atomically
from gate.core.text import count, one_line
from gate.core.trial import Outcome, Purpose, Side, Trial
from gate.runner.missing_keys import stop_for_lack_of_keys
from gate.runner.replay_checks import (
    only_draft_is_unsteady,
    replay_history_on_main,
    replay_on_draft,
    warn_if_main_cannot_replay,
)
from gate.runner.replay_rules import may_be_replayed
from gate.runner.trials import TrialRunner
from gate.runner.workers import for_each
from gate.store.plan import load_plan
from gate.verdict.evidence import SelectedCase

MOST_TRIALS_TO_RECORD = 3
FEWEST_REPLAYS = 24  # in a run; a draft whose own code fails one time in five gets through them in 0.5% of runs
MOST_REPLAYS_A_CASE = 12
_MOST_PROBED = 4  # cases


async def replay_cases(runner: TrialRunner) -> None:
    """Settles the plan's subjects and stores them. A run without its model key is stopped if any case is left."""
    plan = runner.setup.plan
    differences = await _ReplayPhase(runner).play() if plan.replays_pending else {}
    if runner.setup.missing_keys and not runner.ending.stopped:
        stop_for_lack_of_keys(runner.setup, runner.ending, differences)
    if plan.replays_pending:
        plan.replays_pending, path = bool(runner.ending.stopped), runner.folder.path
        stored = replace(load_plan(path), subjects=plan.subjects, replays_pending=plan.replays_pending)
        write_atomically(path / "plan.json", codec.dump(stored))


class _ReplayPhase:
    def __init__(self, runner: TrialRunner) -> None:
        self._runner, self._setup, self._folder = runner, runner.setup, runner.folder
        self._differences: dict[str, str] = {}
        self._left: list[tuple[Trial, Case]] = []  # the first few recordings that the draft did not follow
        self._replays_a_case = 1
        self._journalled = {  # by a run that is now resumed
            (trial.case_id, trial.index)
            for _, trial in self._folder.journal
            if trial.purpose is Purpose.REPLAY and not trial.retried
        }

    async def play(self) -> dict[str, str]:
        """Gives the first difference of each case that was replayed, which is empty where there is none."""
        subjects, cases = self._setup.plan.subjects, self._setup.cases
        places = [place for place, subject in enumerate(subjects) if may_be_replayed(subject)]
        # A case with mocks waits until another has shown that the proxy is reached.
        places.sort(key=lambda place: bool(cases[subjects[place].id].mocks or cases[subjects[place].id].mock_all))
        if places:
            self._replays_a_case = min(MOST_REPLAYS_A_CASE, math.ceil(FEWEST_REPLAYS / len(places)))
            unrecorded = sum(not self._setup.history.has_recordings(subjects[place].id) for place in places)
            first = f", after recording main for {unrecorded:,}" if unrecorded and not self._setup.missing_keys else ""
            for listener in self._runner.listeners:
                listener.progress(f"Replaying {count(len(places), 'case')}{first}")
        await for_each(self._runner, places, self._settle_place)
        if any(subject.same_as_main for subject in subjects) and not self._setup.missing_keys:
            await self._distrust_replays_of_an_unsteady_draft()
        self._runner.guard.restart_clocks()
        return self._differences

    async def _distrust_replays_of_an_unsteady_draft(self) -> None:
        """If the draft's own code fails at random, the cases that were the same as main may only have been lucky."""
        runner, subjects = self._runner, self._setup.plan.subjects
        for recording, case in self._left:
            if not runner.ending.stopped and await only_draft_is_unsteady(runner, recording, case):
                subjects[:] = [replace(subject, same_as_main=False) for subject in subjects]
                runner.ending.warnings.append(
                    "given the same model replies, the draft does not always do the same, so every case was played"
                    f' live; in "{one_line(case.name, 80)}", {self._differences[case.id]}'
                )
                return

    async def _settle_place(self, place: int) -> None:
        subjects = self._setup.plan.subjects
        subjects[place] = await self._settle(subjects[place], self._setup.cases[subjects[place].id])

    async def _settle(self, subject: SelectedCase, case: Case) -> SelectedCase:
        history, runner = self._setup.history, self._runner
        was_current = history.is_current(case.id)  # a resumed run may find more history than `subject` has
        all_count = was_current or await replay_history_on_main(runner, case)
        stored = history.recordings(case.id) if all_count or not runner.ending.baseline_down else []
        fresh = await self._record_main(case, is_wanted=not (all_count and stored))
        # A resumed run finds its earlier trials in the history too.
        recordings = list({trial.started: trial for trial in (*stored, *fresh) if trial.fingerprint}.values())
        replays, mismatch = await replay_on_draft(runner, recordings, case, self._replays_a_case)
        self._differences[case.id] = mismatch.difference if mismatch else ""
        if mismatch and mismatch.recording and len(self._left) < _MOST_PROBED:
            self._left.append((mismatch.recording, case))
        for index, replay in enumerate(replays):
            if (case.id, index) not in self._journalled:
                runner.store(replace(replay, index=index), case)
        if fresh and not replays:
            await warn_if_main_cannot_replay(runner, fresh[-1], case)
        is_current = subject.history_is_current if was_current else history.is_current(case.id)
        return replace(subject, history_is_current=is_current, played_to_record=len(fresh), same_as_main=bool(replays))

    async def _record_main(self, case: Case, *, is_wanted: bool) -> list[Trial]:
        """Main's live trials of the case. Those that the journal already has are not played again."""
        runner, refs, trials = self._runner, self._folder.tally.refs, list[Trial]()
        for index in range(MOST_TRIALS_TO_RECORD):
            key = case.id, Side.BASELINE, index
            if is_wanted and not (key in refs or self._setup.missing_keys or runner.ending.baseline_down):
                purpose = Purpose.CONFIRM if index else Purpose.FIRST
                await runner.play(Trial(case_id=case.id, side=Side.BASELINE, index=index, purpose=purpose), case)
            if key not in refs or (offset := refs[key].offset) is None:
                break
            trials.append(trial := self._folder.journal.read(offset))
            if trial.outcome is not Outcome.FAILED or not trial.fingerprint:
                break
        return trials
