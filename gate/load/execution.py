"""Opens the agents, plays each stage of a plan, and closes everything again, whatever happens."""

import asyncio
import contextlib
import gc
import random
import signal
from collections.abc import Callable, Iterator
from dataclasses import replace

from gate.agents.base import Agent, Conversation
from gate.config.agents import AgentSettings, Opening
from gate.core.errors import CannotTell, TrialError
from gate.core.load import LoadResult, LoadTest
from gate.core.run import Status, Verdict
from gate.core.text import count
from gate.core.transcript import Transcript
from gate.core.trial import Side
from gate.llm.meter import Budget, Meter, unpriced_warnings
from gate.load import samples
from gate.load.decision import decide
from gate.load.generator import LoadGenerator
from gate.load.plan import LoadPlan, Stage
from gate.load.slowdown import Margin, rounds_needed, slowdowns
from gate.play.player import Player
from gate.reports.load_wording import workload_text
from gate.runner.invocation import Invocation
from gate.runner.preflight import prices_of
from gate.runner.sides import Sides, open_sides

_ROUND_SECONDS = 5.0  # a confirming round begins conversations for at most this long
_PROGRESS_SECONDS = 10.0


def play_load(plan: LoadPlan, invocation: Invocation, spent: float = 0.0) -> LoadResult:
    """`spent` is what the run has cost so far, in dollars."""
    load_run = _LoadRun(plan, invocation.progress, spent)
    result = load_run.result
    try:
        with _without_full_collections():
            invocation.run_until_interrupted(load_run.play)
    except CannotTell as error:
        result.unknowns.append(f"the load test could not be played: {error}")
        result.status = Status.FAILED
    if number := invocation.interrupt.signal:
        result.unknowns.append(f"the load test was stopped by {signal.Signals(number).name}")
        result.status = Status.INTERRUPTED
    result.warnings += plan.project.notes
    plan.project.notes.clear()
    return load_run.conclude()


@contextlib.contextmanager
def _without_full_collections() -> Iterator[None]:
    """A full garbage collection would stall all users at once and show in the p99, so old objects are frozen."""
    frozen_by_caller = gc.get_freeze_count() > 0
    gc.freeze()
    try:
        yield
    finally:
        if not frozen_by_caller:
            gc.unfreeze()


class _LoadRun:
    _sides: Sides  # once they are open

    def __init__(self, plan: LoadPlan, progress: Callable[[str], None], spent: float) -> None:
        config = plan.project.config
        settings = config.settings
        self._plan = plan
        self._say = progress
        budget = Budget(settings.limits.max_run_cost, spent)
        prices = prices_of(config, plan.project.base_config or config)
        self._player = Player(limits=settings.limits, prices=prices, budget=budget)
        self._running: dict[Agent, int] = {}  # for each `command` agent, its processes that have started
        self._baseline_expected = True
        self._turns: list[samples.TurnSamples] = []
        self.result = LoadResult(
            limits=plan.settings.limits(), baseline_note=plan.baseline.note, warnings=list(plan.warnings)
        )

    def conclude(self) -> LoadResult:
        result = self.result
        result.seconds = round(sum(test.seconds for test in result.tests), 4)
        samples.total(result, self._turns, result.seconds)
        if result.status is not Status.INTERRUPTED:  # the slowest requests were still under way
            decide(result, self._plan.settings, accept=self._plan.accept)
        if self._player.budget.limit or self._player.limits.max_cost:
            result.warnings += unpriced_warnings(result.usage)
        if result.status is Status.RUNNING:
            result.status = Status.FAILED if any(test.stopped for test in result.tests) else Status.COMPLETED
        result.verdict = Verdict.BLOCK if result.blocks else Verdict.ERROR if result.unknowns else Verdict.PASS
        return result

    async def play(self) -> None:
        plan = self._plan
        for log in plan.project.logs.values():
            log.explains_errors = False
        cases = [case for stage in plan.stages for case in stage.cases]
        async with open_sides(plan.project, plan.draft, plan.baseline, cases, self._say) as sides:
            self._sides = sides
            draft, baseline = sides.draft, sides.baseline
            self._baseline_expected = sides.baseline_expected
            if sides.baseline_error:
                self._do_without_baseline(sides.baseline_error)
            for stage in plan.stages:
                self._say(f"Load: {stage.name}; {workload_text(stage.workload)}")
                await self._warm_up(stage, draft, plan.draft)
                generator = self._generator(stage, draft)
                self.result.tests.append(generator.test)
                try:
                    test = await self._play(generator)
                finally:
                    self._turns += generator.samples.turns.values()
                if test.stopped:
                    return
                if baseline and test.answered:
                    await self._compare(stage, test, draft, baseline)

    def _do_without_baseline(self, cause: str) -> None:
        text = f"the load test could not be compared with the baseline: {cause}"
        (self.result.unknowns if self._baseline_expected else self.result.warnings).append(text)

    async def _compare(self, stage: Stage, test: LoadTest, draft: Agent, baseline: Agent) -> None:
        plan, settings = self._plan, self._plan.settings
        assert plan.baseline.agent
        needed = rounds_needed(plan.false_block_rate, len(plan.stages))
        margin = Margin(settings.max_slowdown or 0.0, settings.slowdown_floor_ms, needed)
        self._say("The same load on the baseline")
        await self._warm_up(stage, baseline, plan.baseline.agent)
        test.baseline = old = await self._play(self._generator(stage, baseline))
        if old.stopped or not old.answered:
            self._do_without_baseline(old.stopped or next(iter(old.error_examples.values()), "it gave no answer"))
            return
        pairs = [(old, test)]
        duration = min(stage.workload.duration or _ROUND_SECONDS, _ROUND_SECONDS)
        brief = replace(stage, workload=replace(stage.workload, duration=duration, ramp_up=0.0))
        while True:
            test.slowdowns = slowdowns(pairs, margin)
            states = {found.state for found in test.slowdowns}
            if "open" not in states:
                return
            if len(pairs) == 1:
                self._say(f"The draft looks slower: up to {count(needed, 'short round')} on both sides will settle it")
            sides = [self._generator(brief, agent) for agent in (baseline, draft)]
            for generator in random.Random().sample(sides, 2):
                if (await self._play(generator)).stopped or not generator.test.answered:
                    return
            pairs.append((sides[0].test, sides[1].test))

    def _generator(self, stage: Stage, agent: Agent) -> LoadGenerator:
        side = Side.DRAFT if agent is self._sides.draft else Side.BASELINE
        return LoadGenerator(stage, side, agent, self._sides.functions[side], self._player, self._running.get(agent))

    async def _play(self, generator: LoadGenerator) -> LoadTest:
        progress = asyncio.create_task(self._show_progress(generator))
        try:
            return await generator.play()
        finally:
            progress.cancel()
            self.result.usage += generator.usage
            if generator.agent in self._running:
                self._running[generator.agent] = max(self._running[generator.agent], generator.test.most_at_once)

    async def _show_progress(self, generator: LoadGenerator) -> None:
        while True:
            await asyncio.sleep(_PROGRESS_SECONDS)
            answered, failed = len(generator.samples.answer_ends), len(generator.samples.error_ends)
            self._say(f"  {generator.elapsed:.0f} s: {answered:,} answered, {failed:,} failed")

    async def _warm_up(self, stage: Stage, agent: Agent, settings: AgentSettings) -> None:
        """Open the connections and worker processes ahead of time, so that no measured request waits for them."""
        workload = stage.workload
        users = min(workload.users, 1 + int(workload.rate)) if workload.rate else workload.users
        if settings.opening is Opening.STARTS_PROCESS:
            self._running.setdefault(agent, 0)
        if named := settings.named_model:
            self._player.prices.knows(named.model)  # loads the price list, which the first reply would wait for
        if settings.opening is not Opening.CONTACTS_AGENT:
            case, meter = stage.cases[0], Meter(self._player.prices)
            with contextlib.suppress(TrialError, TimeoutError):  # the test itself will meet it, and count it
                async with contextlib.AsyncExitStack() as stack:
                    for number in range(users):
                        async with asyncio.timeout(max(self._player.limits.timeout, 30)):
                            conversation = Conversation(f"warm-up-{number}", case, meter, Transcript(), 0)
                            await stack.enter_async_context(agent.converse(conversation))
        if self._plan.settings.warm_up:
            once = replace(workload, users=users, requests=1, duration=None, ramp_up=0.0, rate=None)
            await self._play(self._generator(replace(stage, workload=once), agent))
