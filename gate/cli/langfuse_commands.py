"""gate export langfuse and gate import langfuse"""

import os
import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gate.authoring import places
from gate.authoring.capture.from_langfuse import transcript_of
from gate.authoring.capture.importing import CaseWriter
from gate.authoring.capture.logs import Captured
from gate.authoring.writing import refuse_unwritable
from gate.cli import capture, options
from gate.cli.langfuse import require_masks
from gate.cli.langfuse_export import SHORTFALL, open_delivery, shortfall, stored_content, summary
from gate.cli.scaffold import read_config, say_how_to_run, warn_if_unlisted
from gate.cli.shell import shell
from gate.config.langfuse import LangfuseSettings
from gate.config.loader import load_config, require_config
from gate.core.errors import CannotTell, refuse
from gate.core.files import write_atomically
from gate.core.run import RUN_FILES, Run
from gate.core.text import count, one_line
from gate.integrations.langfuse import reading
from gate.integrations.langfuse.access import read_access
from gate.integrations.langfuse.client import Client, Json, Refusal
from gate.integrations.langfuse.delivery import Report
from gate.integrations.langfuse.pacing import Pacer
from gate.integrations.langfuse.receipts import Kind, Receipts
from gate.reports.files import write_reports
from gate.runner.merge import find_own_config
from gate.runner.run_folder import load_plan
from gate.store import runs
from gate.store.journal import Journal

_SECONDS_BETWEEN_LOOKS = 5.0


def export_langfuse(
    folder: Annotated[Path, Argument(metavar="DIR", help="The run's folder.")],
    file: Annotated[Path | None, Option("--file", help="Write the requests here as JSON Lines; send nothing.")] = None,
    config: options.ConfigPath = None,
) -> None:
    """Send what Langfuse has not yet accepted of a stored run. Exits 3 where a trace or score is still missing."""
    here = shell()
    run, plan = runs.load_run(folder), load_plan(folder)
    path = require_config(config) if config else find_own_config(plan, here.env)
    loaded = load_config(path, here.env, here.redactor) if path else None
    terms = Receipts(folder).terms()
    require_masks(terms, loaded)
    if file:
        if file.is_dir() or (file.name in RUN_FILES and file.resolve().parent == folder.resolve()):
            raise refuse("is a folder, or a file of the run itself", "give --file another name", str(file))
        write_atomically(file, stored_content(plan, folder, loaded).lines(run, terms.began if terms else run.started))
        here.out.line(f"Wrote {file}")
        return
    access = read_access(here.env)
    with runs.claim(folder):
        settings = loaded.settings.langfuse if loaded else LangfuseSettings(required=bool(terms and terms.required))
        delivery = open_delivery(access, settings, stored_content(plan, folder, loaded), folder)
        delivery.start()
        report = delivery.finish(run)
        sent = f"{count(report.sent.get(Kind.TRACE, 0), 'trace')} and {count(report.sent.get(Kind.SCORE, 0), 'score')}"
        here.out.line(f"Sent {sent}. {summary(report)}")
        _link(run, report, folder)
    if text := shortfall(report):
        if not report.whole:
            raise CannotTell(text)
        here.warn(text)


def _link(run: Run, report: Report, folder: Path) -> None:
    """Put the links into the stored reports. The verdict stays what it was."""
    if report.tracing.comparison_url:
        shell().out.line(report.tracing.comparison_url)
    if report.tracing.trace_url and report.tracing != run.tracing:
        run.tracing = shell().redactor.value(report.tracing)
        run.warnings = [text for text in run.warnings if report.missing or not text.startswith(SHORTFALL)]
        runs.save_run(folder, run)
        with Journal(folder) as journal:
            write_reports(folder, run, journal.read)


def import_langfuse(
    trace: Annotated[str | None, Option(metavar="ID", help="The trace to make a case of.")] = None,
    session: Annotated[str | None, Option(metavar="ID", help="The session whose traces are the turns.")] = None,
    name: Annotated[str | None, Option(help="The case's name. Default: the first message.")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Default: `imported`, in the first of `cases`.")] = None,
    wait: Annotated[int, Option(min=0, help="Seconds to wait for a trace that is not there yet.")] = 30,
    replies: capture.RepliesOption = None,
    mocks: capture.MocksOption = None,
    tags: capture.NewTags = None,
    config: options.ConfigPath = None,
    target: options.Target = None,
) -> None:
    """Turn a conversation that Langfuse traced into a case."""
    here = shell()
    wanted = {
        kind: given.strip() for kind, given in (("trace", trace), ("session", session)) if given and given.strip()
    }
    if len(wanted) != 1:
        raise refuse("name one conversation", "give either --trace ID or --session ID")
    what = one_line(" ".join(next(iter(wanted.items()))))
    loaded = read_config(config)
    here.redactor.add_patterns(loaded.settings.langfuse.mask if loaded else ())
    maker = capture.maker_for(loaded, target, mocks, replies, tags)
    folder = out or places.cases_folder(loaded) / "imported"
    refuse_unwritable(folder)
    transcript, unread = transcript_of(_fetch(wanted, what, wait))
    if not transcript.exchanges:
        remedy = "set the root observation's input to the user's message, and its output to the reply"
        raise refuse(f"the {what} shows no user message that was answered", remedy)
    captured = Captured(transcript, what, name=name or "")
    if unread:
        captured.notes.append(f"{count(len(unread), 'trace')} showed no answered message: {', '.join(unread[:5])}")
    writer = CaseWriter(folder, here.redactor)
    case = maker.case(captured)
    writer.add(case, "\n".join([f"Imported from the Langfuse {what}.", *captured.notes]))
    for note in captured.notes:
        here.warn(note)
    if not writer.written:
        here.out.line(f"That case is in {os.path.relpath(folder)} already")
        return
    here.out.line(f"Saved {count(len(case['turns']), 'turn')} to {os.path.relpath(writer.written[0])}")
    here.out.line("It expects what the agent did, right or wrong, and holds what the user said: read it first.")
    warn_if_unlisted(loaded, writer.written[0])
    say_how_to_run(writer.written[0], config, target)


def _fetch(wanted: dict[str, str], what: str, seconds: int) -> list[Json]:
    here = shell()
    access = read_access(here.env)
    here.redactor.add([access.secret_key, access.token])
    client, pacer = Client(access), Pacer("unlimited")
    pacer.close()
    until = time.monotonic() + seconds
    try:
        pacer.call("tracing", client.learn_version)
        while not (found := list(reading.observations(client, pacer, wanted, "core,basic,io"))):
            if (left := until - time.monotonic()) <= 0:
                raise refuse(f"Langfuse has no {what}", "check the id, and that the keys are those of its project")
            here.err.line(f"The {what} is not there yet; waiting up to {left:.0f} s more")
            time.sleep(min(left, _SECONDS_BETWEEN_LOOKS))
    except Refusal as refusal:
        raise CannotTell(f"Langfuse did not give the {what}: {refusal}") from refusal
    return found
