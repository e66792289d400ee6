"""Works out from the trials so far which ones to play next, and what the result of each case is.

It depends on nothing but the trials, so a resumed run or a merge of shards gets the same verdict as a single run.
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
from gate.verdict.evidence import CASE, Evidence, Rules, SelectedCase, TrialSummary, first, majority, rate

NEW_CASE_TRIALS = 5


class TrialOrder(NamedTuple):
    case_id: str
    side: Side
    number: int  # the trial's index


@dataclass(slots=True)
class CaseDecision:
    outcome: Outcome
    change: Change | None = None
    undecided: bool = False
    fails_as_new: bool = False


@dataclass(slots=True)
class Review:
    orders: list[TrialOrder] = field(default_factory=list)
    rulings: dict[str, CaseDecision] = field(default_factory=dict)
    drop: Drop = field(default_factory=lambda: Drop(State.DROPPED))
    screened: bool = False  # every case has had its first trials


class Scheduler:
    """Reviews the evidence as it grows. There must be an entry for every case. Its own state is only a cache."""

    def __init__(self, subjects: Sequence[SelectedCase], ledger: Mapping[str, Evidence], rules: Rules) -> None:
        self._cases = [(subject, ledger[subject.id]) for subject in subjects]
        self._subjects = subjects
        self._ledger = ledger
        self._rules = rules
        self._suspects: dict[str, list[str]] = {}
        self._in_shard: Counter[int] = Counter()
        self._screened = False
        self._settled: dict[str, tuple[int, CaseDecision]] = {}  # with the number of trials that the case had then

    def review(self) -> Review:
        """The run is over when the review asks for no more trials."""
        found = Review()
        rules = self._rules
        if not self._screened:
            found.orders = [order for case in self._cases for order in _lacking(*case, rules.repeat)]
            self._pick_suspects()
            self._screened = not found.orders
        found.screened = self._screened
        for subject, evidence in self._cases:
            played = len(evidence.draft) + len(evidence.baseline)
            known = self._settled.get(subject.id)
            if known and known[0] == played:
                found.rulings[subject.id] = known[1]
                continue
            found.rulings[subject.id], orders = self._rule(subject, evidence)
            if self._screened and orders:
                found.orders += dict.fromkeys(orders)
            elif self._screened:
                self._settled[subject.id] = (played, found.rulings[subject.id])
        # Extra rounds of all cases are expensive, so they come last, and are skipped once a case has regressed.
        if self._screened and not rules.partial and not found.orders:
            regressed = any(ruling.change is Change.REGRESSED for ruling in found.rulings.values())
            found.drop = across(self._subjects, self._ledger, rules, may_play=not regressed)
            if found.drop.state is State.OPEN:
                for subject in found.drop.cases:
                    found.orders += _lacking(subject, self._ledger[subject.id], found.drop.rounds)
        return found

    def _pick_suspects(self) -> None:
        """Picks the cases that look worse. Only first trials are used, so later ones are independent of the choice."""
        self._suspects = {
            subject.id: aspects
            for subject, evidence in self._cases
            if evidence.draft
            and not subject.new
            and (aspects := confirm.suspected(*_screen(subject, evidence, self._rules.repeat)))
        }
        self._in_shard = Counter(subject.shard for subject in self._subjects if subject.id in self._suspects)

    def _rule(self, subject: SelectedCase, evidence: Evidence) -> tuple[CaseDecision, list[TrialOrder]]:
        rules = self._rules
        ruling = CaseDecision(majority(evidence.draft.values()))
        orders: list[TrialOrder] = []
        if subject.new or subject.edited:
            trials, ruling.fails_as_new = _try_new(evidence, rules.repeat)
            orders += _lacking(subject, evidence, trials, paired=False)
        if subject.new:
            ruling.change = Change.NEW
        elif aspects := self._suspects.get(subject.id):
            test = _confirm(subject, evidence, aspects, rules, self._in_shard[subject.shard] * rules.shards)
            if test.state is State.OPEN:
                orders += _lacking(subject, evidence, test.trials)
            ruling.change = Change.REGRESSED if test.state is State.PROVEN else Change.UNCONFIRMED
            ruling.undecided = test.state is State.UNDECIDED
        elif evidence.draft:
            draft, baseline = _screen(subject, evidence, rules.repeat)
            on_baseline = majority(baseline)
            if on_baseline is Outcome.ERROR:
                ruling.undecided = any(trial.outcome is Outcome.FAILED for trial in draft)
            elif baseline and ruling.outcome is not Outcome.ERROR:
                looks_fixed = on_baseline is Outcome.FAILED and majority(draft) is Outcome.PASSED
                if looks_fixed:
                    orders += _lacking(subject, evidence, 2)
                ruling.change = _change(subject, evidence, ruling.outcome, looks_fixed)
        return ruling, orders


def _lacking(subject: SelectedCase, evidence: Evidence, trials: int, *, paired: bool = True) -> list[TrialOrder]:
    sides = [(Side.DRAFT, evidence.draft)]
    if paired and subject.live:
        sides.append((Side.BASELINE, evidence.baseline))
    return [
        TrialOrder(subject.id, side, index) for index in range(trials) for side, played in sides if index not in played
    ]


def _screen(
    subject: SelectedCase, evidence: Evidence, repeat: int
) -> tuple[Sequence[TrialSummary], Sequence[TrialSummary]]:
    return first(evidence.draft, repeat), first(evidence.baseline, repeat) if subject.live else subject.record


def _confirm(subject: SelectedCase, evidence: Evidence, aspects: list[str], rules: Rules, share: int) -> confirm.Test:
    if subject.live:
        return confirm.against_live(evidence, aspects, rules.repeat, rules.case_budget / share)
    # The record both picks the suspect and serves as evidence, so the budget is split among all selected cases.
    return confirm.against_record(evidence, subject.record, aspects, rules.repeat, rules.case_budget / rules.selected)


def _change(subject: SelectedCase, evidence: Evidence, outcome: Outcome, looks_fixed: bool) -> Change:
    baseline = list(evidence.baseline.values()) if subject.live else list(subject.record)
    if outcome is Outcome.FAILED:
        ours, theirs = rate(evidence.draft.values(), CASE) or 0, rate(baseline, CASE) or 0
        return Change.UNCONFIRMED if ours < theirs and majority(baseline) is Outcome.PASSED else Change.STILL_FAILING
    if not looks_fixed:
        return Change.UNCHANGED
    passes = sum(trial.outcome is Outcome.PASSED for trial in evidence.draft.values())
    failures = sum(trial.outcome is Outcome.FAILED for trial in baseline)
    agreed = min(passes, failures) >= 2 and 2 * failures > sum(trial.votes for trial in baseline)
    return Change.FIXED if agreed else Change.UNCHANGED


def _try_new(evidence: Evidence, repeat: int) -> tuple[int, bool]:
    """Returns how many draft trials a new or edited case needs, and whether it failed most of them."""
    passed = failed = 0
    for index in range(max(repeat, NEW_CASE_TRIALS)):
        if index >= repeat and (not failed or 2 * max(passed, failed) > NEW_CASE_TRIALS):
            break
        if index not in evidence.draft:
            return index + 1, False
        passed += evidence.draft[index].outcome is Outcome.PASSED
        failed += evidence.draft[index].outcome is Outcome.FAILED
    return repeat, failed > passed
