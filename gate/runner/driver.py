"""Plays the trials that the verdict asks for, until it asks for no more."""

import asyncio
import random
from collections import deque

from gate.core.case import Case
from gate.core.trial import Purpose, Side, Trial
from gate.runner.trials import TrialRunner
from gate.verdict.scheduler import Scheduler
from gate.verdict.track import PlannedTrial

_STAGGER = 0.001  # seconds; trials that start together end together, and then wait in line for gate's one core


async def drive(runner: TrialRunner) -> None:
    """Keeps `limits.concurrency` trials going for as long as there are any to play."""
    orders = _Orders(runner)
    playing: dict[asyncio.Task[None], str] = {}
    ended: asyncio.Queue[asyncio.Task[None]] = asyncio.Queue()
    started = 0
    try:
        while True:
            while len(playing) < runner.concurrency and not runner.ending.stopped:
                if not (planned := orders.take(is_idle=not playing)):
                    break
                case_id, side, index, purpose = planned
                trial = Trial(case_id=case_id, side=side, index=index, purpose=purpose)
                task = asyncio.create_task(runner.play(trial, _case_of(planned, runner)))
                task.add_done_callback(ended.put_nowait)
                playing[task] = case_id
                if (started := started + 1) <= runner.concurrency:
                    await asyncio.sleep(_STAGGER)
            if not playing:
                return
            task = await ended.get()
            task.result()
            orders.scheduler.trial_ended(playing.pop(task))
    finally:
        for task in playing:
            task.cancel()
        await asyncio.gather(*playing, return_exceptions=True)


class _Orders:
    """The verdict's trials one by one, and after them the old versions of weakened cases."""

    def __init__(self, runner: TrialRunner) -> None:
        setup, tally = runner.setup, runner.folder.tally
        subjects = setup.plan.subjects
        if setup.draft.model_proxy:  # a case with mocks waits until another has shown that the proxy is reached
            subjects = sorted(subjects, key=lambda it: bool(setup.cases[it.id].mocks or setup.cases[it.id].mock_all))
        has_budget = setup.project.config.settings.limits.max_run_cost is not None
        self.scheduler = Scheduler(subjects, tally.evidence, setup.plan.rules, first_look_first=has_budget)
        self._listeners = runner.listeners
        self._random = random.Random()  # the shared generator may be seeded by a program that uses the API
        self._next: deque[PlannedTrial] = deque()
        self._old_versions = [case_id for case_id in setup.plan.old_versions if case_id not in tally.old_versions]
        self._announced = 0

    def take(self, *, is_idle: bool) -> PlannedTrial | None:
        if not self._next and (order := self.scheduler.next_order()):
            # Either side may go first. Otherwise two sides that share a backend could differ by their order alone.
            self._next += self._random.sample(order, len(order))
            self._announce(self.scheduler.ordered - self._announced)
            self._announced = self.scheduler.ordered
        elif not self._next and is_idle:
            self._next += (PlannedTrial(case_id, Side.DRAFT, 0, Purpose.OLD_VERSION) for case_id in self._old_versions)
            self._announce(len(self._next))
            self._old_versions.clear()
        return self._next.popleft() if self._next else None

    def _announce(self, trials: int) -> None:
        for listener in self._listeners if trials else ():
            listener.trials_ordered(trials)


def _case_of(planned: PlannedTrial, runner: TrialRunner) -> Case:
    setup = runner.setup
    if planned.purpose is not Purpose.OLD_VERSION:
        return setup.cases[planned.case_id]
    return (setup.old_cases if planned.side is Side.DRAFT else setup.before_edit)[planned.case_id]
