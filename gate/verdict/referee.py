"""From the trials so far: which to play next, and what has become of each case.

It keeps no state, so a resumed run and a merge of shards reach the verdict that one run would have.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from gate.core.run import Change
from gate.core.trial import Outcome, Side
from gate.verdict import confirm
from gate.verdict.confirm import State
from gate.verdict.drop import Drop, across
from gate.verdict.evidence import CASE, Evidence, Rules, Seen, Subject, first, majority, rate

NEW_CASE_TRIALS = 5


class Order(NamedTuple):
    case_id: str
    side: Side
    number: int  # the trial's index


@dataclass(slots=True)
class Ruling:
    outcome: Outcome
    change: Change | None = None
    undecided: bool = False
    fails_as_new: bool = False


@dataclass(slots=True)
class Review:
    orders: list[Order] = field(default_factory=list)
    rulings: dict[str, Ruling] = field(default_factory=dict)
    drop: Drop = field(default_factory=lambda: Drop(State.DROPPED))
    screened: bool = False  # every case has had its first trials


def review(subjects: Sequence[Subject], ledger: Mapping[str, Evidence], rules: Rules) -> Review:
    """`ledger` has an entry for every subject. The run is over when there are no orders."""
    found = Review()

    def want(subject: Subject, trials: int, *, paired: bool = True) -> None:
        evidence = ledger[subject.id]
        sides = (Side.DRAFT, Side.BASELINE) if paired and subject.live else (Side.DRAFT,)
        found.orders += [Order(subject.id, s, i) for i in range(trials) for s in sides if i not in evidence.side(s)]

    for subject in subjects:
        want(subject, rules.repeat)
    found.screened = not found.orders
    screens = {subject.id: _screen(subject, ledger[subject.id], rules.repeat) for subject in subjects}
    suspects = {
        subject.id: aspects
        for subject in subjects
        if not subject.new and (aspects := confirm.suspected(*screens[subject.id]))
    }
    # Given the first trials, the suspects are fixed and their fresh trials independent of how they were picked.
    suspects_in_shard = Counter(subject.shard for subject in subjects if subject.id in suspects)

    for subject in subjects:
        evidence = ledger[subject.id]
        draft, baseline = screens[subject.id]
        ruling = found.rulings[subject.id] = Ruling(majority(evidence.draft.values()))
        if subject.new or subject.edited:
            trials, ruling.fails_as_new = _try_new(evidence, rules.repeat)
            if found.screened:
                want(subject, trials, paired=False)
        if subject.new:
            ruling.change = Change.NEW
        elif subject.id in suspects:
            share = suspects_in_shard[subject.shard] * rules.shards
            test = _confirm(subject, evidence, suspects[subject.id], rules, share)
            if test.state is State.OPEN and found.screened:
                want(subject, test.trials)
            ruling.change = Change.REGRESSED if test.state is State.PROVEN else Change.UNCONFIRMED
            ruling.undecided = test.state is State.UNDECIDED
        elif majority(baseline) is Outcome.ERROR:
            ruling.undecided = any(trial.outcome is Outcome.FAILED for trial in draft)
        elif baseline and ruling.outcome in (Outcome.PASSED, Outcome.FAILED):
            looks_fixed = majority(baseline) is Outcome.FAILED and majority(draft) is Outcome.PASSED
            if looks_fixed and found.screened:
                want(subject, max(2, rules.repeat))
            ruling.change = _change(subject, evidence, ruling.outcome, looks_fixed)

    if found.screened and not rules.partial:
        # Rounds over every case are dear. They wait for the suspects, and are not played once one has regressed.
        settled = not found.orders and all(ruling.change is not Change.REGRESSED for ruling in found.rulings.values())
        found.drop = across(subjects, ledger, rules, may_play=settled)
        if found.drop.state is State.OPEN:
            for subject in found.drop.cases:
                want(subject, found.drop.rounds)
    found.orders = list(dict.fromkeys(found.orders))
    return found


def _screen(subject: Subject, evidence: Evidence, repeat: int) -> tuple[Sequence[Seen], Sequence[Seen]]:
    return first(evidence.draft, repeat), first(evidence.baseline, repeat) if subject.live else subject.record


def _confirm(subject: Subject, evidence: Evidence, aspects: list[str], rules: Rules, share: int) -> confirm.Test:
    if subject.live:
        return confirm.against_live(evidence, aspects, rules.repeat, rules.case_budget / share)
    # The record both picks the suspect and is evidence, so every selected case takes its share.
    return confirm.against_record(evidence, subject.record, aspects, rules.repeat, rules.case_budget / rules.selected)


def _change(subject: Subject, evidence: Evidence, outcome: Outcome, looks_fixed: bool) -> Change:
    baseline = list(evidence.baseline.values()) if subject.live else list(subject.record)
    if outcome is Outcome.FAILED:
        ours, theirs = rate(evidence.draft.values(), CASE) or 0, rate(baseline, CASE) or 0
        return Change.UNCONFIRMED if ours < theirs and majority(baseline) is Outcome.PASSED else Change.STILL_FAILING
    passes = sum(trial.outcome is Outcome.PASSED for trial in evidence.draft.values())
    failures = sum(trial.outcome is Outcome.FAILED for trial in baseline)
    agreed = looks_fixed and min(passes, failures) >= 2 and 2 * failures > sum(trial.votes for trial in baseline)
    return Change.FIXED if agreed else Change.UNCHANGED


def _try_new(evidence: Evidence, repeat: int) -> tuple[int, bool]:
    """The draft trials that a new or edited case needs, and whether it fails most of them."""
    passed = failed = 0
    for index in range(max(repeat, NEW_CASE_TRIALS)):
        if index >= repeat and (not failed or 2 * max(passed, failed) > NEW_CASE_TRIALS):
            break
        if index not in evidence.draft:
            return index + 1, False
        passed += evidence.draft[index].outcome is Outcome.PASSED
        failed += evidence.draft[index].outcome is Outcome.FAILED
    return repeat, failed > passed
