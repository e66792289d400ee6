"""`gate history update`: plays main alone, and stores the result in its history. It gives no verdict."""

import time
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from gate.core.errors import CannotTell, raise_any
from gate.core.request import RunRequest
from gate.core.run import Run, TrialRef
from gate.core.spend import Usage, describe_cost, total
from gate.core.text import count
from gate.core.trial import Outcome
from gate.runner import preflight
from gate.runner.conclusion import Ending
from gate.runner.execution import play_until_stopped
from gate.runner.history_main import Main, open_main
from gate.runner.history_playing import play_main
from gate.runner.history_saving import measured_main, measured_trials, store_trials
from gate.runner.invocation import Invocation
from gate.runner.logs import save_logs
from gate.runner.prepare import RunSetup
from gate.runner.run_folder import RunFolder, open_empty_folder
from gate.store.plan import Plan
from gate.store.runs import folder_for, new_run_id
from gate.verdict.evidence import Rules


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

    def summary(self) -> list[str]:
        lines = [f"Replayed {count(self.replayed, 'case')} with no difference"] if self.replayed else []
        if not self.trials:
            return [*lines, f"The history in {self.history} is up to date, so nothing was played live"]
        spent = f", {self.usage.tokens:,} tokens, {describe_cost(self.usage)}" if self.usage.calls else ""
        played = f"{count(self.trials, 'trial')} of {count(self.played, 'case')}"
        return [*lines, f"Stored {played} in {self.history}: {self.passed:,} passed{spent}"]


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
            ending = play_until_stopped(setup, folder, invocation, partial(play_main, repeat=repeat))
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
        before_edit={},
        load_cases=[],
        plan=plan,
    )


def _store(main: Main, setup: RunSetup, folder: RunFolder, ending: Ending, invocation: Invocation) -> None:
    is_up_to_date = not (folder.tally.trials or ending.stopped)
    if folder.tally.real_tools:
        tools = " and ".join(folder.tally.real_tools)
        raise CannotTell(f"nothing was stored: main ran {tools} FOR REAL although it has a mock; check what that did")
    has_results = any(measured_trials(folder, case_id) for case_id in setup.cases)
    if is_up_to_date or (has_results and measured_main(setup, folder)):
        store_trials(setup, folder, all_cases=main.all_ids)
        return
    lost = _lost_trials(folder)
    why = ending.stopped or (
        folder.tally.whys[lost[0].offset or 0] if lost else next(iter(folder.tally.whys.values()), "")
    )
    if has_results and not ending.stopped and any(case.matched for case in setup.history.cases.values()):
        store_trials(setup, folder, all_cases=main.all_ids, with_live_trials=False)
        ending.warnings.append(f"only the replays were stored, as no case that was played live passed: {why}")
    elif not invocation.interrupt.signal:
        cause = f"main passed no case, as happens with an expired key ({why})" if has_results and not lost else why
        raise CannotTell(f"nothing was measured, so nothing was stored: {cause}")


def _lost_trials(folder: RunFolder) -> list[TrialRef]:
    """Those that an outage or a limit ended."""
    refs = folder.tally.refs.items()
    return [ref for (case_id, _, index), ref in refs if index not in measured_trials(folder, case_id)]


def _summary(setup: RunSetup, folder: RunFolder, ending: Ending) -> Update:
    history, tally = setup.history, folder.tally
    assert history.folder
    by_case = [found for case_id in setup.cases if (found := measured_trials(folder, case_id))]
    trials = [trial for of_case in by_case for trial in of_case.values()]
    warnings = [*setup.plan.run.warnings, *ending.warnings]
    if history.notice and not history.is_missing:
        warnings.append(history.notice)
    if ending.stopped:
        warnings.append(f"not every case was played: {ending.stopped}")
    if lost := _lost_trials(folder):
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
