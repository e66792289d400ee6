"""Plays the trials that the verdict asks for, until it asks for no more."""

import asyncio
import random
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import TYPE_CHECKING

from gate.core.case import Case
from gate.core.errors import Fault, FaultKind, TrialError
from gate.core.trial import Outcome, Purpose, Side, Trial
from gate.net.retries import Backoff
from gate.play.player import Player
from gate.play.scoring import score_trial
from gate.runner.conclusion import Ending
from gate.runner.listener import Listener
from gate.runner.outages import OutageDetector
from gate.runner.prepare import RunSetup
from gate.runner.run_folder import RunFolder
from gate.runner.sides import Sides
from gate.runner.throttle import Throttle
from gate.verdict.scheduler import Scheduler

if TYPE_CHECKING:
    from gate.judge.model_judge import ModelJudge

FRESH_STARTS = 2
_STAGGER = 0.001  # seconds; trials that start together end together, and then wait in line for gate's one core
_FREE_STARTS = 8  # further starts after a 429 that our own concurrency may have caused
_NEVER_AGAIN = (FaultKind.MAX_COST, FaultKind.MAX_RUN_COST, FaultKind.QUOTA)
_BACKOFFS = {
    FaultKind.UNREACHABLE: Backoff(0.15, factor=3),
    FaultKind.UNAVAILABLE: Backoff(0.15, factor=3),
    FaultKind.RATE_LIMITED: Backoff(0.25, factor=3),
}


@dataclass
class Driver:
    """Sets `ending.stopped` if the run cannot go on. The trials that are under way are then left to finish."""

    setup: RunSetup
    folder: RunFolder
    listeners: Sequence[Listener]
    ending: Ending
    player: Player
    judge: "ModelJudge | None"
    sides: Sides

    def __post_init__(self) -> None:
        plan, error = self.setup.plan, self.sides.baseline_error
        self._concurrency = self.setup.project.config.settings.limits.concurrency
        self._throttle = Throttle(self._concurrency)
        self._random = random.Random()  # the shared generator may be seeded by a program that uses the API
        self._scheduler = Scheduler(plan.subjects, self.folder.tally.evidence, plan.rules)
        self._outages: defaultdict[str, OutageDetector] = defaultdict(OutageDetector)  # by side or role
        if error and self.sides.baseline_expected:
            self.ending.baseline_down = Fault(FaultKind.UNREACHABLE, error)

    def _next_trials(self) -> list[Trial]:
        plan = self.setup.plan
        orders = self._scheduler.review().next_trials
        # Either side may go first. Otherwise two sides that share a backend could differ by their order alone.
        pairs = (list(pair) for _, pair in groupby(orders, key=lambda order: (order.case_id, order.number)))
        orders = [order for pair in pairs for order in (pair if self._random.getrandbits(1) else pair[::-1])]
        repeat = plan.rules.repeat
        trials = [
            Trial(case_id=case_id, side=side, index=index, purpose=Purpose.FIRST if index < repeat else Purpose.CONFIRM)
            for case_id, side, index in orders
        ]
        return trials or [
            Trial(case_id=case_id, side=Side.DRAFT, purpose=Purpose.OLD_VERSION)
            for case_id in plan.old_versions
            if case_id not in self.folder.tally.old_versions
        ]

    async def drive(self) -> None:
        while not self.ending.stopped and (trials := self._next_trials()):
            for listener in self.listeners:
                listener.trials_ordered(len(trials))
            queue = _drain(trials)
            workers: list[asyncio.Task[None]] = []
            try:
                while trials and len(workers) < self._concurrency:
                    workers.append(asyncio.create_task(self._work(queue)))
                    await asyncio.sleep(_STAGGER)
                # `gather` would cancel the workers too, and being cancelled twice cuts their clean-up short.
                done, _ = await asyncio.wait(workers, return_when=asyncio.FIRST_EXCEPTION)
                for worker in done:
                    worker.result()
            finally:
                for worker in workers:
                    worker.cancel()
                await asyncio.gather(*workers, return_exceptions=True)

    async def _work(self, queue: Iterator[Trial]) -> None:
        for trial in queue:
            if self.ending.stopped:
                return
            cases = self.setup.old_cases if trial.purpose is Purpose.OLD_VERSION else self.setup.cases
            await self._play_trial(trial, cases[trial.case_id])

    async def _play_trial(self, trial: Trial, case: Case) -> None:
        """Play one trial, starting it afresh where it ends in error."""
        starts, free_starts = FRESH_STARTS, _FREE_STARTS
        while True:
            if trial.side is Side.BASELINE and self.ending.baseline_down:
                self.player.begin(case, trial)
                trial.error, trial.ended = self.ending.baseline_down, trial.started
                return self._record(trial, case)
            async with self._throttle.slot():
                try:
                    self.player.budget.admit()
                except TrialError as spent:
                    self.ending.stopped = self.ending.stopped or str(spent)
                if self.ending.stopped:
                    return None
                crowded = self._throttle.limit > 1
                error = await self._attempt(trial, case)
                pause = self._pace(trial, error, FRESH_STARTS - starts)
            if error is None or error.fault.kind in _NEVER_AGAIN:
                break
            if error.fault.kind is FaultKind.RATE_LIMITED and crowded and free_starts:
                free_starts -= 1
            elif starts:
                starts -= 1
            else:
                break
            trial.retried = True
            self._record(trial, case)
            attempt = trial.attempt + 1
            trial = Trial(case_id=case.id, side=trial.side, index=trial.index, purpose=trial.purpose, attempt=attempt)
            await asyncio.sleep(pause)
        self._check_for_outage(trial)
        return self._record(trial, case)

    async def _attempt(self, trial: Trial, case: Case) -> TrialError | None:
        meter = self.player.begin(case, trial)
        threshold = self.setup.policy.case_threshold if case.threshold is None else case.threshold
        agent = self.sides.draft if trial.side is Side.DRAFT else self.sides.baseline
        assert agent is not None
        try:
            await self.player.play(case, trial, agent, meter)
            await score_trial(trial, case, self.judge, threshold, meter)
            meter.check()
        except TrialError as error:
            trial.outcome, trial.score, trial.error = Outcome.ERROR, None, error.fault
            return error
        except asyncio.CancelledError:
            self.folder.tally.count_spending(trial)
            raise
        finally:
            trial.ended = time.time()
        return None

    def _pace(self, trial: Trial, error: TrialError | None, failures: int) -> float:
        """Tell the throttle how it went. Gives the seconds to wait before a fresh start."""
        if error is None:
            self._throttle.served()
            return 0.0
        if error.fault.kind is FaultKind.RATE_LIMITED:
            self._throttle.refused(trial.started, error.retry_after or 0.0)
        return _BACKOFFS.get(error.fault.kind, Backoff(0.0)).seconds(failures, error.retry_after or None)

    def _check_for_outage(self, trial: Trial) -> None:
        fault = trial.error
        if fault is None or fault.source != "agent":
            self._outages[trial.side].answered()
        if fault is None:
            for role in trial.spend.keys() - {"agent"}:
                self._outages[role].answered()
        elif fault.kind is FaultKind.MAX_RUN_COST:
            self.ending.stopped = fault.message
        elif self._outages[party := trial.side if fault.source == "agent" else fault.source].is_down(fault):
            if party is Side.BASELINE:
                self.ending.baseline_down = fault
            elif not self.ending.stopped:
                self.ending.stopped, self.ending.outage = f"the {party} is down: {fault.message}", True

    def _record(self, trial: Trial, case: Case) -> None:
        redactor = self.setup.project.redactor
        for check in trial.checks:
            check.reason, check.actual = redactor.reason(check.reason), redactor.reason(check.actual)
        if trial.error:
            trial.error = replace(trial.error, message=redactor.reason(trial.error.message))
        trial = redactor.value(trial)
        self.folder.tally.add(self.folder.journal.append(trial), trial)
        for listener in self.listeners:
            listener.trial_ended(trial, case)


def _drain(trials: list[Trial]) -> Iterator[Trial]:
    """Removes each trial from the list as it is handed out, so that no finished transcript stays in memory."""
    trials.reverse()
    while trials:
        yield trials.pop()
