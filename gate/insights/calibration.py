"""Puts labelled transcripts to the judge, exactly as a run would."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from gate.checks.judged import ModelJudge
from gate.core.case import Case, Check, Rubric
from gate.core.errors import CannotTell, FaultKind, TrialError
from gate.core.spend import Spend
from gate.core.trial import Outcome, Side, Trial
from gate.insights.labelled import Row
from gate.llm.client import Client
from gate.llm.meter import Budget, Meter
from gate.llm.prices import Prices
from gate.play.scoring import score_trial
from gate.runner.pacing import OutageDetector


@dataclass(frozen=True, slots=True)
class Graded:
    line: int
    label: bool
    passed: bool | None  # None where the judge could not tell
    reply: str
    reason: str


@dataclass(slots=True, kw_only=True)
class Calibration:
    client: Client
    threshold: float
    prices: Prices
    budget: Budget
    spend: Spend

    async def grade(self, rows: Sequence[Row], concurrency: int, report: Callable[[int], None]) -> list[Graded]:
        """`report` is told how many are done. Raises CannotTell where the judge is down or the money is spent."""
        graded: list[Graded] = []
        queue, outages = iter(rows), OutageDetector()
        stopped: list[str] = []

        async def work() -> None:
            while not stopped and (row := next(queue, None)):
                reply = row.transcript.replies()[-1].text
                try:
                    passed, reason = await self._grade(row)
                    graded.append(Graded(row.line, row.label, passed, reply, reason))
                    outages.answered("judge")
                except TrialError as error:
                    graded.append(Graded(row.line, row.label, None, reply, str(error)))
                    if error.fault.kind is FaultKind.MAX_RUN_COST or outages.is_down("judge", error.fault):
                        stopped.append(str(error))
                report(len(graded))

        async with self.client:
            await asyncio.gather(*(work() for _ in rows[:concurrency]))
        if stopped:
            raise CannotTell(stopped[0])
        return sorted(graded, key=lambda found: found.line)

    async def _grade(self, row: Row) -> tuple[bool, str]:
        checks = (row.test,) if isinstance(row.test, Check) else ()
        rubric = row.test if isinstance(row.test, Rubric) else None
        case = Case(name="", file="", line=row.line, format="labelled", checks=checks, rubric=rubric)
        trial = Trial(case_id="", side=Side.DRAFT, transcript=row.transcript)
        meter = Meter(self.prices, self.budget, spend=self.spend)
        await score_trial(trial, case, ModelJudge(self.client), self.threshold, meter)
        said = trial.judgement.verdict if trial.judgement else trial.checks[0].reason
        return trial.outcome is Outcome.PASSED, trial.why() or said
