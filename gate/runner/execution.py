"""Opens the agents and the models, lets the driver play, and closes everything again, whatever happens."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from gate.agents.registry import open_agent
from gate.core.errors import CannotTell, Fault, FaultKind, InputError
from gate.core.spend import total
from gate.core.trial import Side
from gate.llm.meter import Budget
from gate.play.player import Baggage
from gate.runner.baseline import open_baseline
from gate.runner.conclusion import Ending
from gate.runner.driver import Driver, Sink
from gate.runner.participants import open_participants
from gate.runner.prepare import RunSetup
from gate.runner.signals import run_until_signal
from gate.runner.tally import Tally
from gate.store.journal import Journal


def execute(
    setup: RunSetup, tally: Tally, journal: Journal, sinks: Sequence[Sink] = (), baggage: Baggage | None = None
) -> Ending:
    """Play what `tally` still lacks. A signal ends the playing, and is given back in the Ending."""
    ending = Ending()
    driver = Driver(setup, tally, journal, sinks)
    try:
        run_until_signal(lambda: _play(setup, tally, driver, baggage, ending), ending)
    except CannotTell as error:
        ending.stopped = str(error)
    if driver.stopped and not ending.stopped:
        ending.stopped, ending.outage = driver.stopped, driver.outage is not None
    if driver.baseline_down:
        ending.warnings.append(f"the baseline is down: {driver.baseline_down.message}")
    ending.warnings += setup.project.notes
    setup.project.notes.clear()
    return ending


async def _play(setup: RunSetup, tally: Tally, driver: Driver, baggage: Baggage | None, ending: Ending) -> None:
    plan = setup.plan
    if not driver.has_work():
        return
    project = setup.project
    limit = project.config.settings.limits.max_run_cost
    rules = plan.rules
    budget = Budget(limit and limit / (rules.shards if rules.partial else 1), total(tally.spend.values()).known_cost)
    async with contextlib.AsyncExitStack() as stack:
        participants = await stack.enter_async_context(open_participants(setup, budget))
        participants.player.baggage = baggage
        site = project.site(other_root=project.base_root if setup.baseline.at_base else None)
        try:
            driver.agents[Side.DRAFT] = await stack.enter_async_context(open_agent(setup.draft, site))
        except CannotTell:
            ending.outage = True
            raise
        if setup.baseline.agent and setup.cases:
            try:
                driver.agents[Side.BASELINE] = await stack.enter_async_context(open_baseline(project, setup.baseline))
            except (CannotTell, InputError) as error:
                _do_without_baseline(setup, driver, str(error))
        await driver.drive(participants)


def _do_without_baseline(setup: RunSetup, driver: Driver, cause: str) -> None:
    if setup.baseline.at_base and setup.project.base_config is None:
        # The change that first adds gate.yaml may well add the agent's entry point too.
        plan = setup.plan
        plan.subjects = [replace(subject, live=False) for subject in plan.subjects]
        plan.run.baseline, plan.run.baseline_note = "none", f"the base commit has no such agent ({cause})"
    else:
        driver.baseline_down = Fault(FaultKind.UNREACHABLE, cause)
