"""Builds the player, with its simulated user, and the judge that a run needs."""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass

from gate.llm.meter import Budget
from gate.play.player import Player
from gate.runs.preflight import prices_of
from gate.runs.prepare import Setup
from gate.scoring.scorer import Judge


@dataclass(frozen=True, slots=True)
class Crew:
    player: Player
    judge: Judge | None


@contextlib.asynccontextmanager
async def open_crew(setup: Setup, budget: Budget) -> AsyncIterator[Crew]:
    config, yardstick = setup.project.config, setup.yardstick
    settings = config.settings
    player = Player(
        limits=settings.limits,
        prices=prices_of(config, yardstick),
        budget=budget,
        mocks=tuple(rule.to_mock() for rule in settings.mocks),
        mock_all=settings.mock_all,
    )
    cases = [*setup.cases.values(), *setup.old_cases.values()]
    judge = None
    async with contextlib.AsyncExitStack() as stack:
        if yardstick.judge and any(case.needs_judge for case in cases):
            from gate.llm.client import Client
            from gate.scoring.judge import ModelJudge

            client = Client(yardstick.judge.value, "judge", config.env, settings.limits.timeout)
            judge = ModelJudge(await stack.enter_async_context(client))
        if yardstick.simulator and any(case.script is not None for case in cases):
            from gate.llm.client import Client
            from gate.play.simulator import ModelSimulator

            client = Client(yardstick.simulator.value, "simulator", config.env, settings.limits.timeout)
            player.simulator = ModelSimulator(await stack.enter_async_context(client))
        yield Crew(player, judge)
