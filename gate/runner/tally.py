"""What a run keeps in memory of its trials: enough for the verdict and the totals, and no transcript."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

from gate.core.run import TrialRef
from gate.core.spend import Spend, Usage, add_spend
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
    fresh_starts: FreshStarts = field(default_factory=FreshStarts)
    real_tools: dict[str, Side] = field(default_factory=dict)  # mocked tools that ran for real, and on which side

    def add(self, offset: int, trial: Trial) -> None:
        self.count_spending(trial)
        self.fresh_starts.add(trial)
        for tool in trial.real_tools:
            self.real_tools.setdefault(tool, trial.side)
        if trial.retried:
            return
        why = one_line(trial.why(), 500)
        if trial.purpose is Purpose.OLD_VERSION:
            self.old_versions[trial.case_id] = (trial.outcome, why)
            return
        self.trials += 1
        self.sides[trial.side].add(trial)
        self.evidence[trial.case_id].side(trial.side)[trial.index] = TrialSummary.of(trial)
        self.refs[trial.case_id, trial.side, trial.index] = TrialRef(
            trial.outcome, trial.score, offset, trial.trace_id, round(trial.ended - trial.started, 3)
        )
        if why:
            self.whys[offset] = why
        if trial.side is Side.DRAFT and trial.purpose is Purpose.FIRST:
            for check in trial.checks:
                if check.outcome is not Outcome.ERROR:
                    counts = self.checks.setdefault(check.kind, [0, 0])
                    counts[0] += check.outcome is Outcome.PASSED
                    counts[1] += 1

    def lacks_trials(self, plan: Plan) -> bool:
        if (plan.subjects and not self.trials) or set(plan.old_versions) - self.old_versions.keys():
            return True
        return bool(Scheduler(plan.subjects, self.evidence, plan.rules).review().next_trials)

    def count_spending(self, trial: Trial) -> None:
        add_spend(self.spend, trial.spend)
        if trial.purpose is not Purpose.OLD_VERSION:
            self.sides[trial.side].usage += trial.spend.get("agent", Usage())
        for generation in trial.generations if trial.side is Side.DRAFT else ():
            self.model_tokens[generation.role][generation.model] += generation.usage.tokens
            for tool in generation.tools:
                self.tools.setdefault(tool["name"], tool)

    def models(self) -> dict[str, str]:
        """For each role, the model that read and wrote the most. An agent may have a second one, as for a guardrail."""
        return {role: tokens.most_common(1)[0][0] for role, tokens in self.model_tokens.items()}
