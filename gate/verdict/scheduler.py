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
from gate.verdict.confirm import Proof
from gate.verdict.drop import ScoreDrop, check_score_drop
from gate.verdict.evidence import CASE, Evidence, Rules, SelectedCase, TrialSummary, first_trials, majority, pass_rate
from gate.verdict.unmeasured import TRIES, MainPassesNothing, main_passes_nothing

NEW_CASE_TRIALS = 5


class PlannedTrial(NamedTuple):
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
    next_trials: list[PlannedTrial] = field(default_factory=list)
    cases: dict[str, CaseDecision] = field(default_factory=dict)
    drop: ScoreDrop = field(default_factory=lambda: ScoreDrop(Proof.DISMISSED))
    first_trials_done: bool = False
    main_passes_nothing: MainPassesNothing | None = None


class Scheduler:
    """Reviews the evidence as it grows. There must be an entry for every case. Its own state is only a cache."""

    def __init__(self, selected: Sequence[SelectedCase], evidence_of: Mapping[str, Evidence], rules: Rules) -> None:
        self._cases = [(case, evidence_of[case.id]) for case in selected]
        self._selected = selected
        self._evidence_of = evidence_of
        self._rules = rules
        self._suspects: dict[str, list[str]] = {}
        self._in_shard: Counter[int] = Counter()
        self._first_trials_done = False
        self._decided: dict[str, tuple[int, CaseDecision]] = {}  # with the number of trials that the case had then

    def review(self) -> Review:
        """The run is over when the review asks for no more trials."""
        review = Review()
        rules = self._rules
        if not self._first_trials_done:
            review.next_trials = [planned for case in self._cases for planned in _missing_trials(*case, rules.repeat)]
            self._pick_suspects()
            self._first_trials_done = not review.next_trials
        review.first_trials_done = self._first_trials_done
        for case, evidence in self._cases:
            played = len(evidence.draft) + len(evidence.baseline)
            known = self._decided.get(case.id)
            if known and known[0] == played:
                review.cases[case.id] = known[1]
                continue
            review.cases[case.id], next_trials = self._decide_case(case, evidence)
            if self._first_trials_done and next_trials:
                review.next_trials += dict.fromkeys(next_trials)
            elif self._first_trials_done:
                self._decided[case.id] = (played, review.cases[case.id])
        if self._first_trials_done and not rules.partial and not review.next_trials:
            self._let_main_try_again(review)
        # Extra rounds of all cases are expensive, so they come last, and are skipped once a case has regressed.
        if self._first_trials_done and not rules.partial and not review.next_trials:
            regressed = any(result.change is Change.REGRESSED for result in review.cases.values())
            review.drop = check_score_drop(self._selected, self._evidence_of, rules, may_play=not regressed)
            if review.drop.state is Proof.OPEN:
                for case in review.drop.cases:
                    review.next_trials += _missing_trials(case, self._evidence_of[case.id], review.drop.rounds)
        return review

    def _let_main_try_again(self, review: Review) -> None:
        """While main has passed nothing, it plays one more round, up to TRIES."""
        found = main_passes_nothing(self._selected, self._evidence_of)
        if found is None or found.tries >= TRIES or self._rules.main_may_pass_nothing:
            review.main_passes_nothing = found
            return
        review.next_trials += [
            planned
            for case in found.cases
            for planned in _missing_trials(case, self._evidence_of[case.id], found.tries + 1)
            if planned.side is Side.BASELINE
        ]

    def _pick_suspects(self) -> None:
        """Picks the cases that look worse. Only first trials are used, so later ones are independent of the choice."""
        self._suspects = {
            case.id: aspects
            for case, evidence in self._cases
            if evidence.draft
            and not case.new
            and (aspects := confirm.worse_aspects(*_first_of_both_sides(case, evidence, self._rules.repeat)))
        }
        self._in_shard = Counter(case.shard for case in self._selected if case.id in self._suspects)

    def _decide_case(self, case: SelectedCase, evidence: Evidence) -> tuple[CaseDecision, list[PlannedTrial]]:
        rules = self._rules
        result = CaseDecision(majority(evidence.draft.values()))
        next_trials: list[PlannedTrial] = []
        if case.new or case.edited:
            trials, result.fails_as_new = _decide_new_case(evidence, rules.repeat)
            next_trials += _missing_trials(case, evidence, trials, paired=False)
        if case.new:
            result.change = Change.NEW
        elif aspects := self._suspects.get(case.id):
            test = _confirm(case, evidence, aspects, rules, self._in_shard[case.shard] * rules.shards)
            if test.state is Proof.OPEN:
                next_trials += _missing_trials(case, evidence, test.trials)
            result.change = Change.REGRESSED if test.state is Proof.PROVEN else Change.UNCONFIRMED
            result.undecided = test.state is Proof.UNDECIDED
        elif evidence.draft:
            draft, baseline = _first_of_both_sides(case, evidence, rules.repeat)
            on_baseline = majority(baseline)
            if on_baseline is Outcome.ERROR:
                result.undecided = any(trial.outcome is Outcome.FAILED for trial in draft)
            elif baseline and result.outcome is not Outcome.ERROR:
                looks_fixed = on_baseline is Outcome.FAILED and majority(draft) is Outcome.PASSED
                if looks_fixed:
                    next_trials += _missing_trials(case, evidence, 2)
                result.change = _change(case, evidence, result.outcome, looks_fixed)
        return result, next_trials


def _missing_trials(case: SelectedCase, evidence: Evidence, trials: int, *, paired: bool = True) -> list[PlannedTrial]:
    sides = [(Side.DRAFT, evidence.draft)]
    if paired and case.live:
        sides.append((Side.BASELINE, evidence.baseline))
    return [
        PlannedTrial(case.id, side, index) for index in range(trials) for side, played in sides if index not in played
    ]


def _first_of_both_sides(
    case: SelectedCase, evidence: Evidence, repeat: int
) -> tuple[Sequence[TrialSummary], Sequence[TrialSummary]]:
    return first_trials(evidence.draft, repeat), first_trials(evidence.baseline, repeat) if case.live else case.record


def _confirm(
    case: SelectedCase, evidence: Evidence, aspects: list[str], rules: Rules, share: int
) -> confirm.Confirmation:
    if case.live:
        return confirm.against_live(evidence, aspects, rules.repeat, rules.case_budget / share)
    # The record both picks the suspect and serves as evidence, so the budget is split among all selected cases.
    return confirm.against_record(evidence, case.record, aspects, rules.repeat, rules.case_budget / rules.selected)


def _change(case: SelectedCase, evidence: Evidence, outcome: Outcome, looks_fixed: bool) -> Change:
    baseline = list(evidence.baseline.values()) if case.live else list(case.record)
    if outcome is Outcome.FAILED:
        ours, theirs = pass_rate(evidence.draft.values(), CASE) or 0, pass_rate(baseline, CASE) or 0
        return Change.UNCONFIRMED if ours < theirs and majority(baseline) is Outcome.PASSED else Change.STILL_FAILING
    if not looks_fixed:
        return Change.UNCHANGED
    passes = sum(trial.outcome is Outcome.PASSED for trial in evidence.draft.values())
    failures = sum(trial.outcome is Outcome.FAILED for trial in baseline)
    agreed = min(passes, failures) >= 2 and 2 * failures > sum(trial.has_result for trial in baseline)
    return Change.FIXED if agreed else Change.UNCHANGED


def _decide_new_case(evidence: Evidence, repeat: int) -> tuple[int, bool]:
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
