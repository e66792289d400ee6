"""Plays one workload against one agent. Nothing is retried, and nothing backs off."""

import asyncio
import contextlib
import itertools
import math
import time
from array import array
from collections.abc import Iterator

from gate.agents.base import Agent
from gate.agents.function_workers import FunctionWorkers
from gate.core.case import Case
from gate.core.errors import Fault, FaultKind, TrialError
from gate.core.load import LoadTest, StartUp, Workload
from gate.core.spend import Usage, total
from gate.core.trial import Outcome, Side, Trial
from gate.llm.meter import Meter
from gate.load.overhead import OverheadMonitor, overhead
from gate.load.plan import Stage
from gate.load.samples import Samples, spread
from gate.play.player import Player
from gate.play.scoring import score_trial
from gate.play.user_functions import around_trial
from gate.runner.outages import UNDER_LOAD, OutageDetector

# Seconds between users. If they began together, their answers would arrive together and queue for gate's one core.
_STAGGER = 0.0025
_LIMITS = (FaultKind.MAX_COST, FaultKind.MAX_RUN_COST, FaultKind.MAX_MESSAGES)  # gate's own limits


def arrivals(workload: Workload) -> Iterator[float]:
    """The second at which each conversation is due. During the ramp, the rate rises in a line from zero."""
    assert workload.rate
    rate, ramp = workload.rate, workload.ramp_up
    for number in itertools.islice(itertools.count(), workload.requests):
        due = math.sqrt(2 * number * ramp / rate) if number < rate * ramp / 2 else number / rate + ramp / 2
        if workload.duration and due >= workload.duration - 1e-9:
            return
        yield due


class LoadGenerator:
    """`test` holds the figures once `play` has ended, even where it was cancelled."""

    def __init__(
        self, stage: Stage, side: Side, agent: Agent, hooks: FunctionWorkers, player: Player, running: int | None = None
    ) -> None:
        """`running` is given for a `command` agent: how many of its processes have answered before."""
        self._workload = stage.workload
        self._cases = itertools.cycle(stage.cases)
        self.agent = agent
        self._side, self._hooks = side, hooks
        self._player = player
        self._open: set[int] = set()  # the numbers of the conversations under way
        self._outage = OutageDetector(UNDER_LOAD)
        self._began = 0.0
        self._running = running
        self._cold = self._unsent = 0
        self._warm_times = array("d")
        self.samples = Samples()
        self.usage = Usage()
        self.test = LoadTest(name=stage.name, cases=[case.id for case in stage.cases], workload=stage.workload)

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self._began

    async def play(self) -> LoadTest:
        test = self.test
        watch = OverheadMonitor()
        self._began = time.perf_counter()
        try:
            async with asyncio.TaskGroup() as group:
                await (self._arrive(group) if self._workload.rate else self._start_users(group))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        finally:
            test.seconds = round(max(self.elapsed, 0.001), 4)
            cpu, lag_ms = watch.stop()
            self.samples.describe(test)
            test.strain = overhead(cpu, lag_ms, test.seconds, test.latency_ms.p50)
            if self._running is not None:
                test.start_up = StartUp(self._cold, spread(self._warm_times).p95, self._unsent)
        return test

    async def _start_users(self, group: asyncio.TaskGroup) -> None:
        workload = self._workload
        for user in range(workload.users):
            if user:
                await self._sleep_until(max(self.elapsed + _STAGGER, workload.ramp_up * user / workload.users))
            if self._is_over():
                return
            group.create_task(self._user())

    async def _user(self) -> None:
        for _ in itertools.islice(itertools.count(), self._workload.requests):
            if self._is_over():
                return
            await self._converse()
            await asyncio.sleep(0)  # lets the other users run, even if this agent fails without any waiting

    def _is_over(self) -> bool:
        return bool(self.test.stopped) or self.elapsed >= (self._workload.duration or math.inf)

    async def _arrive(self, group: asyncio.TaskGroup) -> None:
        free = asyncio.Semaphore(self._workload.users)
        for due in arrivals(self._workload):
            await self._sleep_until(due)
            await free.acquire()
            if self.test.stopped:
                return
            group.create_task(self._converse(due)).add_done_callback(lambda _: free.release())

    async def _sleep_until(self, second: float) -> None:
        await asyncio.sleep(0)
        while (wait := second - self.elapsed) > 0 and not self.test.stopped:
            await asyncio.sleep(min(wait, 0.5))

    async def _converse(self, due: float | None = None) -> None:
        case = next(self._cases)
        late_ms = 0.0 if due is None else max(0.0, self.elapsed - due) * 1000
        trial = Trial(case_id=case.id, side=self._side)
        meter = self._player.begin(case, trial)
        try:
            async with around_trial(self._hooks, case, trial) as functions:
                await self._measure(functions.case, trial, meter, late_ms)
        except TrialError as error:
            self.test.stopped = self.test.stopped or str(error)

    async def _measure(self, case: Case, trial: Trial, meter: Meter, late_ms: float) -> None:
        test = self.test
        number = test.conversations = test.conversations + 1
        self._open.add(number)
        cold = self._running is not None and len(self._open) > max(test.most_at_once, self._running)
        test.most_at_once = max(test.most_at_once, len(self._open))
        began, trial.started = self.elapsed, time.time()
        fault = None
        try:
            await self._player.play(case, trial, self.agent, meter)
        except TrialError as error:
            fault = error.fault
        finally:
            self._open.remove(number)
            self._record(trial, began, late_ms, fault, cold)
        if fault is None:
            await self._check(case, trial, meter)
        self._consider_stopping(trial, fault)

    def _record(self, trial: Trial, began: float, late_ms: float, fault: Fault | None, cold: bool) -> None:
        if trial.spend:
            self.usage += total(trial.spend.values())
        answered = 0
        waited_ms = (self.elapsed - began) * 1000  # used if the conversation could not be opened
        for exchange in trial.transcript.exchanges:
            if exchange.reply is None:
                waited_ms = exchange.latency_ms
                break
            end = max(0.0, began + exchange.started - trial.started + exchange.latency_ms / 1000)
            first = exchange.reply.first_token_ms
            self.samples.answered(
                answered, end, exchange.latency_ms + late_ms, None if first is None else first + late_ms
            )
            self._note_start_up(exchange.latency_ms + late_ms, cold and not answered)
            answered, late_ms = answered + 1, 0.0  # each later turn is due when the one before is answered
        if fault is None or fault.kind in _LIMITS:
            return
        if self._running is not None and fault.kind is FaultKind.UNAVAILABLE:
            self._unsent += 1  # the command exited after its last answer, so this message never reached it
            return
        self.samples.failed(answered, self.elapsed, waited_ms + late_ms, fault)
        if fault.kind is FaultKind.TIMEOUT:
            self._note_start_up(waited_ms + late_ms, cold and not answered)

    def _note_start_up(self, latency_ms: float, cold: bool) -> None:
        if cold:
            self._cold += 1
        elif self._running is not None:
            self._warm_times.append(latency_ms)

    async def _check(self, case: Case, trial: Trial, meter: Meter) -> None:
        if not case.tests_something:
            return
        with contextlib.suppress(TrialError):  # could not be evaluated, so it is not counted as checked
            await score_trial(trial, case, None, 0.0, meter)
            self.test.checked += 1
            if trial.outcome is Outcome.FAILED:
                self.test.failed_checks += 1
                self.test.failed_check_example = self.test.failed_check_example or trial.why()

    def _consider_stopping(self, trial: Trial, fault: Fault | None) -> None:
        if fault is None or fault.kind not in UNDER_LOAD.kinds or trial.transcript.replies():
            self._outage.answered()
        elif self._outage.is_down(fault, self._open):
            self.test.stopped = self.test.stopped or f"the agent is down: {fault.message}"
        if fault and fault.kind in (*_LIMITS, FaultKind.QUOTA):
            self.test.stopped = self.test.stopped or fault.message
