"""Has the judge score labelled transcripts, exactly as it would in a run."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from gate.cases.rubric import RubricError, build_rubric
from gate.config.loader import Config
from gate.config.text_file import read_text
from gate.core.case import Case, Rubric
from gate.core.check import Check
from gate.core.errors import CannotTell, ExitCode, FaultKind, TrialError, raise_any, refuse
from gate.core.spend import Spend
from gate.core.text import count
from gate.core.trial import Outcome, Side, Trial, at_least
from gate.insights.agreement import Agreement
from gate.insights.labelled import LabelledRow
from gate.judge import ModelJudge
from gate.llm.client import Client
from gate.llm.meter import Budget, Meter
from gate.llm.prices import Prices
from gate.play.scoring import score_trial
from gate.runner.outages import OutageDetector
from gate.runner.preflight import model_problems


@dataclass(frozen=True, slots=True)
class Graded:
    line: int
    label: bool
    passed: bool | None  # None where the judge could not tell
    reply: str
    reason: str


class Calibration:
    """Raises InputError if the config has no judge that can be asked."""

    def __init__(self, config: Config) -> None:
        if config.judge is None:
            raise refuse("there is no judge", "add `judge: {model: ...}`, or pass --judge-model", config.file)
        judge, limits = config.judge.require(), config.settings.limits
        self.prices = Prices(config.settings.prices)
        raise_any(model_problems(judge, "judge", config, self.prices, limited=limits.max_run_cost is not None))
        self.client = Client(judge, "judge", config.env, limits.timeout)
        self.threshold = config.settings.policy.case_threshold
        self.budget = Budget(limits.max_run_cost)
        self.spend: Spend = {}

    async def grade(self, rows: Sequence[LabelledRow], concurrency: int, report: Callable[[int], None]) -> list[Graded]:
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
                    outages.answered()
                except TrialError as error:
                    graded.append(Graded(row.line, row.label, None, reply, str(error)))
                    if error.fault.kind is FaultKind.MAX_RUN_COST or outages.is_down(error.fault):
                        stopped.append(str(error))
                report(len(graded))

        async with self.client:
            await asyncio.gather(*(work() for _ in rows[:concurrency]))
        if stopped:
            raise CannotTell(stopped[0])
        return sorted(graded, key=lambda found: found.line)

    async def _grade(self, row: LabelledRow) -> tuple[bool, str]:
        checks = (row.test,) if isinstance(row.test, Check) else ()
        rubric = row.test if isinstance(row.test, Rubric) else None
        case = Case(name="", file="", line=row.line, format="labelled", checks=checks, rubric=rubric)
        trial = Trial(case_id="", side=Side.DRAFT, transcript=row.transcript)
        meter = Meter(self.prices, self.budget, spend=self.spend)
        await score_trial(trial, case, ModelJudge(self.client), self.threshold, meter)
        said = trial.judgement.verdict if trial.judgement else trial.checks[0].reason
        return trial.outcome is Outcome.PASSED, trial.why() or said


def read_rubric(path: Path) -> Rubric:
    try:
        return build_rubric(read_text(path, str(path)))
    except RubricError as error:
        raise refuse(error.cause, error.remedy, str(path), error.line + 1) from error


def conclude(found: Agreement, errors: int, min_kappa: float | None, max_errors: int) -> tuple[ExitCode, str]:
    """The exit code, and the sentence that gives its reason."""
    unjudged = (ExitCode.CANNOT_TELL, f"Could not tell: {count(errors, 'row')} could not be judged")
    if min_kappa is None:
        return (ExitCode.PASS, "") if found.agreement.of else unjudged
    if found.kappa is not None and not at_least(found.kappa, min_kappa):
        return ExitCode.BLOCK, f"Failed: kappa {found.kappa:.2f} is below {min_kappa:g}"
    if found.kappa is None or errors > max_errors:
        return unjudged
    return ExitCode.PASS, f"Passed: kappa {found.kappa:.2f} reaches {min_kappa:g}"
