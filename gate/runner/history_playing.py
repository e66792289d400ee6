"""Plays main alone for `gate history update`: first its recordings, and then the live trials that history lacks."""

from functools import partial

from gate.core.trial import Outcome, Side, Trial
from gate.runner.conclusion import Ending
from gate.runner.execution import make_player, open_models
from gate.runner.history_saving import measured_main, measured_trials
from gate.runner.invocation import Invocation
from gate.runner.prepare import RunSetup
from gate.runner.replay_checks import replay_history_on_main, warn_if_main_cannot_replay
from gate.runner.run_folder import RunFolder
from gate.runner.sides import open_main_alone
from gate.runner.trials import TrialRunner
from gate.runner.workers import for_each
from gate.store.history_entry import PASSES_TO_BE_FIXED, mostly_fails

FEWEST_OUTCOMES = 5
_MOST_TRIALS_FOR_A_PASS = 10  # a case that passes half the time fails them all on one night in a thousand
_MOST_CASES_FOR_A_PASS = 3


async def play_main(
    setup: RunSetup, folder: RunFolder, invocation: Invocation, ending: Ending, *, repeat: int | None
) -> None:
    """With `repeat`, every case is played that many times, and nothing is replayed."""
    recorded = [] if repeat else [case for case in setup.cases.values() if setup.history.has_recordings(case.id)]
    if not (recorded or _next_trials(setup, folder, repeat)):
        return
    player = make_player(setup, folder, invocation)
    async with (
        open_models(setup, player) as judge,
        open_main_alone(setup.project, setup.baseline, setup.cases.values(), invocation.progress) as sides,
    ):
        runner = TrialRunner(setup, folder, invocation.listeners, ending, player, judge, sides)
        await for_each(runner, recorded, partial(replay_history_on_main, runner))
        runner.guard.restart_clocks()
        while not (ending.stopped or ending.baseline_down) and (orders := _next_trials(setup, folder, repeat)):
            for listener in runner.listeners:
                listener.trials_ordered(len(orders))
            await for_each(runner, orders, partial(_play, runner))
        if not repeat:
            await for_each(runner, list(setup.cases), partial(_try_new_recording, runner))


async def _play(runner: TrialRunner, order: tuple[str, int]) -> None:
    case_id, index = order
    await runner.play(Trial(case_id=case_id, side=Side.BASELINE, index=index), runner.setup.cases[case_id])


async def _try_new_recording(runner: TrialRunner, case_id: str) -> None:
    first = runner.folder.tally.refs.get((case_id, Side.BASELINE, 0))
    if first and first.offset is not None:
        await warn_if_main_cannot_replay(runner, runner.folder.journal.read(first.offset), runner.setup.cases[case_id])


def _next_trials(setup: RunSetup, folder: RunFolder, repeat: int | None) -> list[tuple[str, int]]:
    """The case and the index of each live trial that is known to be needed."""
    orders = []
    for case_id in setup.cases:
        played = [trial.outcome for trial in folder.tally.evidence[case_id].baseline.values()]
        orders += [(case_id, index) for index in range(len(played), repeat or _wanted(setup, case_id, played))]
    return orders or _trials_for_a_pass(setup, folder)


def _trials_for_a_pass(setup: RunSetup, folder: RunFolder) -> list[tuple[str, int]]:
    """An update in which nothing passes is taken for an expired key, and fails. Flaky cases must not cause that."""
    if measured_main(setup, folder):
        return []
    passes = {
        case_id: sum(outcome.passed for outcome in case.stored.outcomes)
        for case_id, case in setup.history.cases.items()
        if case.stored and setup.cases[case_id].asks_for_something and measured_trials(folder, case_id)
    }
    likeliest = sorted(filter(passes.get, passes), key=lambda case_id: -passes[case_id])[:_MOST_CASES_FOR_A_PASS]
    played = {case_id: len(folder.tally.evidence[case_id].baseline) for case_id in likeliest}
    return [(case_id, index) for case_id, index in played.items() if index < _MOST_TRIALS_FOR_A_PASS]


def _wanted(setup: RunSetup, case_id: str, played: list[Outcome]) -> int:
    """How many live trials the case needs in all, as far as those that were `played` show."""
    history, case = setup.history, setup.history.cases[case_id]
    if case.stored is None:
        return FEWEST_OUTCOMES
    is_known = history.is_current(case_id) and not case.unreadable
    wanted = max(FEWEST_OUTCOMES - len(case.stored.outcomes), 0 if is_known else 1)
    # A case that goes against its history is played on, until that proves to be chance or is enough for a fix.
    unexpected = Outcome.PASSED if mostly_fails(case.stored.outcomes) else Outcome.FAILED
    if set(played) == {unexpected}:
        return max(wanted, min(len(played) + 1, PASSES_TO_BE_FIXED))
    return wanted
