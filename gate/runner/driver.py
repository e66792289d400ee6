"""Plays the trials that the verdict asks for, until it asks for no more."""

import asyncio
import random
from collections.abc import Iterator
from itertools import groupby

from gate.core.trial import Purpose, Side, Trial
from gate.runner.trials import TrialRunner
from gate.verdict.scheduler import Scheduler

_STAGGER = 0.001  # seconds; trials that start together end together, and then wait in line for gate's one core


async def drive(runner: TrialRunner) -> None:
    await _Driver(runner).drive()


class _Driver:
    def __init__(self, runner: TrialRunner) -> None:
        self.runner, self.setup, self.folder = runner, runner.setup, runner.folder
        self.listeners, self.ending, self._concurrency = runner.listeners, runner.ending, runner.concurrency
        self._random = random.Random()  # the shared generator may be seeded by a program that uses the API
        self._scheduler = Scheduler(self.setup.plan.subjects, self.folder.tally.evidence, self.setup.plan.rules)

    def _next_trials(self) -> list[Trial]:
        plan = self.setup.plan
        orders = self._scheduler.review().next_trials
        # Either side may go first. Otherwise two sides that share a backend could differ by their order alone.
        pairs = (list(pair) for _, pair in groupby(orders, key=lambda order: (order.case_id, order.number)))
        orders = [order for pair in pairs for order in (pair if self._random.getrandbits(1) else pair[::-1])]
        if self.setup.draft.model_proxy:  # a case with mocks waits until another has shown that the proxy is reached
            cases = self.setup.cases
            orders.sort(key=lambda order: bool(cases[order.case_id].mocks or cases[order.case_id].mock_all))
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
            await self.runner.play(trial, cases[trial.case_id])


def _drain(trials: list[Trial]) -> Iterator[Trial]:
    """Removes each trial from the list as it is handed out, so that no finished transcript stays in memory."""
    trials.reverse()
    while trials:
        yield trials.pop()
