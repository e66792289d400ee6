"""What a run keeps in memory of its trials: enough for the verdict and the totals, and no transcript."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

from gate.core.run import TrialRef
from gate.core.spend import Spend, add_spend
from gate.core.text import one_line
from gate.core.trial import Outcome, Purpose, Side, Trial
from gate.runner.fresh_starts import FreshStarts
from gate.runner.side_totals import SideTally
from gate.store.plan import Plan
from gate.verdict.evidence import Evidence, TrialSummary
from gate.verdict.scheduler import Scheduler


@dataclass(slots=True)
class Tally:
    evidence: defaultdict[str, Evidence] = field(default_factory=lambda: defaultdict(Evidence))
    refs: dict[tuple[str, Side, int], TrialRef] = field(default_factory=dict)
    whys: dict[int, str] = field(default_factory=dict)  # why each trial did not pass, by its offset in the journal
    old_versions: dict[str, tuple[Outcome, str]] = field(default_factory=dict)
    checks: dict[str, list[int]] = field(default_factory=dict)
    spend: Spend = field(default_factory=dict)
    sides: dict[Side, SideTally] = field(default_factory=lambda: {side: SideTally() for side in Side})
    model_tokens: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))  # by role
    tools: dict[str, dict[str, Any]] = field(default_factory=dict)  # the definitions that the draft sent its model
    trials: int = 0
    replay_refs: dict[tuple[str, int], TrialRef] = field(default_factory=dict)
    crashed: set[tuple[str, Side, int, Purpose]] = field(default_factory=set)  # trials with an attempt that did
    fresh_starts: FreshStarts = field(default_factory=FreshStarts)
    real_tools: dict[str, Side] = field(default_factory=dict)  # mocked tools that ran for real, and on which side

    def add(self, offset: int, trial: Trial) -> None:
        self.count_spending(trial)
        for tool in trial.real_tools:
            self.real_tools.setdefault(tool, trial.side)
        if trial.purpose is not Purpose.REPLAY:
            self.fresh_starts.add(trial)
        key = trial.case_id, trial.side, trial.index, trial.purpose
        if trial.retried:
            if trial.error and trial.error.is_agent_failure and not trial.error.routine:
                self.crashed.add(key)
            return
        why, evidence = one_line(trial.why(), 500), self.evidence[trial.case_id]
        summary = TrialSummary.of(trial, restarted=key in self.crashed)
        if trial.purpose is Purpose.OLD_VERSION:
            if trial.side is Side.DRAFT:
                self.old_versions[trial.case_id] = (trial.outcome, why)
            else:
                evidence.old_version[trial.index] = summary
            return
        ref = TrialRef(trial.outcome, trial.score, offset, trial.trace_id, round(trial.ended - trial.started, 3))
        if why:
            self.whys[offset] = why
        if trial.side is Side.DRAFT and trial.purpose is not Purpose.CONFIRM and not evidence.replays:
            self._count_checks(trial)
        if trial.purpose is Purpose.REPLAY:
            evidence.replays[trial.index] = summary
            self.replay_refs[trial.case_id, trial.index] = ref
            self.sides[trial.side].replayed_calls += trial.replayed_calls
        else:
            self.trials += 1
            self.sides[trial.side].add(trial)
            evidence.side(trial.side)[trial.index] = summary
            self.refs[trial.case_id, trial.side, trial.index] = ref

    def _count_checks(self, trial: Trial) -> None:
        for check in trial.checks:
            if check.outcome is not Outcome.ERROR:
                counts = self.checks.setdefault(check.kind, [0, 0])
                counts[0] += check.outcome is Outcome.PASSED
                counts[1] += 1

    def lacks_trials(self, plan: Plan) -> bool:
        if plan.replays_pending or set(plan.old_versions) - self.old_versions.keys():
            return True
        return bool(Scheduler(plan.subjects, self.evidence, plan.rules).next_order())

    def count_spending(self, trial: Trial) -> None:
        add_spend(self.spend, trial.spend)
        if trial.purpose is not Purpose.OLD_VERSION and (usage := trial.spend.get("agent")):
            self.sides[trial.side].usage[trial.case_id] += usage
        for generation in trial.generations if trial.side is Side.DRAFT else ():
            self.model_tokens[generation.role][generation.model] += generation.usage.tokens
            for tool in generation.tools:
                self.tools.setdefault(tool["name"], tool)

    def models(self) -> dict[str, str]:
        """For each role, the model that read and wrote the most. An agent may have a second one, as for a guardrail."""
        return {role: tokens.most_common(1)[0][0] for role, tokens in self.model_tokens.items()}
