"""Counts the live trials that a run will play if the change makes nothing worse, by a dry run of its scheduler."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from gate.core.trial import Outcome, Purpose, Side
from gate.runner.prepare import RunSetup
from gate.runner.replay_rules import may_be_replayed
from gate.verdict.evidence import Evidence, Rules, SelectedCase, TrialSummary, majority
from gate.verdict.scheduler import Scheduler

TrialCounts = Mapping[tuple[str, Side], int]
"""By case id and side."""


@dataclass(frozen=True, slots=True)
class ExpectedTrials:
    fewest: TrialCounts  # if every case that can be replayed is the same as main
    most: TrialCounts  # if none is
    replayable: int = 0  # cases
    recorded: int = 0  # those of them that have recordings already


def expected_trials(setup: RunSetup) -> ExpectedTrials:
    plan = setup.plan
    replayable = {subject.id for subject in plan.subjects if plan.replays_pending and may_be_replayed(subject)}
    recorded = set(filter(setup.history.has_recordings, replayable))

    def after_replays(subject: SelectedCase, *, same: bool) -> SelectedCase:
        if subject.id not in replayable:
            return subject
        is_current = subject.history_is_current or (same and subject.id in recorded)
        to_record = int(subject.id not in recorded)
        return replace(subject, same_as_main=same, history_is_current=is_current, played_to_record=to_record)

    most = _dry_run([after_replays(subject, same=False) for subject in plan.subjects], plan.rules)
    fewest = _dry_run([after_replays(it, same=True) for it in plan.subjects], plan.rules) if replayable else most
    return ExpectedTrials(fewest, most, len(replayable), len(recorded))


def _dry_run(subjects: Sequence[SelectedCase], rules: Rules) -> TrialCounts:
    evidence: defaultdict[str, Evidence] = defaultdict(Evidence)
    usual = {subject.id: _usual_trial(subject.history or subject.record) for subject in subjects}
    scheduler = Scheduler(subjects, evidence, rules)
    while order := scheduler.next_order():
        for case_id, side, index, purpose in order:
            of_case = evidence[case_id]
            (of_case.old_version if purpose is Purpose.OLD_VERSION else of_case.side(side))[index] = usual[case_id]
            scheduler.trial_ended(case_id)
    return {(subject.id, side): len(evidence[subject.id].side(side)) for subject in subjects for side in Side}


def _usual_trial(on_main: Sequence[TrialSummary]) -> TrialSummary:
    """The latest trial with main's most common outcome, or else a pass."""
    results = [trial for trial in on_main if trial.has_result]
    outcome = majority(results)
    return next((trial for trial in reversed(results) if trial.outcome is outcome), TrialSummary(Outcome.PASSED, 1.0))
