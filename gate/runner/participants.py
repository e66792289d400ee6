"""Builds the player, with its simulated user, and the judge that a run needs."""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass

from gate.llm.meter import Budget
from gate.play.player import Player
from gate.play.scoring import Judge
from gate.runner.preflight import prices_of
from gate.runner.prepare import RunSetup


@dataclass(frozen=True, slots=True)
class Participants:
    player: Player
    judge: Judge | None


@contextlib.asynccontextmanager
async def open_participants(setup: RunSetup, budget: Budget) -> AsyncIterator[Participants]:
    config, judge_config = setup.project.config, setup.judge_config
    settings = config.settings
    player = Player(
        limits=settings.limits,
        prices=prices_of(config, judge_config),
        budget=budget,
        mocks=tuple(rule.to_mock() for rule in settings.mocks),
        mock_all=settings.mock_all,
    )
    cases = [*setup.cases.values(), *setup.old_cases.values()]
    judge = None
    async with contextlib.AsyncExitStack() as stack:
        if judge_config.judge and any(case.needs_judge for case in cases):
            from gate.judge.model_judge import ModelJudge
            from gate.llm.client import Client

            client = Client(judge_config.judge.value, "judge", config.env, settings.limits.timeout)
            judge = ModelJudge(await stack.enter_async_context(client))
        if judge_config.simulator and any(case.script is not None for case in cases):
            from gate.llm.client import Client
            from gate.play.simulator import ModelSimulator

            client = Client(judge_config.simulator.value, "simulator", config.env, settings.limits.timeout)
            player.simulator = ModelSimulator(await stack.enter_async_context(client))
        yield Participants(player, judge)
