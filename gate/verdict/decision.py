"""Applies the rules that block a run, and lists what errors or limits kept it from deciding."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from gate.core import rounding
from gate.core.run import Assurance, Change, Finding, Rule, Totals
from gate.core.text import count
from gate.core.trial import Outcome, at_least
from gate.verdict import figures
from gate.verdict.case_decision import CaseDecision, decide_case
from gate.verdict.evidence import Evidence, Rules, SelectedCase, majority
from gate.verdict.scheduler import Scheduler
from gate.verdict.track import Track

_WORDS = {
    Rule.REGRESSION: ("case", "regressed"),
    Rule.CRITICAL: ("critical case", "failed"),
    Rule.NEW_CASE: ("new or edited case", "failed"),
    Rule.FAILED_CASE: ("case", "failed, with no baseline or floor to go by"),
}


@dataclass(slots=True)
class Decision:
    cases: dict[str, CaseDecision]
    totals: Totals
    finished: bool  # the tests are done, or a limit ended them after the first look
    looks_worse: bool  # something does that is neither proven nor settled
    unmeasured: int = 0  # if main passes none of the cases that ask for something, their number
    assurance: Assurance | None = None
    blocks: list[Finding] = field(default_factory=list)
    unknowns: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


def decide(
    selected: Sequence[SelectedCase], evidence_of: Mapping[str, Evidence], rules: Rules, limit: str | None = None
) -> Decision:
    """Also works for a run that was cut short: proven findings block, and everything else is unknown.

    `limit` names what ended the trials after the first look, if that was not `max_trials`.
    """
    scheduler = Scheduler(selected, evidence_of, rules)
    had_first_look, finished = scheduler.had_first_look, scheduler.is_finished
    if not (finished or scheduler.next_order()):
        limit = f"limits.max_trials ({rules.max_trials:,})"
    found, tracks = scheduler.findings(), scheduler.tested
    cases = {case_id: decide_case(track, rules.repeat) for case_id, track in scheduler.tracks.items()}
    totals = replace(figures.totals(tracks, rules.repeat), cases=len(cases), min_score=rules.min_score)
    outcomes = [result.outcome for result in cases.values()]
    totals.passed, totals.failed, totals.errors, totals.skipped = (outcomes.count(outcome) for outcome in Outcome)
    is_limited = bool(limit) and had_first_look and not finished
    looks_worse = found.looks_worse or any(track.fails_as_new is None for track in tracks)
    decision = Decision(cases, totals, finished or is_limited, looks_worse)
    decision.blocks = _case_rules(tracks, cases, rules) + found.blocks
    if had_first_look and not rules.partial:
        decision.blocks += _floors(totals, rules)
    if had_first_look and found.main_passes_nothing:
        decision.unmeasured = len(found.main_passes_nothing.tracks)
        if not found.main_passes_nothing.draft_passes_some:  # whatever stops main stops the draft too
            decision.blocks = [finding for finding in decision.blocks if finding.rule.shows_worse]
    _note_errors(decision, tracks, rules)
    decision.unknowns += found.unknowns
    decision.warnings += found.warnings
    _note_new_cases(decision, tracks)
    if fixed := sum(track.case.known_failure and track.fixed for track in scheduler.tracks.values()):
        passing = count(fixed, "known failure now passes", "known failures now pass")
        decision.notices.append(f"{passing}; remove `known_failure`, so that a regression would block again")
    if decision.finished:
        decision.assurance = found.assurance
    if is_limited:
        _note_limit(decision, tracks, str(limit))
    return decision


def _case_rules(tracks: Sequence[Track], cases: Mapping[str, CaseDecision], rules: Rules) -> list[Finding]:
    has_floor = rules.min_score is not None or rules.min_pass_rate is not None
    fired: dict[Rule, list[str]] = {rule: [] for rule in _WORDS}
    for track in tracks:
        case, result = track.case, cases[track.case.id]
        if result.change is Change.REGRESSED:
            fired[Rule.REGRESSION].append(case.id)
        if track.fails_as_new:
            fired[Rule.NEW_CASE].append(case.id)
        elif result.outcome is Outcome.FAILED and not (case.live or case.record or case.old_record or has_floor):
            fired[Rule.FAILED_CASE].append(case.id)
        if case.critical and any(trial.outcome is Outcome.FAILED for trial in track.evidence.draft.values()):
            fired[Rule.CRITICAL].append(case.id)
    return [
        Finding(rule, f"{count(len(ids), _WORDS[rule][0])} {_WORDS[rule][1]}", ids)
        for rule, ids in fired.items()
        if ids
    ]


def _floors(totals: Totals, rules: Rules) -> list[Finding]:
    floors = (
        (Rule.MIN_SCORE, "score", totals.score, totals.baseline_score, rules.min_score),
        (Rule.MIN_PASS_RATE, "pass rate", totals.pass_rate, totals.baseline_pass_rate, rules.min_pass_rate),
    )
    missed = []
    for rule, name, value, on_main, floor in floors:
        if value is not None and floor is not None and not at_least(value, floor):
            places = rounding.score_places([value, on_main], floor)
            text = f"the {name} {rounding.number(value, places=places)} is below {rule} {floor:g}"
            if on_main is not None and not at_least(on_main, floor):
                text += f", which main misses too with {rounding.number(on_main, places=places)}"
            missed.append(Finding(rule, text))
    return missed


def _note_errors(decision: Decision, tracks: Sequence[Track], rules: Rules) -> None:
    cases, totals = decision.cases, decision.totals
    unknowns, warnings = decision.unknowns, decision.warnings
    # A crash that blocks as a regression is no unknown. If regressions are accepted, it still is.
    proven = sum(it.outcome is Outcome.ERROR and it.change is Change.REGRESSED for it in cases.values())
    errors = totals.errors - proven * (not rules.accepts_regressions)
    if errors > rules.max_errors:
        allowed = f" (max_errors is {rules.max_errors})" if rules.max_errors else ""
        unknowns.append(f"{count(errors, 'case')} ended in error{allowed}")
    elif errors and not (totals.passed or totals.failed):
        unknowns.append("every case ended in error, so nothing was measured")
    elif errors and errors == sum(not track.case.same_as_main for track in tracks):
        unknowns.append("every case that differs from main ended in error, so the change was not measured")
    elif critical := sum(it.case.critical and cases[it.case.id].outcome is Outcome.ERROR for it in tracks):
        unknowns.append(f"{count(critical, 'critical case')} ended in error")
    elif errors:
        warnings.append(f"{count(errors, 'case')} ended in error, within max_errors ({rules.max_errors})")
    if undecided := sum(result.undecided for result in cases.values()):
        unknowns.append(f"errors kept {count(undecided, 'failing case')} from being compared with the baseline")
    if uncompared := sum(
        majority(it.evidence.baseline.values()) is Outcome.ERROR and cases[it.case.id].outcome is Outcome.PASSED
        for it in tracks
        if not it.case.new
    ):
        warnings.append(f"the baseline gave only errors on {count(uncompared, 'case')} that the draft passed")


def _note_new_cases(decision: Decision, tracks: Sequence[Track]) -> None:
    if decision.finished and (unsettled := sum(track.fails_as_new is None for track in tracks)):
        failing = count(unsettled, "new or edited case")
        decision.unknowns.append(f"errors or a limit kept us from settling {failing} with more failures than passes")
    if excused := sum(track.failed_before_edit for track in tracks):
        failing = count(excused, "edited case fails", "edited cases fail")
        decision.warnings.append(f"{failing} and would block, but main fails the version before the edit too")


def _note_limit(decision: Decision, tracks: Sequence[Track], limit: str) -> None:
    ended = f"{limit} ended the further trials"
    if failing := sum(decision.cases[track.case.id].open_and_failing for track in tracks):
        cases = count(failing, "case that usually passes", "cases that usually pass")
        text = f"{ended}, and left {cases} on main without a pass on the draft"
        is_worse = any(finding.rule.shows_worse for finding in decision.blocks)
        (decision.warnings if is_worse else decision.unknowns).append(text)
    elif decision.looks_worse:
        decision.warnings.append(f"{ended} while the draft looked worse, so a regression may have been missed")
    else:
        decision.notices.append(ended)
