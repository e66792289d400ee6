"""Starts the export to Langfuse where its keys are set. Without them, none of its libraries is imported."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Protocol

from gate.cli.shell import shell
from gate.config.langfuse import LangfuseSettings
from gate.config.loader import Config, load_config
from gate.core.case import Case
from gate.core.errors import InputError, refuse
from gate.core.run import Run, Tracing
from gate.core.trial import Trial
from gate.integrations.langfuse.access import Access, read_access, switched_on
from gate.integrations.langfuse.receipts import Receipts, Terms
from gate.runner.driver import Sink
from gate.runner.prepare import RunSetup
from gate.runner.run_folder import RunFolder
from gate.store import runs
from gate.store.plan import Plan


class Exporter(Sink, Protocol):
    @property
    def baggage(self) -> Callable[[Case, Trial], str] | None: ...

    def finish(self, run: Run, out_of_time: Callable[[], bool]) -> None:
        """Send what is left. Sets `run.tracing`, and adds to its warnings or unknowns."""


def check(setup: RunSetup) -> None:
    """Refuse a run that requires Langfuse and lacks its keys, before anything is written."""
    if setup.cases and setup.project.config.settings.langfuse.required:
        _access(setup.project.config, [])


def open_exporter(setup: RunSetup, run_folder: RunFolder) -> Exporter | None:
    if not (setup.cases or setup.old_cases):
        return None
    config, plan = setup.project.config, setup.plan
    settings = config.settings.langfuse
    access = _access(config, plan.run.warnings)
    if access is None:
        if settings.mask:
            Receipts(run_folder.folder).note(terms=asdict(Terms(plan.run.started, masks=True)))
        return None
    from gate.cli.langfuse_export import RunExporter, content_of

    content = content_of(plan, run_folder.folder, config, setup.cases, setup.old_cases)
    return RunExporter(access, settings, content, run_folder.folder)


def open_for_merge(plan: Plan, path: Path | None, shards: Sequence[Path], run_folder: RunFolder) -> Exporter | None:
    """With the shards' receipts, so that only what they could not send, and what the merge adds, is sent."""
    here = shell()
    receipts = Receipts(run_folder.folder)
    for shard in shards:
        receipts.adopt(Receipts(shard))
    terms = receipts.terms()
    if not (plan.run.cases and (terms or switched_on(here.env))):
        return None
    config = load_config(path, here.env, here.redactor) if path else None
    settings = config.settings.langfuse if config else LangfuseSettings(required=bool(terms and terms.required))
    try:
        require_masks(terms, config)
        access = read_access(here.env) if switched_on(here.env) else None
    except InputError as error:
        plan.run.warnings.append(f"the merge sent nothing to Langfuse: {error}")
        access = None
    if access is None:
        return _Onlooker([runs.load_run(shard).tracing for shard in shards], settings.required)
    from gate.cli.langfuse_export import RunExporter, stored_content

    return RunExporter(access, settings, stored_content(plan, run_folder.folder, config), run_folder.folder)


def require_masks(terms: Terms | None, config: Config | None) -> None:
    """The stored trials still hold what `langfuse.mask` hides, so they cannot be sent without it."""
    if terms and terms.masks and not (config and config.settings.langfuse.mask):
        raise refuse("this run had a `langfuse.mask`, and no gate.yaml here has one", "name the run's with --config")


def _access(config: Config, warnings: list[str]) -> Access | None:
    env, required = shell().env, config.settings.langfuse.required
    try:
        access = read_access(env) if required or switched_on(env) else None
        if access and not switched_on(env):
            raise refuse("LANGFUSE_TRACING_ENABLED is false", "unset it")
    except InputError as error:
        problem = error.problems[0]
        if required:
            cause = f"Langfuse is required, but {problem.cause}"
            raise InputError(config.problem(("langfuse", "required"), cause, problem.remedy)) from error
        warnings.append(f"nothing is sent to Langfuse: {problem}")
        return None
    return access


@dataclass(slots=True)
class _Onlooker:
    """A merge that cannot reach Langfuse. It still links to what the shards sent."""

    shards: list[Tracing | None]
    required: bool
    baggage: None = None
    unsent: int = 0

    def expect(self, trials: int) -> None:
        """Trials are counted as they end."""

    def add(self, trial: Trial, case: Case) -> None:
        self.unsent += 1

    def finish(self, run: Run, out_of_time: Callable[[], bool]) -> None:
        traced = [tracing for tracing in self.shards if tracing]
        if traced:
            run.tracing = Tracing(
                max(tracing.trace_url for tracing in traced),
                max((tracing.comparison_url or "" for tracing in traced), key=len) or None,
                sum(tracing.traces_accepted for tracing in traced),
                sum(tracing.traces_failed for tracing in traced) + self.unsent,
                sum(tracing.scores_accepted for tracing in traced),
                sum(tracing.scores_failed for tracing in traced),
            )
        text = "Langfuse did not get the merged run's changes and totals; give `gate merge` the shards' LANGFUSE_* keys"
        if self.required:
            run.unknowns.append(f"{text} (langfuse.required is set)")
            run.settle()
        elif traced:
            run.warnings.append(text)
