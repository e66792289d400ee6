"""Sets up the export of a run to Langfuse, live or from its folder."""

import re
from dataclasses import asdict
from pathlib import Path

from gate.cases.discovery import project_cases
from gate.config.langfuse import LangfuseSettings
from gate.config.loader import Config, require_config
from gate.core.codec import digest
from gate.core.errors import CannotTell, refuse
from gate.core.files import write_atomically
from gate.core.run import RUN_FILES, Run
from gate.core.secrets import Mask
from gate.core.text import count
from gate.integrations.langfuse.client import LangfuseClient
from gate.integrations.langfuse.content import RunContent, placeholder_case
from gate.integrations.langfuse.credentials import Credentials, read_credentials
from gate.integrations.langfuse.delivery import SHORTFALL, Delivery, DeliveryReport
from gate.integrations.langfuse.labels import Labels
from gate.integrations.langfuse.pacing import Pacer
from gate.integrations.langfuse.receipts import DeliverySettings, Receipts, RecordKind, require_masks
from gate.reports.files import write_reports
from gate.reports.shell import Shell
from gate.runner.config import load_config
from gate.runner.merge import find_own_config
from gate.store.journal import Journal
from gate.store.plan import Plan, load_plan
from gate.store.runs import claim_folder, load_run, save_run


def export_stored_run(shell: Shell, folder: Path, config_path: Path | None, file: Path | None) -> None:
    """Send what Langfuse has not yet accepted, or write every request to `file`. Raises CannotTell for what is lost."""
    run, plan = load_run(folder), load_plan(folder)
    path = require_config(config_path) if config_path else find_own_config(plan)
    config = load_config(path, shell.env, shell.redactor) if path else None
    stored = Receipts(folder).settings()
    require_masks(stored, config)
    if file:
        if file.is_dir() or (file.name in RUN_FILES and file.resolve().parent == folder.resolve()):
            raise refuse("is a folder, or a file of the run itself", "give --file another name", str(file))
        began = stored.began if stored else run.started
        write_atomically(file, stored_content(shell, plan, folder, config).lines(run, began))
        shell.out.line(f"Wrote {file}")
        return
    credentials = read_credentials(config.env if config else shell.env)
    with claim_folder(folder):
        settings = config.settings.langfuse if config else LangfuseSettings(required=bool(stored and stored.required))
        delivery = open_delivery(shell, credentials, settings, stored_content(shell, plan, folder, config))
        delivery.start()
        report = delivery.finish(run)
        traces, scores = (report.sent.get(kind, 0) for kind in (RecordKind.TRACE, RecordKind.SCORE))
        shell.out.line(f"Sent {count(traces, 'trace')} and {count(scores, 'score')}. {report.summary()}")
        _add_links(shell, run, report, folder)
    if text := report.shortfall():
        if not report.complete:
            raise CannotTell(text)
        shell.warn(text)


def _add_links(shell: Shell, run: Run, report: DeliveryReport, folder: Path) -> None:
    """Put the links into the stored reports. The verdict stays what it was."""
    if report.tracing.comparison_url:
        shell.out.line(report.tracing.comparison_url)
    if report.tracing.trace_url and report.tracing != run.tracing:
        run.tracing = shell.redactor.value(report.tracing)
        run.warnings = [text for text in run.warnings if report.missing or not text.startswith(SHORTFALL)]
        save_run(folder, run)
        with Journal(folder) as journal:
            write_reports(folder, run, journal.read)


def open_delivery(shell: Shell, credentials: Credentials, settings: LangfuseSettings, content: RunContent) -> Delivery:
    """A delivery that includes the trials already in the journal. The caller starts it."""
    shell.redactor.add([credentials.secret_key, credentials.token])
    receipts = Receipts(content.folder)
    earlier = receipts.settings()
    began = earlier.began if earlier else content.labels.run.started
    stored = DeliverySettings(began, settings.required, bool(settings.mask))
    if stored != earlier:
        receipts.note(terms=asdict(stored))
    pacer = Pacer(settings.plan or credentials.likely_plan)
    client = LangfuseClient(credentials, pacer, shell.env, settings.api)
    delivery = Delivery(client, content, receipts, began)
    for trial in content.read():
        delivery.add(trial)
    return delivery


def labels_of(shell: Shell, plan: Plan, config: Config | None) -> Labels:
    mask = Mask(shell.redactor.text, [*config.settings.mask, *config.settings.langfuse.mask] if config else [])
    return Labels(plan.run, _run_key(plan), mask, shell.env.get("LANGFUSE_RELEASE"))


def stored_content(shell: Shell, plan: Plan, folder: Path, config: Config | None) -> RunContent:
    """The content of a stored run. A case that the checkout no longer has is rebuilt from its trials."""
    results = {result.id: result for result in plan.run.cases}
    content = RunContent(labels_of(shell, plan, config), folder, cases={}, old_cases={})
    if config:
        root = config.path.parents[min(len(plan.request.config.parts), len(config.path.parents)) - 1]
        content.cases = {case.id: case for case in project_cases(config, root).cases if case.id in results}
    if len(content.cases) < len(results):
        for trial in content.read():
            if trial.case_id in results and trial.case_id not in content.cases and not trial.retried:
                content.cases[trial.case_id] = placeholder_case(trial, results[trial.case_id])
    return content


def _run_key(plan: Plan) -> str:
    """The run's key in Langfuse. Shards have different run ids, so theirs comes from what they have in common."""
    if plan.request.shard is None:
        return plan.run.id
    context = plan.request.context
    workflow = re.search(r"/runs/(\d+)", context.url or "")
    return digest([plan.inputs, context.head_sha, workflow and workflow[1]])
