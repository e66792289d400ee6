"""Turns a plan and its trials into the Run that the reports show."""

import time
from dataclasses import dataclass, field, replace
from typing import Any

from gate.core.errors import Fault
from gate.core.run import CaseResult, Change, Finding, Rule, Run, Status, TrialRef
from gate.core.text import count, one_line
from gate.core.trial import Outcome, ReadTrial, Side
from gate.diagnosis.first_difference import first_difference
from gate.runner.new_failures import point_at_new_failure
from gate.runner.side_totals import side_totals
from gate.runner.tally import Tally
from gate.runner.weak_baseline import note_weak_baseline
from gate.store.plan import Plan
from gate.transcripts.tool_calls import definitions
from gate.verdict.case_decision import CaseDecision
from gate.verdict.decision import decide
from gate.verdict.evidence import SelectedCase

_ACCEPTABLE = (
    *(rule for rule in Rule if rule.shows_worse),
    *(Rule.MAX_COST_INCREASE, Rule.MAX_LATENCY_INCREASE, Rule.WEAKENED),
)


@dataclass(slots=True)
class Ending:
    """How the playing ended."""

    stopped: str | None = None  # why it could not finish
    outage: bool = False  # the cause was an agent or a model that is down, so the cases that were not played are errors
    limit: str | None = None  # what stopped it, if the run can do without the trials that follow the first look
    interrupted: bool = False
    baseline_down: Fault | None = None  # once this is set, baseline trials end in error at once
    warnings: list[str] = field(default_factory=list)

    def run_out_of_money(self, message: str) -> None:
        if not self.stopped:
            self.stopped, self.limit = message, "limits.max_run_cost"


def conclude(plan: Plan, tally: Tally, ending: Ending, read: ReadTrial) -> Run:
    decision = decide(plan.subjects, tally.evidence, plan.rules, ending.limit)
    if ending.limit and decision.finished:
        ending = replace(ending, stopped=None)
    run = replace(
        plan.run,
        seconds=round(time.time() - plan.run.started, 3),
        blocks=decision.blocks,
        accepted=[],
        unknowns=decision.unknowns,
        warnings=[*plan.run.warnings, *ending.warnings, *decision.warnings],
        notices=[*plan.run.notices, *decision.notices],
        assurance=decision.assurance,
        totals=decision.totals,
        spend=dict(tally.spend),
        sides=side_totals(plan.subjects, tally.evidence, tally.sides, plan.rules.repeat),
        models=plan.run.models | tally.models(),
        tools=_with_seen_tools(plan.run.tools, tally),
        weakened=[replace(weakening) for weakening in plan.run.weakened],
    )
    run.totals.trials = tally.trials
    run.totals.checks = {kind: (held, evaluated) for kind, (held, evaluated) in tally.checks.items()}
    for weakening in run.weakened:
        weakening.old_outcome, weakening.old_why = tally.old_versions.get(weakening.id, (None, ""))
    if run.weakened and (plan.weakened_blocks or plan.request.accept):
        run.blocks.append(Finding(Rule.WEAKENED, f"{count(len(run.weakened), 'test was', 'tests were')} weakened"))
    if plan.request.accept:
        run.accepted = [finding for finding in run.blocks if finding.rule in _ACCEPTABLE]
        run.blocks = [finding for finding in run.blocks if finding.rule not in _ACCEPTABLE]

    rules: dict[str, list[Rule]] = {}
    for finding in run.blocks:
        for case_id in finding.cases:
            rules.setdefault(case_id, []).append(finding.rule)
    run.cases = [
        _result(blank, subject, decision.cases[subject.id], rules.get(subject.id, []), tally, read)
        for blank, subject in zip(plan.run.cases, plan.subjects, strict=True)
    ]
    for case in run.cases:
        case.first_difference = first_difference(case, read, plan.ignored_parts, run.started)
    run.warnings += tally.fresh_starts.warnings()
    note_weak_baseline(run, plan, ending.baseline_down, decision.unmeasured)
    _note_ending(run, ending, finished=decision.finished)
    _note_real_tools(run, tally)
    run.update_verdict()
    return run


def withdraw_acceptance(run: Run, why: str) -> None:
    """What was accepted blocks after all. Whether weakened tests do is for main's policy to say, in another run."""
    findings, run.accepted = [it for it in run.accepted if it.rule is not Rule.WEAKENED], []
    run.blocks += findings
    for case in run.cases:
        case.blocked_by += [finding.rule for finding in findings if case.id in finding.cases]
    (run.notices if run.blocks else run.unknowns).append(why if run.blocks else f"{why}; run the job again")
    run.update_verdict()


def _with_seen_tools(declared: list[dict[str, Any]], tally: Tally) -> list[dict[str, Any]]:
    known = definitions(declared)
    return declared + [{"type": "function", "function": it} for name, it in tally.tools.items() if name not in known]


def _result(
    blank: CaseResult,
    subject: SelectedCase,
    ruling: CaseDecision,
    blocked_by: list[Rule],
    tally: Tally,
    read: ReadTrial,
) -> CaseResult:
    evidence = tally.evidence[subject.id]
    draft, baseline = ([tally.refs[subject.id, side, index] for index in sorted(evidence.side(side))] for side in Side)
    result = replace(
        blank,
        outcome=ruling.outcome,
        score=ruling.score,
        change=ruling.change,
        flaky={Outcome.PASSED, Outcome.FAILED} <= {trial.outcome for trial in draft},
        same_as_main=subject.same_as_main,
        history=ruling.history,
        baseline_score=ruling.baseline_score,
        blocked_by=blocked_by,
        undecided=ruling.undecided,
        draft=draft,
        baseline=baseline or [TrialRef(seen.outcome, seen.score) for seen in subject.record],
    )
    if subject.same_as_main:
        result.draft = [tally.replay_refs[subject.id, index] for index in sorted(evidence.replays)]
    result.why = _why(result.example(Side.DRAFT), tally)
    if result.change in (Change.REGRESSED, Change.UNCONFIRMED):
        on_draft = [evidence.draft[index] for index in sorted(evidence.draft)]
        point_at_new_failure(result, on_draft, [*subject.record, *subject.history, *evidence.baseline.values()], read)
    if subject.same_as_main and result.outcome is Outcome.FAILED:
        result.why = result.why or "it mostly fails on main, and the draft does the same"
    if ruling.undecided:
        error = next((trial for trial in (*baseline, *draft) if trial.outcome is Outcome.ERROR), None)
        cause = _why(error, tally) or "its record is too thin; record it again with more trials"
        result.why += f" (not compared with the baseline: {cause})"
    return result


def _why(trial: TrialRef | None, tally: Tally) -> str:
    return tally.whys.get(trial.offset, "") if trial and trial.offset is not None else ""


def _note_real_tools(run: Run, tally: Tally) -> None:
    """No `max_errors` excuses this, and not even a shard ends well after it."""
    for tool, side in tally.real_tools.items():
        run.unknowns.insert(
            0,
            f"the {side} ran {one_line(tool)} FOR REAL although it has a mock, so no further case with that mock was"
            " played; check what the tool did, and have the agent use its mocks",
        )
        run.status = Status.FAILED if run.status is Status.COMPLETED else run.status


def _note_ending(run: Run, ending: Ending, *, finished: bool) -> None:
    totals = run.totals
    run.status = Status.COMPLETED
    if ending.interrupted:
        run.status = Status.INTERRUPTED
        run.unknowns.insert(0, f"interrupted after {count(totals.trials, 'trial')}; go on with --resume")
    elif ending.stopped and not run.cases:
        run.warnings.append(f"the old versions of the weakened cases were not played: {ending.stopped}")
    elif ending.stopped or not finished:
        run.status = Status.FAILED
        stopped = ending.stopped or "the run ended before its verdict was settled"
        run.unknowns = [stopped] if ending.outage else [stopped, *run.unknowns]
    elif totals.errors and totals.errors == totals.cases and not run.blocks:
        run.status = Status.FAILED
    for case in run.cases:
        if case.outcome is Outcome.SKIPPED:
            case.why = f"not played: {ending.stopped or 'the run was interrupted'}"
            if ending.outage:
                case.outcome = Outcome.ERROR
                totals.skipped, totals.errors = totals.skipped - 1, totals.errors + 1
