"""Gives a verdict from the trials of an earlier run that tested exactly the same thing, so that nothing is played."""

from dataclasses import dataclass, replace
from pathlib import Path

from gate.config.yaml_tree import typed
from gate.core import codec
from gate.core.errors import InputError
from gate.core.run import LOAD_FILE, Context, Run, Status, Verdict
from gate.core.trial import Purpose, Side
from gate.runner.conclusion import Ending, conclude
from gate.runner.history_keys import plain_variables
from gate.runner.invocation import Invocation
from gate.runner.logs import join_logs
from gate.runner.prepare import RunSetup
from gate.runner.run_folder import RunFolder
from gate.runner.tally import Tally
from gate.store.journal import Journal
from gate.store.plan import Plan, load_plan
from gate.store.runs import load_run


@dataclass(frozen=True, slots=True)
class EarlierRun:
    folder: Path
    name: str  # as the reports call it
    plan: Plan
    run: Run

    def has_load_result_for(self, plan: Plan) -> bool:
        """A load test is stored as decided, so it holds only while `accept` stays the same. Shard 1 carries it."""
        is_first = plan.run.shard is None or plan.run.shard[0] == 1
        return is_first and self.plan.request.accept == plan.request.accept and (self.folder / LOAD_FILE).exists()


def reuse_key(setup: RunSetup) -> str:
    """A fingerprint of all that the trials depend on. Every shard of a run has the same.

    `accept` is left out, since by itself it changes only what blocks. The rules and models that it brings in count.
    """
    plan, project, models = setup.plan, setup.project, setup.judge_config
    request = replace(
        plan.request,
        accept=False,
        accepted_by_label=False,
        report_only=False,
        shard=None,
        context=Context(),
        warnings=[],
    )
    context = replace(plan.run.context, url=None)
    rules = replace(plan.rules, main_may_pass_nothing=False)
    return codec.digest(
        [
            {name: value for name, value in plan.inputs.items() if name != "the options"},
            {path: value for path, value in plan.data.items() if path not in plan.written},
            [codec.dump(part).decode() for part in (request, context, rules)],
            setup.policy.model_dump(),
            [typed(models.tree.get(key)) for key in ("judge", "simulator", "prices")],
            [plain_variables(project, config, config.tree) for config in project.configs],
            plan.run.version,
        ]
    )


def find_earlier_run(setup: RunSetup, invocation: Invocation) -> EarlierRun | None:
    """The newest run of the same thing that a listener offers, if it settles this one. Sets the plan's `reuse_key`.

    A shard goes by the merged run, since only that shows whether there was a verdict.
    """
    plan = setup.plan
    if not (plan.run.context.pull_request and (plan.rules.selected or setup.load_cases)):
        return None
    plan.reuse_key = reuse_key(setup)
    newest_could_not_tell = False
    offers = (offer for listener in invocation.listeners for offer in listener.earlier_runs(setup))
    try:
        for name, folders in offers:
            plans = ((folder, load_plan(folder)) for folder in folders)
            alike = [(folder, it) for folder, it in plans if it.reuse_key == plan.reuse_key and not it.run.shard]
            if not alike:
                continue
            if len(alike) > 1:  # of jobs that differ in something which gate cannot see
                return None
            folder, stored = alike[0]
            earlier = EarlierRun(folder, name, stored, load_run(folder))
            if earlier.run.verdict is Verdict.ERROR:
                newest_could_not_tell = True  # look on, since that does not undo an older block
            elif newest_could_not_tell and earlier.run.verdict is Verdict.PASS:
                return None
            else:
                return earlier if _gives_a_verdict(earlier, plan) else None
    except InputError:  # it is damaged, and an older run may say otherwise than it did
        return None
    return None


def _gives_a_verdict(earlier: EarlierRun, now: Plan) -> bool:
    """Whether its trials pass or block, with `accept` as it is now."""
    if now.request.accept and not earlier.plan.request.accept and earlier.run.unknowns:
        return False
    rules = replace(earlier.plan.rules, main_may_pass_nothing=now.rules.main_may_pass_nothing)
    plan, tally = replace(earlier.plan, request=now.request, rules=rules, run=replace(earlier.plan.run)), Tally()
    _take_baseline(plan, earlier)
    with Journal(earlier.folder) as journal:
        for offset, trial in journal:
            tally.add(offset, trial)
        is_whole = tally.trials == earlier.run.totals.trials
        return is_whole and conclude(plan, tally, _ending(earlier), journal.read).verdict is not Verdict.ERROR


def adopt_plan(plan: Plan, earlier: EarlierRun) -> None:
    """Take over what the earlier run found out before its trials, since that chose them."""
    _take_baseline(plan, earlier)
    plan.replays_pending, plan.run.started = False, earlier.run.started
    plan.run.id = plan.run.id if plan.run.shard else earlier.run.id
    plan.run.notices.insert(
        0, f"the trials and their cost are those of {earlier.name}; run this job again for new ones"
    )


def _take_baseline(plan: Plan, earlier: EarlierRun) -> None:
    """Only the finished run says so if the base commit turned out to have no agent."""
    has_baseline = earlier.run.baseline != "none"
    stored = {it.id: replace(it, live=it.live and has_baseline) for it in earlier.plan.subjects}
    plan.subjects = [stored[subject.id] for subject in plan.subjects]
    plan.run.baseline, plan.run.baseline_note = earlier.run.baseline, earlier.run.baseline_note


def conclude_from(earlier: EarlierRun, setup: RunSetup, folder: RunFolder, invocation: Invocation) -> Run:
    """Copy the trials of this run's cases into its folder, and decide again."""
    plan = setup.plan
    with Journal(earlier.folder) as journal:
        for _, trial in journal:
            is_weakened = trial.purpose is Purpose.OLD_VERSION and trial.side is Side.DRAFT
            if trial.case_id in (setup.old_cases if is_weakened else setup.cases):
                folder.tally.add(folder.journal.append(trial), trial)
    for listener in invocation.listeners:
        listener.reuse_started(plan, folder.path, earlier.folder, setup.project.config.path)
    run = conclude(plan, folder.tally, _ending(earlier), folder.journal.read)
    run.seconds = earlier.run.seconds
    run.warnings += [it for it in earlier.run.warnings if it not in (*earlier.plan.run.warnings, *run.warnings)]
    if plan.run.shard is None or plan.run.shard[0] == 1:
        join_logs([earlier.folder], run, folder.path)
    return run


def _ending(earlier: EarlierRun) -> Ending:
    """A run that completed and still lacks trials was ended by a limit, such as that on its cost."""
    return Ending(limit="a limit") if earlier.run.status is Status.COMPLETED else Ending()
