"""The listener that sends a run to Langfuse. If no Langfuse key is set, none of its libraries is imported."""

import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from gate.config.langfuse import LangfuseSettings
from gate.config.loader import Config
from gate.core.case import Case
from gate.core.errors import InputError, refuse
from gate.core.request import RunRequest
from gate.core.run import Run, Tracing
from gate.core.trial import Trial
from gate.integrations.langfuse.credentials import Credentials, read_credentials, switched_on
from gate.integrations.langfuse.receipts import DeliverySettings, Receipts, require_masks
from gate.reports.shell import Shell
from gate.runner.config import load_config
from gate.runner.listener import Listener
from gate.runner.prepare import RunSetup
from gate.runner.preview import Preview
from gate.store.plan import Plan
from gate.store.runs import load_run, save_run

if TYPE_CHECKING:
    from gate.integrations.langfuse.content import RunContent
    from gate.integrations.langfuse.delivery import Delivery

# Langfuse may delay a run by 20 s. These leave some of that for importing its libraries.
_SECONDS_IN_ALL, _SECONDS_AT_START = 17.0, 3.0
_SECONDS_AFTER_INTERRUPT = 1.5


class LangfuseListener(Listener):
    def __init__(self, shell: Shell) -> None:
        self._shell = shell
        self._required = False
        self._delivery: Delivery | None = None
        self._seconds_left = _SECONDS_IN_ALL
        self._shards: list[Tracing | None] | None = None  # what they sent, in a merge that cannot reach Langfuse
        self._unsent = 0

    def planned(self, setup: RunSetup, preview: Preview) -> None:
        """Refuse a run that requires Langfuse and lacks its keys."""
        if setup.cases and setup.project.config.settings.langfuse.required:
            self._credentials(setup.project.config, [])

    def started(self, setup: RunSetup, folder: Path) -> None:
        if not (setup.cases or setup.old_cases):
            return
        config, plan = setup.project.config, setup.plan
        settings = config.settings.langfuse
        if credentials := self._credentials(config, plan.run.warnings):
            from gate.integrations.langfuse.content import RunContent
            from gate.integrations.langfuse.export import labels_of

            datasets = setup.project.pins.datasets.values()
            items = {it.version.case_id(item): item for it in datasets for item in it.items}
            content = RunContent(labels_of(self._shell, plan, config), folder, setup.cases, setup.old_cases, items)
            self._start(credentials, settings, content)
        elif settings.mask:  # a later `gate export langfuse` must not send the run without this mask
            Receipts(folder).note(terms=asdict(DeliverySettings(plan.run.started, masks=True)))

    def merge_started(self, plan: Plan, folder: Path, shards: Sequence[Path], config: Path | None) -> None:
        """Take over the shards' receipts, so that nothing that they sent is sent again."""
        env, receipts = self._shell.env, Receipts(folder)
        for shard in shards:
            receipts.adopt(Receipts(shard))
        stored = receipts.settings()
        if not (plan.run.cases and (stored or switched_on(env))):
            return
        loaded = load_config(config, env, self._shell.redactor) if config else None
        env = dict(loaded.env) if loaded else env
        settings = loaded.settings.langfuse if loaded else LangfuseSettings(required=bool(stored and stored.required))
        try:
            require_masks(stored, loaded)
            credentials = read_credentials(env) if switched_on(env) else None
        except InputError as error:
            plan.run.warnings.append(f"the merge sent nothing to Langfuse: {error}")
            credentials = None
        if credentials:
            from gate.integrations.langfuse.export import stored_content

            self._start(credentials, settings, stored_content(self._shell, plan, folder, loaded))
        else:
            self._required, self._shards = settings.required, [load_run(shard).tracing for shard in shards]

    def trial_ended(self, trial: Trial, case: Case) -> None:
        if self._delivery:
            self._delivery.add(trial)
        else:
            self._unsent += 1

    def concluded(self, run: Run, folder: Path) -> None:
        """Send what is left, and add the links and any shortfall to the run."""
        if self._delivery:
            save_run(folder, run)  # the verdict is safe if gate is killed while it waits
            self._finish(self._delivery, run)
        elif self._shards is not None:
            self._link_to_shards([tracing for tracing in self._shards if tracing], run)

    def could_not_start(self, request: RunRequest, error: Exception, folder: Path | None) -> None:
        if self._delivery:
            self._delivery.close()

    def _credentials(self, config: Config, warnings: list[str]) -> Credentials | None:
        env, required = config.env, config.settings.langfuse.required
        try:
            credentials = read_credentials(env) if required or switched_on(env) else None
            if credentials and not switched_on(env):
                raise refuse("LANGFUSE_TRACING_ENABLED is false", "unset it")
        except InputError as error:
            problem = error.problems[0]
            if required:
                cause = f"Langfuse is required, but {problem.cause}"
                raise InputError(config.problem(("langfuse", "required"), cause, problem.remedy)) from error
            warnings.append(f"nothing is sent to Langfuse: {problem}")
            return None
        return credentials

    def _start(self, credentials: Credentials, settings: LangfuseSettings, content: "RunContent") -> None:
        from gate.integrations.langfuse.export import open_delivery

        self._required, self.baggage = settings.required, content.labels.baggage
        self._delivery = open_delivery(self._shell, credentials, settings, content)
        started = time.monotonic()
        self._delivery.start(_SECONDS_AT_START)
        self._seconds_left -= time.monotonic() - started

    def _finish(self, delivery: "Delivery", run: Run) -> None:
        interrupt, give_up_at = self._shell.interrupt, time.monotonic() + _SECONDS_AFTER_INTERRUPT
        report = delivery.finish(
            run, self._seconds_left, lambda: bool(interrupt.signal) and time.monotonic() > give_up_at
        )
        run.tracing = self._shell.redactor.value(report.tracing)
        self._shell.out.line(report.summary())
        if text := report.shortfall():
            text += ". `gate export langfuse` sends the rest from the run's folder"
            self._report(run, text, is_error=self._required and not report.complete)

    def _link_to_shards(self, shards: list[Tracing], run: Run) -> None:
        if shards:
            run.tracing = Tracing(
                max(tracing.trace_url for tracing in shards),
                max((tracing.comparison_url or "" for tracing in shards), key=len) or None,
                sum(tracing.traces_accepted for tracing in shards),
                sum(tracing.traces_failed for tracing in shards) + self._unsent,
                sum(tracing.scores_accepted for tracing in shards),
                sum(tracing.scores_failed for tracing in shards),
            )
        if shards or self._required:
            cause = "Langfuse did not get the merged run's changes and totals"
            self._report(run, f"{cause}; give `gate merge` the shards' LANGFUSE_* keys", is_error=self._required)

    def _report(self, run: Run, problem: str, *, is_error: bool) -> None:
        problem = self._shell.redactor.text(problem)
        if is_error:
            run.unknowns.append(f"{problem} (langfuse.required is set)")
            run.update_verdict()
        else:
            run.warnings.append(problem)
