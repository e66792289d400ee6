"""Opens the agents and the models, plays the trials, and closes everything again, whatever happens."""

import contextlib
from dataclasses import replace

from gate.core.errors import CannotTell, Fault, FaultKind
from gate.core.spend import total
from gate.core.trial import Side
from gate.llm.meter import Budget
from gate.runner.baseline import Baseline
from gate.runner.conclusion import Ending
from gate.runner.driver import Driver
from gate.runner.invocation import Invocation
from gate.runner.participants import open_participants
from gate.runner.prepare import RunSetup
from gate.runner.run_folder import RunFolder
from gate.runner.sides import open_sides


def play_trials(setup: RunSetup, folder: RunFolder, invocation: Invocation) -> Ending:
    """Play the trials that `folder` still lacks, and say how the playing ended."""
    ending = Ending()
    driver = Driver(setup, folder, invocation.listeners)
    try:
        invocation.run_until_interrupted(lambda: _play(setup, folder, invocation, driver, ending))
    except CannotTell as error:
        ending.stopped = str(error)
    finally:
        for listener in invocation.listeners:
            listener.playing_ended()
    ending.interrupted = invocation.interrupt.signal is not None
    if driver.stopped and not ending.stopped:
        ending.stopped, ending.outage = driver.stopped, driver.outage is not None
    if driver.baseline_down:
        ending.warnings.append(f"the baseline is down: {driver.baseline_down.message}")
    ending.warnings += setup.project.notes
    setup.project.notes.clear()
    return ending


async def _play(setup: RunSetup, folder: RunFolder, invocation: Invocation, driver: Driver, ending: Ending) -> None:
    if not driver.has_work():
        return
    plan, limit = setup.plan, setup.project.config.settings.limits.max_run_cost
    shares = plan.rules.shards if plan.rules.partial else 1
    budget = Budget(limit and limit / shares, total(folder.tally.spend.values()).known_cost)
    async with contextlib.AsyncExitStack() as stack:
        participants = await stack.enter_async_context(open_participants(setup, budget))
        participants.player.baggage = next(filter(None, (listener.baggage for listener in invocation.listeners)), None)
        # The old versions of weakened cases are played against the draft alone.
        baseline = setup.baseline if setup.cases else Baseline(at_base=setup.baseline.at_base)
        try:
            sides = await stack.enter_async_context(open_sides(setup.project, setup.draft, baseline))
        except CannotTell:
            ending.outage = True
            raise
        driver.agents[Side.DRAFT] = sides.draft
        if sides.baseline:
            driver.agents[Side.BASELINE] = sides.baseline
        elif sides.baseline_error and sides.baseline_expected:
            driver.baseline_down = Fault(FaultKind.UNREACHABLE, sides.baseline_error)
        elif sides.baseline_error:
            plan.subjects = [replace(subject, live=False) for subject in plan.subjects]
            plan.run.baseline = "none"
            plan.run.baseline_note = f"the base commit has no such agent ({sides.baseline_error})"
        await driver.drive(participants)
