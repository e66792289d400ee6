"""`gate history update`: plays main alone, and stores the result in its history. It gives no verdict."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from gate.agents.registry import open_agent
from gate.core.errors import CannotTell, raise_any
from gate.core.request import RunRequest
from gate.core.run import Run
from gate.core.spend import Usage, total
from gate.core.text import count
from gate.core.trial import Outcome, Side, Trial
from gate.llm.meter import Budget
from gate.play.player import Player
from gate.runner import preflight
from gate.runner.conclusion import Ending
from gate.runner.copy_setup import borrow_files, set_up_copy
from gate.runner.execution import _open_models
from gate.runner.history_main import Main, open_main
from gate.runner.history_saving import measured_main, measured_trials, store_trials
from gate.runner.invocation import Invocation
from gate.runner.logs import save_logs
from gate.runner.prepare import RunSetup
from gate.runner.run_folder import RunFolder, open_empty_folder
from gate.runner.sides import Sides
from gate.runner.trials import TrialRunner
from gate.store.history_entry import PASSES_TO_BE_FIXED, mostly_fails
from gate.store.plan import Plan
from gate.store.runs import folder_for, new_run_id
from gate.verdict.evidence import Rules

FEWEST_OUTCOMES = 5


@dataclass(frozen=True, slots=True)
class Update:
    """What an update stored."""

    history: str  # the folder, as messages show it
    folder: Path  # of the trials and the agent's log
    cases: int
    played: int  # cases that were played live
    replayed: int  # cases whose recordings all replayed with no difference
    trials: int
    passed: int
    usage: Usage
    warnings: list[str] = field(default_factory=list)


def update_history(request: RunRequest, repeat: int | None, invocation: Invocation) -> Update:
    """Raises CannotTell if nothing was measured, or if the history cannot be written."""
    for listener in invocation.listeners:
        listener.requested(request)
    with open_main(request, invocation, to_play=True) as main:
        history, project = main.history, main.project
        if history.folder is None:
            raise CannotTell(f"nothing was played: {history.notice or project.warnings[-1]}")
        setup = _set_up(main, request)
        invocation.progress(f"Updating the history of {count(len(main.cases), 'case')}: {main.baseline.note}")
        with open_empty_folder(folder_for(request, setup.plan.run.id), None) as folder:
            ending = Ending()
            if any(_trials_wanted(setup, folder, case_id, repeat) for case_id in setup.cases):
                _play_main(setup, folder, invocation, ending, repeat)
            with invocation.interrupt.handled():
                save_logs(project, setup.plan.run, folder.path)
                _store(main, setup, folder, ending, invocation)
            return _summary(setup, folder, ending)


def _set_up(main: Main, request: RunRequest) -> RunSetup:
    """Main's agent stands in for the draft too, whose own settings may need a pull request's variables."""
    config, agent = main.project.config, main.baseline.agent
    assert agent
    raise_any(preflight.problems(main.cases, agent, config, config))
    run = Run(id=new_run_id(), name=main.project.name, started=time.time(), warnings=list(main.project.warnings))
    plan = Plan(
        request=request, run=run, subjects=[], rules=Rules(len(main.cases)), old_versions=[], weakened_blocks=False
    )
    # With the proxy, a case with mocks waits until another has shown that the proxy is reached.
    cases = sorted(main.cases, key=lambda case: bool(case.mocks or case.mock_all))
    return RunSetup(
        project=main.project,
        judge_config=config,
        policy=config.settings.policy,
        draft=agent,
        baseline=main.baseline,
        history=main.history,
        cases={case.id: case for case in cases},
        old_cases={},
        load_cases=[],
        plan=plan,
    )


def _trials_wanted(setup: RunSetup, folder: RunFolder, case_id: str, repeat: int | None) -> int:
    """How many more live trials the case needs, as far as can be told now."""
    history, played = setup.history, folder.tally.evidence[case_id].baseline.values()
    if repeat:
        return repeat - len(played)
    stored = history.cases[case_id].stored
    if not played:
        return max(FEWEST_OUTCOMES - len(history.outcomes(case_id)), 0 if history.is_current(case_id) else 1)
    # A case that goes against its history is played on, until that proves to be chance or counts as a fix.
    unexpected = Outcome.PASSED if stored and mostly_fails(stored.outcomes) else Outcome.FAILED
    goes_against = stored is not None and all(trial.outcome is unexpected for trial in played)
    return int(goes_against and len(played) < PASSES_TO_BE_FIXED)


def _play_main(setup: RunSetup, folder: RunFolder, invocation: Invocation, ending: Ending, repeat: int | None) -> None:
    async def play() -> None:
        project, config, agent = setup.project, setup.project.config, setup.draft
        player = Player.of(
            config.settings, preflight.prices_of(config, config), Budget(config.settings.limits.max_run_cost, 0)
        )
        context = project.agent_context()
        if setup.baseline.at_base:
            borrow_files(project)
            agent, context = await set_up_copy(project, agent, invocation.progress)
        context = replace(context, log=project.logs[Side.BASELINE], announce=invocation.progress)
        async with _open_models(setup, player) as judge, open_agent(agent, context) as opened:
            runner = TrialRunner(setup, folder, invocation.listeners, ending, player, judge, Sides(opened, opened))
            await _play_until_enough(runner, repeat)

    try:
        invocation.run_until_interrupted(play)
    except CannotTell as error:
        ending.stopped = str(error)
    finally:
        for listener in invocation.listeners:
            listener.playing_ended()


async def _play_until_enough(runner: TrialRunner, repeat: int | None) -> None:
    setup, folder, ending = runner.setup, runner.folder, runner.ending

    async def play(case_id: str, index: int) -> None:
        await runner.play(Trial(case_id=case_id, side=Side.BASELINE, index=index), setup.cases[case_id])

    while not (ending.stopped or ending.baseline_down):
        orders = [
            (case_id, len(folder.tally.evidence[case_id].baseline) + more)
            for case_id in setup.cases
            for more in range(_trials_wanted(setup, folder, case_id, repeat))
        ]
        if not orders:
            return
        for listener in runner.listeners:
            listener.trials_ordered(len(orders))
        await _side_by_side(runner, (partial(play, *order) for order in orders))


async def _side_by_side(runner: TrialRunner, jobs: Iterator[Callable[[], Awaitable[None]]]) -> None:
    async def work() -> None:
        for job in jobs:
            if not runner.ending.stopped:
                await job()

    async with asyncio.TaskGroup() as group:
        for _ in range(runner.concurrency):
            group.create_task(work())


def _store(main: Main, setup: RunSetup, folder: RunFolder, ending: Ending, invocation: Invocation) -> None:
    is_up_to_date = not (folder.tally.trials or ending.stopped)
    if folder.tally.real_tools:
        tools = " and ".join(folder.tally.real_tools)
        raise CannotTell(f"nothing was stored: main ran {tools} FOR REAL although it has a mock; check what that did")
    has_results = any(measured_trials(folder, case_id) for case_id in setup.cases)
    if is_up_to_date or (has_results and measured_main(setup, folder)):
        store_trials(setup, folder, all_cases=main.all_ids)
    elif not invocation.interrupt.signal:
        why = ending.stopped or next(iter(folder.tally.whys.values()), "")
        cause = f"main passed no case, as happens with an expired key ({why})" if has_results else why
        raise CannotTell(f"nothing was measured, so nothing was stored: {cause}")


def _summary(setup: RunSetup, folder: RunFolder, ending: Ending) -> Update:
    history, tally = setup.history, folder.tally
    assert history.folder
    by_case = [found for case_id in setup.cases if (found := measured_trials(folder, case_id))]
    trials = [trial for of_case in by_case for trial in of_case.values()]
    warnings = [*setup.plan.run.warnings, *setup.project.notes]
    if history.notice and not history.is_missing:
        warnings.append(history.notice)
    if ending.stopped:
        warnings.append(f"not every case was played: {ending.stopped}")
    lost = [ref for (case_id, _, index), ref in tally.refs.items() if index not in measured_trials(folder, case_id)]
    if lost:
        left_out = count(len(lost), "trial ended in error and was", "trials ended in error and were")
        warnings.append(f"{left_out} left out: {tally.whys[lost[0].offset or 0]}")
    return Update(
        history=history.folder.shown,
        folder=folder.path,
        cases=len(setup.cases),
        played=len(by_case),
        replayed=sum(bool(case.matched and not case.differed) for case in history.cases.values()),
        trials=len(trials),
        passed=sum(trial.outcome is Outcome.PASSED for trial in trials),
        usage=total(tally.spend.values()),
        warnings=warnings,
    )
