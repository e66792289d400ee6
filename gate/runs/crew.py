"""Builds the player, with its simulated user, and the judge that a run needs."""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass

from gate.llm.meter import Budget
from gate.llm.prices import Prices
from gate.play.player import Player
from gate.runs.prepare import Setup
from gate.scoring.scorer import Judge


@dataclass(frozen=True, slots=True)
class Crew:
    player: Player
    judge: Judge | None


@contextlib.asynccontextmanager
async def open_crew(setup: Setup, budget: Budget) -> AsyncIterator[Crew]:
    settings = setup.project.config.settings
    player = Player(
        limits=settings.limits,
        prices=Prices(settings.prices),
        budget=budget,
        mocks=tuple(rule.to_mock() for rule in settings.mocks),
        mock_all=settings.mock_all,
    )
    yield Crew(player, None)
