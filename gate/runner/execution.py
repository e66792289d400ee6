"""Opens the agents and the models, plays the trials, and closes everything again, whatever happens."""

import contextlib
from collections.abc import AsyncIterator, Callable, Coroutine
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from gate.core.errors import CannotTell
from gate.core.spend import Usage, total
from gate.llm.meter import Budget, unpriced_warnings
from gate.llm.prices import Prices
from gate.play.player import Player
from gate.runner.baseline import Baseline
from gate.runner.conclusion import Ending
from gate.runner.driver import drive
from gate.runner.invocation import Invocation
from gate.runner.preflight import has_cost_limit, prices_of
from gate.runner.prepare import RunSetup
from gate.runner.replay_phase import replay_cases
from gate.runner.run_folder import RunFolder, note_written_files
from gate.runner.sides import open_sides
from gate.runner.trials import TrialRunner

if TYPE_CHECKING:
    from gate.judge.model_judge import ModelJudge

Play = Callable[[RunSetup, RunFolder, Invocation, Ending], Coroutine[Any, Any, None]]


def play_trials(setup: RunSetup, folder: RunFolder, invocation: Invocation) -> Ending:
    """Play the trials that `folder` still lacks, and say how the playing ended."""
    ending = play_until_stopped(setup, folder, invocation, _play if folder.tally.lacks_trials(setup.plan) else None)
    note_written_files(setup.plan, setup.project, folder.path)
    return ending


def play_until_stopped(setup: RunSetup, folder: RunFolder, invocation: Invocation, play: Play | None) -> Ending:
    """Run `play` until it ends, cannot go on or is interrupted, and say which."""
    ending = Ending()
    try:
        if play:
            invocation.run_until_interrupted(lambda: play(setup, folder, invocation, ending))
    except CannotTell as error:
        ending.stopped = str(error)
    finally:
        for listener in invocation.listeners:
            listener.playing_ended()
    ending.interrupted = invocation.interrupt.signal is not None
    if has_cost_limit(setup.project.config, list(setup.cases.values())):
        ending.warnings += unpriced_warnings(folder.tally.spend.get("agent", Usage()))
    ending.warnings += setup.project.notes
    setup.project.notes.clear()
    return ending


def make_player(setup: RunSetup, folder: RunFolder, invocation: Invocation) -> Player:
    plan, config = setup.plan, setup.project.config
    limit, shares = config.settings.limits.max_run_cost, plan.rules.shards if plan.rules.partial else 1
    budget = Budget(limit and limit / shares, total(folder.tally.spend.values()).known_cost)
    player = Player.of(config.settings, _prices(setup), budget)
    player.baggage = next(filter(None, (listener.baggage for listener in invocation.listeners)), None)
    return player


def _prices(setup: RunSetup) -> Prices:
    """Under a limit on a rise in cost, a change can price only the models that main has no price for."""
    config, base = setup.project.config, setup.project.base_config
    if base is None or setup.policy.max_cost_increase is None or setup.plan.request.accept:
        return prices_of(config, setup.judge_config)
    on_main = Prices(base.settings.prices)
    added = {model: price for model, price in config.settings.prices.items() if not on_main.knows(model)}
    return Prices(base.settings.prices | added)


async def _play(setup: RunSetup, folder: RunFolder, invocation: Invocation, ending: Ending) -> None:
    plan, player = setup.plan, make_player(setup, folder, invocation)
    # The old versions of weakened cases are played against the draft alone.
    baseline = setup.baseline if setup.cases else Baseline(at_base=setup.baseline.at_base)
    async with open_models(setup, player) as judge, contextlib.AsyncExitStack() as stack:
        try:
            sides = await stack.enter_async_context(
                open_sides(setup.project, setup.draft, baseline, setup.cases.values(), invocation.progress)
            )
        except CannotTell:
            ending.outage = True
            raise
        if sides.baseline_error and not sides.baseline_expected:
            plan.subjects = [replace(subject, live=False) for subject in plan.subjects]
            plan.run.baseline = "none"
            plan.run.baseline_note = f"the base commit has no such agent ({sides.baseline_error})"
        runner = TrialRunner(setup, folder, invocation.listeners, ending, player, judge, sides)
        await replay_cases(runner)
        await drive(runner)


@contextlib.asynccontextmanager
async def open_models(setup: RunSetup, player: Player) -> AsyncIterator["ModelJudge | None"]:
    """Give the player its simulated user, and yield the judge. Each is imported and opened only if a case needs it."""
    config, models = setup.project.config, setup.judge_config
    cases = [*setup.cases.values(), *setup.old_cases.values(), *setup.before_edit.values()]
    judge = None
    async with contextlib.AsyncExitStack() as stack:
        if models.judge and any(case.needs_judge for case in cases):
            from gate.judge.model_judge import ModelJudge
            from gate.llm.client import Client

            client = Client(models.judge.value, "judge", models.env, config.settings.limits.timeout)
            judge = ModelJudge(await stack.enter_async_context(client))
        if models.simulator and any(case.script is not None for case in cases):
            from gate.llm.client import Client
            from gate.play.simulator import ModelSimulator

            client = Client(models.simulator.value, "simulator", models.env, config.settings.limits.timeout)
            player.simulator = ModelSimulator(await stack.enter_async_context(client))
        yield judge
