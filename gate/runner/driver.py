"""Plays the trials that the verdict asks for, until it asks for no more."""

import asyncio
import contextlib
import random
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby

from gate.agents.base import Agent
from gate.core.case import Case
from gate.core.errors import Fault, FaultKind, TrialError
from gate.core.trial import Outcome, Purpose, Side, Trial
from gate.net.retries import Backoff
from gate.play.scoring import score_trial
from gate.runner.listener import Listener
from gate.runner.outages import OutageDetector
from gate.runner.participants import Participants
from gate.runner.prepare import RunSetup
from gate.runner.run_folder import RunFolder
from gate.runner.throttle import Throttle
from gate.verdict.scheduler import Scheduler

FRESH_STARTS = 2
_FREE_STARTS = 8  # further starts after a 429 that our own concurrency may have caused
_NEVER_AGAIN = (FaultKind.MAX_COST, FaultKind.MAX_RUN_COST, FaultKind.QUOTA)
_BACKOFFS = {
    FaultKind.UNREACHABLE: Backoff(0.15, factor=3),
    FaultKind.UNAVAILABLE: Backoff(0.15, factor=3),
    FaultKind.RATE_LIMITED: Backoff(0.25, factor=3),
}


class Stop(Exception):
    """The run cannot go on. Trials under way are left to finish."""


class Driver:
    def __init__(self, setup: RunSetup, folder: RunFolder, listeners: Sequence[Listener]) -> None:
        self._setup = setup
        self._tally = folder.tally
        self._journal = folder.journal
        self._listeners = listeners
        self._concurrency = setup.project.config.settings.limits.concurrency
        self._throttle = Throttle(self._concurrency)
        self._outages: defaultdict[str, OutageDetector] = defaultdict(OutageDetector)  # by side or role
        self.agents: dict[Side, Agent] = {}
        self.baseline_down: Fault | None = None  # once set, baseline trials end in error at once
        self.stopped: str | None = None
        self.outage: Fault | None = None  # set if the run stopped because an agent or a model is down

    @cached_property
    def _scheduler(self) -> Scheduler:
        return Scheduler(self._setup.plan.subjects, self._tally.evidence, self._setup.plan.rules)

    def has_work(self) -> bool:
        plan, tally = self._setup.plan, self._tally
        if plan.subjects and not tally.trials:
            return True
        old_left = set(plan.old_versions) - tally.old_versions.keys()
        return bool(old_left or Scheduler(plan.subjects, tally.evidence, plan.rules).review().next_trials)

    def _next_trials(self) -> list[Trial]:
        plan = self._setup.plan
        orders = self._scheduler.review().next_trials
        # Either side may go first. Otherwise two sides that share a backend could differ by their order alone.
        pairs = (list(pair) for _, pair in groupby(orders, key=lambda order: (order.case_id, order.number)))
        orders = [order for pair in pairs for order in (pair if random.getrandbits(1) else pair[::-1])]
        repeat = plan.rules.repeat
        trials = [
            Trial(case_id=case_id, side=side, index=index, purpose=Purpose.FIRST if index < repeat else Purpose.CONFIRM)
            for case_id, side, index in orders
        ]
        return trials or [
            Trial(case_id=case_id, side=Side.DRAFT, purpose=Purpose.OLD_VERSION)
            for case_id in plan.old_versions
            if case_id not in self._tally.old_versions
        ]

    async def drive(self, participants: Participants) -> None:
        while not self.stopped and (trials := self._next_trials()):
            for listener in self._listeners:
                listener.trials_ordered(len(trials))
            queue = _drain(trials)
            workers = [asyncio.create_task(self._work(queue, participants)) for _ in trials[: self._concurrency]]
            try:
                await asyncio.gather(*workers)
            finally:
                for worker in workers:
                    worker.cancel()
                await asyncio.gather(*workers, return_exceptions=True)

    async def _work(self, queue: Iterator[Trial], participants: Participants) -> None:
        for trial in queue:
            if self.stopped:
                return
            cases = self._setup.old_cases if trial.purpose is Purpose.OLD_VERSION else self._setup.cases
            with contextlib.suppress(Stop):
                await self._play_trial(trial, cases[trial.case_id], participants)

    async def _play_trial(self, trial: Trial, case: Case, participants: Participants) -> None:
        """Play one trial, starting it afresh where it ends in error."""
        starts, free_starts = FRESH_STARTS, _FREE_STARTS
        while True:
            if trial.side is Side.BASELINE and self.baseline_down:
                participants.player.begin(case, trial)
                trial.error, trial.ended = self.baseline_down, trial.started
                return self._record(trial, case)
            async with self._throttle.slot():
                if self.stopped:
                    raise Stop
                crowded = self._throttle.limit > 1
                error = await self._attempt(trial, case, participants)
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
            trial = Trial(
                case_id=trial.case_id,
                side=trial.side,
                index=trial.index,
                purpose=trial.purpose,
                attempt=trial.attempt + 1,
            )
            await asyncio.sleep(pause)
        self._check_for_outage(trial)
        return self._record(trial, case)

    async def _attempt(self, trial: Trial, case: Case, participants: Participants) -> TrialError | None:
        meter = participants.player.begin(case, trial)
        threshold = self._setup.policy.case_threshold if case.threshold is None else case.threshold
        try:
            meter.admit()
        except TrialError as error:
            self.stopped = str(error)
            raise Stop from error
        try:
            await participants.player.play(case, trial, self.agents[trial.side], meter)
            await score_trial(trial, case, participants.judge, threshold, meter)
            meter.check()
        except TrialError as error:
            trial.outcome, trial.score, trial.error = Outcome.ERROR, None, error.fault
            return error
        except asyncio.CancelledError:
            self._tally.count_spending(trial)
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
            self.stopped = fault.message
        elif self._outages[party := trial.side if fault.source == "agent" else fault.source].is_down(fault):
            if party is Side.BASELINE:
                self.baseline_down = fault
            elif not self.stopped:
                self.stopped, self.outage = f"the {party} is down: {fault.message}", fault

    def _record(self, trial: Trial, case: Case) -> None:
        redactor = self._setup.project.redactor
        for check in trial.checks:
            check.reason, check.actual = redactor.reason(check.reason), redactor.reason(check.actual)
        if trial.error:
            trial.error = replace(trial.error, message=redactor.reason(trial.error.message))
        trial = redactor.value(trial)
        self._tally.add(self._journal.append(trial), trial)
        for listener in self._listeners:
            listener.trial_ended(trial, case)


def _drain(trials: list[Trial]) -> Iterator[Trial]:
    """Removes each trial from the list as it is handed out, so that no finished transcript stays in memory."""
    trials.reverse()
    while trials:
        yield trials.pop()
