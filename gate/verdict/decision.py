"""Applies the rules that block a run, and lists what errors kept it from deciding."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from gate.core.run import Change, Finding, Rule, Totals
from gate.core.text import count
from gate.core.trial import Outcome, at_least
from gate.verdict import figures
from gate.verdict.confirm import Proof
from gate.verdict.evidence import Evidence, Rules, SelectedCase, majority
from gate.verdict.scheduler import CaseDecision, Review, Scheduler

_WORDS = {
    Rule.REGRESSION: ("case", "regressed"),
    Rule.CRITICAL: ("critical case", "failed"),
    Rule.NEW_CASE: ("new or edited case", "failed"),
    Rule.FAILED_CASE: ("case", "failed, with no baseline or floor to go by"),
}
_FROM_COMPARING = (Rule.REGRESSION, Rule.DROP)


@dataclass(slots=True)
class Decision:
    cases: dict[str, CaseDecision]
    totals: Totals
    finished: bool
    unmeasured: int = 0  # if main passes none of the cases that ask for something, their number
    blocks: list[Finding] = field(default_factory=list)
    unknowns: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def decide(selected: Sequence[SelectedCase], evidence_of: Mapping[str, Evidence], rules: Rules) -> Decision:
    """Also works for a run that was cut short: proven findings block, and everything else is unknown."""
    review = Scheduler(selected, evidence_of, rules).review()
    totals = figures.totals(selected, evidence_of, rules.repeat)
    outcomes = [result.outcome for result in review.cases.values()]
    totals.passed, totals.failed, totals.errors, totals.skipped = (outcomes.count(outcome) for outcome in Outcome)
    decision = Decision(review.cases, totals, finished=not review.next_trials)
    decision.blocks = _case_rules(selected, evidence_of, rules, review)
    if review.drop.state is Proof.PROVEN:
        text = f"the score dropped by {review.drop.size:.2f} across {count(len(review.drop.cases), 'case')}"
        decision.blocks.append(Finding(Rule.DROP, text))
    if review.first_trials_done and not rules.partial:
        decision.blocks += _floors(totals, rules)
    if review.main_passes_nothing and not rules.main_may_pass_nothing:
        decision.unmeasured = len(review.main_passes_nothing.cases)
        if not review.main_passes_nothing.draft_passes_some:  # whatever stops main stops the draft too
            decision.blocks = [finding for finding in decision.blocks if finding.rule in _FROM_COMPARING]
    _note_errors(decision, selected, evidence_of, rules, review.drop.state)
    return decision


def _case_rules(
    selected: Sequence[SelectedCase], evidence_of: Mapping[str, Evidence], rules: Rules, review: Review
) -> list[Finding]:
    has_floor = rules.min_score is not None or rules.min_pass_rate is not None
    fired: dict[Rule, list[str]] = {rule: [] for rule in _WORDS}
    for case in selected:
        result = review.cases[case.id]
        if result.change is Change.REGRESSED:
            fired[Rule.REGRESSION].append(case.id)
        if result.fails_as_new:
            fired[Rule.NEW_CASE].append(case.id)
        elif result.outcome is Outcome.FAILED and not (case.live or case.record or has_floor):
            fired[Rule.FAILED_CASE].append(case.id)
        if case.critical and any(trial.outcome is Outcome.FAILED for trial in evidence_of[case.id].draft.values()):
            fired[Rule.CRITICAL].append(case.id)
    return [
        Finding(rule, f"{count(len(ids), _WORDS[rule][0])} {_WORDS[rule][1]}", ids)
        for rule, ids in fired.items()
        if ids
    ]


def _floors(totals: Totals, rules: Rules) -> list[Finding]:
    floors = (
        (Rule.MIN_SCORE, "score", totals.score, rules.min_score),
        (Rule.MIN_PASS_RATE, "pass rate", totals.pass_rate, rules.min_pass_rate),
    )
    return [
        Finding(rule, f"the {name} {value:.{2 if floor - value >= 0.01 else 4}f} is below {rule} {floor:g}")
        for rule, name, value, floor in floors
        if value is not None and floor is not None and not at_least(value, floor)
    ]


def _note_errors(
    decision: Decision, selected: Sequence[SelectedCase], evidence_of: Mapping[str, Evidence], rules: Rules, drop: Proof
) -> None:
    cases, totals = decision.cases, decision.totals
    unknowns, warnings = decision.unknowns, decision.warnings
    if totals.errors > rules.max_errors:
        allowed = f" (max_errors is {rules.max_errors})" if rules.max_errors else ""
        unknowns.append(f"{count(totals.errors, 'case')} ended in error{allowed}")
    elif totals.errors and not (totals.passed or totals.failed):
        unknowns.append("every case ended in error, so nothing was measured")
    elif critical := sum(case.critical and cases[case.id].outcome is Outcome.ERROR for case in selected):
        unknowns.append(f"{count(critical, 'critical case')} ended in error")
    elif totals.errors:
        warnings.append(f"{count(totals.errors, 'case')} ended in error, within max_errors ({rules.max_errors})")
    if undecided := sum(result.undecided for result in cases.values()):
        unknowns.append(f"errors kept {count(undecided, 'failing case')} from being compared with the baseline")
    if drop is Proof.UNDECIDED:
        unknowns.append("scores look lower across the selection, and errors kept us from settling it")
    if uncompared := sum(
        majority(evidence_of[case.id].baseline.values()) is Outcome.ERROR and cases[case.id].outcome is Outcome.PASSED
        for case in selected
        if not case.new
    ):
        warnings.append(f"the baseline gave only errors on {count(uncompared, 'case')} that the draft passed")
