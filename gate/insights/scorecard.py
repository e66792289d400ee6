"""Whether the stored runs show an agent ready for promotion. What was not measured never counts as met."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean, median
from typing import Any, Literal

from gate.config.insights import ScorecardSettings
from gate.core import rounding
from gate.core.errors import ExitCode
from gate.core.load import LoadResult
from gate.core.percentile import percentile
from gate.core.run import LOAD_FILE, CaseResult, Status, Verdict, band
from gate.core.spend import Usage, dollars
from gate.core.text import count, one_line, quoted
from gate.core.trial import Outcome, Purpose, at_least
from gate.insights.coverage import inventory, measure
from gate.insights.past_runs import StoredRun, current_cases, draft_trials, fullest
from gate.reports import load_wording
from gate.runner.fingerprints import code_fingerprint
from gate.runner.project import Project
from gate.store.comparison import common_scores
from gate.store.plan import load_plan
from gate.store.runs import load_stored

_DAY = 86_400
_MOST_IN_TREND = 10
_FULL_RUN = "run --all --repeat 3"
_VOTES = (Outcome.PASSED, Outcome.FAILED)
_ALWAYS_REQUIRED = ("verdict", "cases", "score", "critical", "age")


@dataclass(frozen=True, slots=True)
class ScorecardLine:
    name: str
    # "missing" is required and not measured. "noted" has no limit, or is not measured and not required.
    state: Literal["met", "failed", "missing", "noted"]
    text: str
    remedy: str
    figures: dict[str, Any]


@dataclass(slots=True)
class Scorecard:
    name: str
    target: str | None
    run: str | None  # the id of the main run, from which most lines are taken
    lines: list[ScorecardLine]

    def named(self, state: str) -> list[str]:
        return [line.name for line in self.lines if line.state == state]

    @property
    def exit_code(self) -> ExitCode:
        if self.named("failed"):
            return ExitCode.BLOCK
        return ExitCode.CANNOT_TELL if self.named("missing") else ExitCode.PASS


@dataclass(frozen=True, slots=True)
class Measurement:
    """`holds` says whether the limit is met. It is None if there is no limit, or nothing was measured."""

    text: str
    holds: bool | None = None
    remedy: str = ""
    figures: dict[str, Any] = field(default_factory=dict)
    measured: bool = True


@dataclass
class ScorecardInputs:
    project: Project
    runs: Sequence[StoredRun]  # newest first
    main: StoredRun
    current_cases: dict[str, bool]  # whether each enabled case is critical
    now: float

    @property
    def limits(self) -> ScorecardSettings:
        return self.project.config.settings.scorecard

    @property
    def again(self) -> str:
        return _rerun(self.main.run.target, _FULL_RUN + " --no-replay" * bool(self.replayed))

    @cached_property
    def replayed(self) -> str:
        """Says how many cases the main run only replayed, if any. Replays show neither cost, latency nor flakiness."""
        same = self.main.run.cases_same_as_main
        return f"{count(same, 'case was', 'cases were')} only replayed" if same else ""

    @cached_property
    def since(self) -> list[StoredRun]:
        """The main run and every later run of cases, since a later failure counts too."""
        return [each for each in self.runs if each.run.cases and each.run.started >= self.main.run.started]

    @cached_property
    def latencies_and_usage(self) -> tuple[list[float], list[Usage]]:
        """The agent's latencies, in order, and its use of models in each finished conversation."""
        latencies, usages = [], []
        for trial in draft_trials(self.main):
            if trial.purpose is Purpose.FIRST and trial.outcome in _VOTES:
                latencies += [exchange.latency_ms for exchange in trial.transcript.exchanges]
                usages.append(trial.spend.get("agent", Usage()))
        return sorted(latencies), usages


def assess(project: Project, target: str | None, runs: Sequence[StoredRun], now: float) -> Scorecard:
    """`runs` are newest first. If there are any, the target is that of the first."""
    target, enabled = runs[0].run.target if runs else target, current_cases(project)
    main = fullest(runs, enabled)
    if main is None:
        line = ScorecardLine("cases", "missing", "no completed run is stored", _rerun(target), {})
        return Scorecard(project.name, target, None, [line])
    settings = project.config.settings.scorecard
    limited = {"latency": settings.max_p95_ms, "cost": settings.max_cost, "coverage": settings.min_coverage}
    required = {*_ALWAYS_REQUIRED, *settings.require, *(name for name, limit in limited.items() if limit is not None)}
    inputs = ScorecardInputs(project, runs, main, enabled, now)
    # Each of these takes one figure from the stored runs, and gives its name to a line.
    figures = (verdict, cases, score, critical, flakiness, latency, load, cost, coverage, age, code, trend)
    lines = [_line(take.__name__, take(inputs), required) for take in figures]
    return Scorecard(project.name, target, main.run.id, lines)


def _line(name: str, found: Measurement, required: set[str]) -> ScorecardLine:
    if found.holds is False:
        return ScorecardLine(name, "failed", found.text, found.remedy, found.figures)
    if not found.measured:
        return ScorecardLine(name, "missing" if name in required else "noted", found.text, found.remedy, found.figures)
    return ScorecardLine(name, "met" if found.holds else "noted", found.text, "", found.figures)


def _rerun(target: str | None, command: str = _FULL_RUN) -> str:
    return f"run `gate {command}{f' --target {shlex.quote(target)}' if target else ''}`"


def _unmeasured(text: str, remedy: str, **figures: Any) -> Measurement:
    return Measurement(text, None, remedy, figures, measured=False)


def _some(names: Iterable[str]) -> str:
    return one_line(quoted(names), 160)


def _least_share(limit: float | None) -> str:
    return "" if limit is None else f" (at least {rounding.percent(limit, limit)})"


def _limit(word: str, limit: float | None, shown: str) -> str:
    return "" if limit is None else f" ({word} {shown.format(limit)})"


def verdict(inputs: ScorecardInputs) -> Measurement:
    if blocked := next((each.run for each in inputs.since if each.run.verdict is Verdict.BLOCK), None):
        text = f"run {blocked.id} was blocked: {'; '.join(finding.text for finding in blocked.blocks)}"
        return Measurement(text, False, f"mend that, then {inputs.again}", {"run": blocked.id})
    run = inputs.main.run
    if run.verdict is Verdict.ERROR:
        return _unmeasured(f"the run could not tell: {'; '.join(run.unknowns)}", inputs.again)
    return Measurement("the run passed", True)


def cases(inputs: ScorecardInputs) -> Measurement:
    told = {case.id for case in inputs.main.run.cases if case.outcome in _VOTES}
    lacking = [case_id for case_id in inputs.current_cases if case_id not in told]
    text = f"{len(inputs.current_cases) - len(lacking):,} of {count(len(inputs.current_cases), 'case')} measured"
    if lacking or not inputs.current_cases:
        return _unmeasured(f"{text}; not {_some(lacking)}" if lacking else text, inputs.again, unmeasured=lacking)
    return Measurement(text, True, figures={"unmeasured": []})


def score(inputs: ScorecardInputs) -> Measurement:
    totals, limits, policy = inputs.main.run.totals, inputs.limits, inputs.project.config.settings.policy
    if totals.score is None or totals.pass_rate is None:
        return _unmeasured("no case was scored", inputs.again)
    floor = next(floor for floor in (limits.min_score, policy.min_score, 0.8) if floor is not None)
    least_rate = policy.min_pass_rate if limits.min_pass_rate is None else limits.min_pass_rate
    return Measurement(
        f"{rounding.score(totals.score, floor)}, {band(totals.score)} (at least {floor:g});"
        f" {rounding.percent(totals.pass_rate, least_rate)} pass{_least_share(least_rate)}",
        at_least(totals.score, floor) and at_least(totals.pass_rate, least_rate or 0),
        "`gate report` shows the worst cases first",
        {"score": totals.score, "band": band(totals.score), "pass_rate": totals.pass_rate},
    )


def critical(inputs: ScorecardInputs) -> Measurement:
    wanted = [case_id for case_id, is_critical in inputs.current_cases.items() if is_critical]
    if not wanted:
        return Measurement("no case is marked critical")
    results = [case for each in inputs.since for case in each.run.cases]
    seen = {(case.id, outcome) for case in results for outcome in _outcomes(case)}
    if failed := [case_id for case_id in wanted if (case_id, Outcome.FAILED) in seen]:
        return Measurement(f"{len(failed):,} of {len(wanted):,} failed: {_some(failed)}", False, "", {"failed": failed})
    if not_played := [case_id for case_id in wanted if (case_id, Outcome.PASSED) not in seen]:
        return _unmeasured(f"not measured: {_some(not_played)}", inputs.again, unmeasured=not_played)
    return Measurement(f"{len(wanted):,} of {len(wanted):,} passed every trial", True, figures={"failed": []})


def _outcomes(case: CaseResult) -> Iterator[Outcome]:
    """Those of the draft's trials. A draft that is the same as main also has main's failures."""
    yield from (trial.outcome for trial in case.draft)
    if case.same_as_main:
        yield from (trial.outcome for trial in case.baseline)
        if case.history and case.history[0] < case.history[1]:
            yield Outcome.FAILED


def flakiness(inputs: ScorecardInputs) -> Measurement:
    run, most = inputs.main.run, inputs.limits.max_flaky
    live = [case for case in run.cases if not case.same_as_main]
    repeated = [case for case in live if sum(trial.outcome in _VOTES for trial in case.draft) > 1]
    flaky = [case.id for case in repeated if case.flaky]
    share = len(flaky) / len(run.cases)
    if len(repeated) < len(run.cases) and at_least(most, share):
        text = f"{len(run.cases) - len(repeated):,} of {count(len(run.cases), 'case')} had fewer than two trials"
        return _unmeasured(inputs.replayed or text, inputs.again, flaky=flaky)
    text = f"{len(flaky):,} of {count(len(run.cases), 'case')} flaky (at most {rounding.percent(most, most)})"
    remedy = "`gate report` shows every trial of a flaky case"
    return Measurement(text + f": {_some(flaky)}" * bool(flaky), at_least(most, share), remedy, {"flaky": flaky})


def latency(inputs: ScorecardInputs) -> Measurement:
    times, most = inputs.latencies_and_usage[0], inputs.limits.max_p95_ms
    if inputs.replayed or not times:
        return _unmeasured(inputs.replayed or "no reply was timed", inputs.again)
    p50, p95 = percentile(times, 50), percentile(times, 95)
    text = f"p50 {load_wording.millis(p50)}, p95 {load_wording.millis(p95, most)}" + _limit("at most", most, "{:,g} ms")
    return Measurement(text, None if most is None else p95 <= most, figures={"p50_ms": p50, "p95_ms": p95})


def load(inputs: ScorecardInputs) -> Measurement:
    again = _rerun(inputs.main.run.target, "load --users 10 --requests 10")
    stored = next((each for each in inputs.runs if (each.folder / LOAD_FILE).exists()), None)
    if stored is None:
        return _unmeasured("no load test is stored", again)
    result = load_stored(LoadResult, stored.folder / LOAD_FILE)
    text = load_wording.summary(result)
    figures = {"run": stored.run.id, "requests": result.requests, "errors": result.errors}
    figures |= {"per_second": result.per_second, "p95_ms": result.latency_ms.p95}
    if result.blocks:
        blocks = "; ".join(finding.text for finding in result.blocks)
        return Measurement(blocks, False, f"mend that, then {again}", figures)
    if result.verdict is not Verdict.PASS:
        return _unmeasured(f"the load test could not tell: {'; '.join(result.unknowns)}", again, **figures)
    if inputs.now - stored.run.started > inputs.limits.max_age_days * _DAY:
        return _unmeasured(f"the load test is {_age(inputs.now - stored.run.started)} old", again, **figures)
    return Measurement(text, True if result.limits else None, figures=figures)


def cost(inputs: ScorecardInputs) -> Measurement:
    usages, most = inputs.latencies_and_usage[1], inputs.limits.max_cost
    if inputs.replayed:
        return _unmeasured(inputs.replayed, inputs.again)
    if any(usage.unpriced_calls for usage in usages):
        return _unmeasured("the agent's model has no price", f"add it under `prices`, then {inputs.again}")
    if not any(usage.calls for usage in usages):
        return _unmeasured("the agent reports no cost", 'have its replies carry "usage" or "cost"')
    each = fmean(usage.known_cost for usage in usages)
    text = f"{dollars(each, most)} a conversation" + _limit("at most", most, "${:g}")
    return Measurement(text, None if most is None else at_least(most, each), figures={"per_conversation": each})


def coverage(inputs: ScorecardInputs) -> Measurement:
    declared, least = inventory(inputs.project.config), inputs.limits.min_coverage
    areas = measure([inputs.main], declared)
    shares = {name: area.share for name, area in areas.items() if area.share is not None}
    text = ", ".join(f"{len(areas[name].exercised):,} of {areas[name].declared:,} {name}" for name in shares)
    text += _least_share(least)
    remedy = "`gate coverage` says what is lacking"
    if least is not None and not all(at_least(share, least) for share in shares.values()):
        return Measurement(text, False, remedy, shares)
    if hidden := [name for name, area in areas.items() if not area.shown and (name != "tools" or declared.tools)]:
        return _unmeasured(f"the agent does not show its {', '.join(hidden)}", remedy, **shares)
    if not shares:
        return _unmeasured("no tools or flows are declared", "list them under `coverage`")
    return Measurement(text, None if least is None else True, figures=shares)


def age(inputs: ScorecardInputs) -> Measurement:
    seconds, most = max(0.0, inputs.now - inputs.main.run.started), inputs.limits.max_age_days
    text = f"the run is {_age(seconds)} old (at most {most:g} {'day' if most == 1 else 'days'})"
    if seconds > most * _DAY:
        return _unmeasured(text, inputs.again, days=seconds / _DAY)
    return Measurement(text, True, figures={"days": seconds / _DAY})


def _age(seconds: float) -> str:
    for size, unit in ((_DAY, "day"), (3600, "hour"), (60, "minute")):
        if seconds >= size:
            return count(int(seconds / size), unit)
    return "under a minute"


def code(inputs: ScorecardInputs) -> Measurement:
    folder = inputs.main.folder
    if not (folder / "plan.json").exists():
        return _unmeasured("the run's plan.json is gone, so its code is not known", inputs.again)
    if code_fingerprint(inputs.project) not in load_plan(folder).inputs.values():
        return _unmeasured("the checkout has changed since the run", inputs.again)
    return Measurement("the checkout is the one that was measured", True)


def trend(inputs: ScorecardInputs) -> Measurement:
    """Each earlier run is compared on the cases that it shares with the main one, so a new case is no decline."""
    main, most = inputs.main.run, inputs.limits.max_decline
    earlier = (each.run for each in inputs.runs if each.run.started < main.started and not each.run.shard)
    shared = (common_scores(run, main) for run in earlier if run.status is Status.COMPLETED)
    changes = [fmean(now - was for was, now in pairs) for pairs in shared if 2 * len(pairs) >= len(main.cases)]
    if not changes:
        return _unmeasured("no earlier run played these cases", "it comes with the next run")
    changes = changes[:_MOST_IN_TREND]
    change = median(changes)
    shown = rounding.change(change, -most)
    text = f"score {shown} against the median of {count(len(changes), 'earlier run')} (at worst -{most:g})"
    remedy = "`gate runs A B` shows the cases that moved"
    return Measurement(text, at_least(change, -most), remedy, {"change": change, "against_each": changes})
