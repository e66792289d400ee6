"""Has the judge score labelled transcripts as it would in a run, and measures how well it agrees with the labels."""

import asyncio
import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from gate.config.loader import Config
from gate.core import rounding
from gate.core.case import Case, Rubric
from gate.core.check import Check
from gate.core.errors import CannotTell, ExitCode, FaultKind, TrialError, raise_any, refuse
from gate.core.spend import Spend
from gate.core.text import count
from gate.core.trial import Outcome, Side, Trial, at_least
from gate.insights.labelled import LabelledRow
from gate.judge.model_judge import ModelJudge
from gate.llm.client import Client
from gate.llm.meter import Budget, Meter
from gate.llm.prices import Prices
from gate.play.scoring import score_trial
from gate.runner.outages import OutageDetector
from gate.runner.preflight import model_problems

_Z = 1.959964
_NEARLY_ALWAYS = 0.9


@dataclass(frozen=True, slots=True)
class Rate:
    """`value` and its 95% interval are None where there was nothing to count."""

    count: int
    of: int
    value: float | None = None
    interval: tuple[float, float] | None = None


@dataclass(frozen=True, slots=True)
class Agreement:
    agreement: Rate
    false_passes: Rate  # of the rows labelled as failing
    false_fails: Rate  # of the rows labelled as passing
    kappa: float | None  # None where the labels are all alike
    kappa_interval: tuple[float, float] | None
    warning: str | None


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


def rate(count: int, of: int) -> Rate:
    """A share with Wilson's score interval, which is also valid for shares of 0 and 1."""
    if not of:
        return Rate(count, of)
    middle = (count + _Z**2 / 2) / (of + _Z**2)
    half = _Z * math.sqrt(count * (of - count) / of + _Z**2 / 4) / (of + _Z**2)
    return Rate(count, of, count / of, (max(0.0, middle - half), min(1.0, middle + half)))


def measure(pairs: Iterable[tuple[bool, bool]]) -> Agreement:
    """Each pair is a label and whether the judge passed that row."""
    table = Counter(pairs)
    rows = table.total()
    good, passed = table[True, True] + table[True, False], table[True, True] + table[False, True]
    agreement = rate(table[True, True] + table[False, False], rows)
    kappa = interval = None
    if 0 < good < rows and agreement.interval:
        chance = (good * passed + (rows - good) * (rows - passed)) / rows**2
        # The interval of the agreement, carried through Cohen's formula with the chance agreement held fixed.
        kappa, low, high = (
            max(-1.0, round((share - chance) / (1 - chance), 9))
            for share in (agreement.count / rows, *agreement.interval)
        )
        interval = (low, high)
    false_passes, false_fails = rate(table[False, True], rows - good), rate(table[True, False], good)
    warning = _warning(false_passes, false_fails, interval) if rows else None
    return Agreement(agreement, false_passes, false_fails, kappa, interval, warning)


def _warning(false_passes: Rate, false_fails: Rate, kappa_interval: tuple[float, float] | None) -> str | None:
    if false_passes.value is None or false_fails.value is None or kappa_interval is None:
        return "The labels are all alike, so a judge that gives one answer to everything could look perfect."
    for word, on_good, on_bad, result in (
        ("yes", 1 - false_fails.value, false_passes.value, "it would let regressions through"),
        ("no", false_fails.value, 1 - false_passes.value, "it would fail good conversations"),
    ):
        if (least := min(on_good, on_bad)) >= _NEARLY_ALWAYS:
            return f"This judge says {word} to {'' if least == 1 else 'nearly '}everything: {result}."
    if kappa_interval[0] <= 0:
        return "These rows do not show that the judge does better than chance."
    return None


def conclude(found: Agreement, errors: int, min_kappa: float | None, max_errors: int) -> tuple[ExitCode, str]:
    """The exit code, and the sentence that gives its reason."""
    unjudged = (ExitCode.CANNOT_TELL, f"Could not tell: {count(errors, 'row')} could not be judged")
    if min_kappa is None:
        return (ExitCode.PASS, "") if found.agreement.of else unjudged
    if found.kappa is not None and not at_least(found.kappa, min_kappa):
        return ExitCode.BLOCK, f"Failed: kappa {rounding.number(found.kappa, min_kappa)} is below {min_kappa:g}"
    if found.kappa is None or errors > max_errors:
        return unjudged
    return ExitCode.PASS, f"Passed: kappa {rounding.number(found.kappa, min_kappa)} reaches {min_kappa:g}"
