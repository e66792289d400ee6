"""Puts an export to Langfuse together, for a run under way or a stored one, and words how it went."""

import re
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path

from gate.cases.discovery import project_cases
from gate.cli.shell import shell
from gate.config.langfuse import LangfuseSettings
from gate.config.loader import Config
from gate.core.case import Case
from gate.core.codec import digest
from gate.core.patterns import Mask
from gate.core.run import Run
from gate.core.text import count
from gate.core.trial import Trial
from gate.integrations.langfuse.access import Access
from gate.integrations.langfuse.content import Content
from gate.integrations.langfuse.delivery import Delivery, Report
from gate.integrations.langfuse.items import stand_in
from gate.integrations.langfuse.labels import Labels
from gate.integrations.langfuse.receipts import Receipts, Terms
from gate.store.journal import Journal
from gate.store.plan import Plan

SHORTFALL = "Langfuse did not accept "
_SECONDS = 17.0  # that a run waits for Langfuse, at its start and its end together; the rest of 20 s is for imports
_SECONDS_AT_START = 3.0


class RunExporter:
    def __init__(self, access: Access, settings: LangfuseSettings, content: Content, folder: Path) -> None:
        self._required = settings.required
        self._delivery = open_delivery(access, settings, content, folder)
        self.baggage = content.labels.baggage
        started = time.monotonic()
        self._delivery.start(_SECONDS_AT_START)
        self._seconds = _SECONDS - (time.monotonic() - started)

    def expect(self, trials: int) -> None:
        """The backlog grows as trials end, and needs no notice."""

    def add(self, trial: Trial, case: Case) -> None:
        self._delivery.add(trial)

    def finish(self, run: Run, out_of_time: Callable[[], bool]) -> None:
        report = self._delivery.finish(run, self._seconds, out_of_time)
        run.tracing = report.tracing
        shell().out.line(summary(report))
        if text := shortfall(report):
            text += ". `gate export langfuse` sends the rest from the run's folder"
            if self._required and not report.whole:
                run.unknowns.append(f"{text} (langfuse.required is set)")
                run.settle()
            else:
                run.warnings.append(text)


def open_delivery(access: Access, settings: LangfuseSettings, content: Content, folder: Path) -> Delivery:
    """It knows of the trials that the journal has already, and is not started."""
    shell().redactor.add([access.secret_key, access.token])
    receipts = Receipts(folder)
    earlier = receipts.terms()
    terms = Terms(earlier.began if earlier else content.labels.run.started, settings.required, bool(settings.mask))
    if terms != earlier:
        receipts.note(terms=asdict(terms))
    delivery = Delivery(access, settings.plan, content, receipts, terms.began)
    for trial in content.read():
        delivery.add(trial)
    return delivery


def content_of(
    plan: Plan, folder: Path, config: Config | None, cases: Mapping[str, Case], old_cases: Mapping[str, Case]
) -> Content:
    here = shell()
    mask = Mask(here.redactor.text, [*config.settings.mask, *config.settings.langfuse.mask] if config else [])
    labels = Labels(plan.run, _run_key(plan), mask, here.env.get("LANGFUSE_RELEASE"))
    return Content(labels, partial(_trials, folder), cases, old_cases)


def stored_content(plan: Plan, folder: Path, config: Config | None) -> Content:
    """Takes the cases from the checkout where it has them, and else makes do with what the trials show."""
    results = {result.id: result for result in plan.run.cases}
    cases: dict[str, Case] = {}
    if config:
        root = config.path.parents[min(len(plan.request.config.parts), len(config.path.parents)) - 1]
        cases = {case.id: case for case in project_cases(config, root).cases if case.id in results}
    if len(cases) < len(results):
        for trial in _trials(folder):
            if trial.case_id in results and trial.case_id not in cases and not trial.retried:
                cases[trial.case_id] = stand_in(trial.case_id, results[trial.case_id], trial)
    return content_of(plan, folder, config, cases, {})


def summary(report: Report) -> str:
    tracing = report.tracing
    accepted = f"{count(tracing.traces_accepted, 'trace')} and {count(tracing.scores_accepted, 'score')}"
    missing = f"{count(tracing.traces_failed, 'trace')} and {count(tracing.scores_failed, 'score')}"
    return f"Langfuse accepted {accepted}; not accepted: {missing}"


def shortfall(report: Report) -> str | None:
    by_cause: dict[str, list[str]] = {}
    for kind, (number, cause) in report.missing.items():
        by_cause.setdefault(cause, []).append(count(number, kind))
    parts = [f"{', '.join(counts)} ({cause})" for cause, counts in by_cause.items()]
    return SHORTFALL + " and ".join(parts) if parts else None


def _run_key(plan: Plan) -> str:
    """Shards have run ids of their own. What they share is their inputs, their commit and their CI run."""
    if plan.request.shard is None:
        return plan.run.id
    context = plan.request.context
    workflow = re.search(r"/runs/(\d+)", context.url or "")
    return digest([plan.inputs, context.head_sha, workflow and workflow[1]])


def _trials(folder: Path) -> Iterator[Trial]:
    with Journal(folder) as journal:
        yield from (trial for _, trial in journal)
