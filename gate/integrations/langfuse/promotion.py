"""`--promote`: puts a label on the draft's version of a managed prompt, once a full comparison has passed."""

from collections.abc import Sequence
from pathlib import Path

from gate.core.errors import CannotTell, InputError, refuse
from gate.core.run import Run, Verdict
from gate.core.text import count
from gate.core.trial import Outcome, Side
from gate.integrations.langfuse.source import LangfuseSource
from gate.reports.shell import Shell
from gate.runner.config import load_config
from gate.runner.listener import Listener
from gate.runner.prepare import RunSetup
from gate.runner.preview import Preview
from gate.store.plan import Plan

_SERVED = "production"


class PromotionListener(Listener):
    """It must come after every listener that can change the verdict."""

    def __init__(self, shell: Shell) -> None:
        self._shell = shell
        self._source = LangfuseSource(shell.env, shell.redactor)
        self._plan: Plan | None = None

    def planned(self, setup: RunSetup, preview: Preview) -> None:
        if setup.plan.request.promote is not None:
            self._plan, self._source = _promotable(setup.plan), LangfuseSource.of(setup.project.config)
            if problem := self._replaces_an_unplayed_version(setup.plan.run, setup.plan.request.promote):
                raise refuse(problem, f"give the baseline `label: {_SERVED}`")

    def merge_started(self, plan: Plan, folder: Path, shards: Sequence[Path], config: Path | None) -> None:
        if plan.request.promote is not None:
            self._plan = _promotable(plan)
            if config:
                self._source = LangfuseSource.of(load_config(config, self._shell.env, self._shell.redactor))

    def concluded(self, run: Run, folder: Path) -> None:
        if self._plan is None:
            return
        label, mask = str(self._plan.request.promote), self._shell.redactor.text
        not_moved = f'the label "{label}" was not moved'
        if run.shard:
            run.notices.append(f"{not_moved}, as that is left to `gate merge`")
        elif run.verdict is not Verdict.PASS or self._shell.interrupt.signal:
            run.notices.append(f"{not_moved}, as the run did not pass")
        elif doubt := _doubt(run, self._plan):
            run.warnings.append(mask(f"{not_moved}, as {doubt}; move it in Langfuse if you are sure"))
        else:
            try:
                self._promote(run, label)
            except (CannotTell, InputError) as error:
                run.unknowns.append(mask(f'the cases passed, but the label "{label}" could not be moved: {error}'))
                run.update_verdict()
            else:
                run.promoted, draft = label, run.prompts[Side.DRAFT]
                run.notices.append(f'the label "{label}" is now on version {draft.version} of {draft.name}')

    def _promote(self, run: Run, label: str) -> None:
        draft, baseline = run.prompts[Side.DRAFT], run.prompts[Side.BASELINE]
        if self._version_with(draft.name, label) == draft.version:
            return  # a needless change of labels would make Langfuse start the workflow again
        if baseline.label and (now := self._version_with(baseline.name, baseline.label)) != baseline.version:
            raise CannotTell(
                f'"{baseline.label}" went from version {baseline.version} to {now or "none"} during the run;'
                " run again, to compare with that version"
            )
        if problem := self._replaces_an_unplayed_version(run, label):
            raise CannotTell(problem)
        try:
            self._source.put_label(label, draft)
        except CannotTell:
            if self._version_with(draft.name, label) != draft.version:  # otherwise only the answer was lost
                raise

    def _replaces_an_unplayed_version(self, run: Run, label: str) -> str | None:
        """Apps get this label by default, so it moves only from a version that the draft was compared with."""
        name = run.prompts[Side.DRAFT].name
        played = {it.version for it in run.prompts.values() if it.name == name}
        if label != _SERVED or (now := self._version_with(name, label)) in (None, *played):
            return None
        return f'"{label}" is on version {now} of {name}, and the draft is not compared with that version'

    def _version_with(self, name: str, label: str) -> int | None:
        found = self._source.find_prompt(name, label, None)
        return found.version.version if found else None


def _promotable(plan: Plan) -> Plan:
    """Refuses a run that could never promote, before it costs anything."""
    label = str(plan.request.promote)
    if label.strip() in ("", "latest"):
        raise refuse(f'--promote cannot set the label "{label}"', "name one of your own, such as production")
    if Side.DRAFT not in plan.run.prompts:
        raise refuse("--promote needs a prompt from Langfuse", "write `prompt: {langfuse: NAME, label: draft}`")
    if not plan.has_every_case:
        raise refuse("--promote needs a run of every enabled case", "leave out the names, tags and other filters")
    if plan.run.prompts.get(Side.BASELINE) in (None, plan.run.prompts[Side.DRAFT]):
        remedy = "add `baseline: {agent: {prompt: {langfuse: NAME, label: production}}}` to gate.yaml"
        raise refuse("--promote needs a baseline with another label or version of the prompt", remedy)
    return plan


def _doubt(run: Run, plan: Plan) -> str | None:
    """Why a pass is not enough."""
    if run.accepted:
        return "the run passed only because its findings were accepted"
    if run.weakened:
        return "this change weakens the tests"
    if not plan.prompt_is_tested:
        return "not every difference between the two versions was tested"
    if lost := sum(case.outcome in (Outcome.ERROR, Outcome.SKIPPED) or case.undecided for case in run.cases):
        return f"{count(lost, 'case')} could not be measured"
    if not any(case.same_as_main or case.baseline_score is not None for case in run.cases):
        return "the baseline could not be measured"
    return None if run.totals.passed else "the draft passes no case"
