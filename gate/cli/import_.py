"""gate import and gate import langfuse"""

import os
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gate.authoring import places
from gate.authoring.capture import importing
from gate.authoring.capture.logs import Captured
from gate.authoring.writing import refuse_unwritable
from gate.cli import options
from gate.cli.new_cases import RepliesOption, say_how_to_run, warn_if_unlisted
from gate.core.errors import refuse
from gate.core.text import count, one_line
from gate.reports.shell import Shell
from gate.runner.project import read_config

_MOST_WARNINGS = 20


def import_file(
    shell: Shell,
    files: Annotated[
        list[Path], Argument(metavar="FILE", help="Logs or trackers; or a run: its folder, id or `latest`.")
    ],
    out: Annotated[Path | None, Option(metavar="DIR", help="Default: `imported`, in the first of `cases`.")] = None,
    replies: RepliesOption = None,
    mocks: options.Mocks = None,
    tags: options.NewTags = None,
    off: Annotated[bool, Option("--off", help="Save the cases switched off.")] = False,
    config: options.ConfigPath = None,
    target: options.Target = None,
) -> None:
    """Turn OpenAI-style message logs, Rasa trackers or a stored run into cases, one a conversation.

    `gate import langfuse` does the same for a trace.
    """
    loaded = read_config(config, shell.env, shell.redactor)
    builder = replace(importing.builder_for(shell.redactor, loaded, target, mocks, replies, tags), enabled=not off)
    folder = out or places.cases_folder(loaded) / "imported"
    refuse_unwritable(folder)
    writer = importing.CaseWriter(folder, shell.redactor)
    warnings = importing.import_conversations(importing.read_conversations(files, loaded), builder, writer)
    for warning in warnings[:_MOST_WARNINGS]:
        shell.warn(warning)
    if len(warnings) > _MOST_WARNINGS:
        shell.warn(f"… and {len(warnings) - _MOST_WARNINGS:,} more")
    if not writer.written and not writer.unchanged:
        raise refuse("no conversation could be imported", "a case needs a user message that was answered")
    again = f"; {count(writer.unchanged, 'was', 'were')} there already" if writer.unchanged else ""
    shell.out.line(f"Wrote {count(len(writer.written), 'case')} to {os.path.relpath(folder)}{again}")
    if builder.caveat_applies:
        shell.warn(builder.mock_caveat)
    if writer.written:
        warn_if_unlisted(shell, loaded, writer.written[0])
        shell.out.line("They expect what the agent did, right or wrong, and hold what its users said: read them first.")


def import_langfuse(
    shell: Shell,
    trace: Annotated[str | None, Option(metavar="ID", help="The trace to make a case of.")] = None,
    session: Annotated[str | None, Option(metavar="ID", help="The session whose traces are the turns.")] = None,
    name: Annotated[str | None, Option(help="The case's name. Default: the first message.")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Default: `imported`, in the first of `cases`.")] = None,
    wait: Annotated[int, Option(min=0, help="Seconds to wait for a trace that is not there yet.")] = 30,
    replies: RepliesOption = None,
    mocks: options.Mocks = None,
    tags: options.NewTags = None,
    config: options.ConfigPath = None,
    target: options.Target = None,
) -> None:
    """Turn a conversation that Langfuse traced into a case."""
    from gate.authoring.capture.from_langfuse import transcript_of
    from gate.integrations.langfuse.reading import fetch_conversation

    wanted = {
        kind: given.strip() for kind, given in (("trace", trace), ("session", session)) if given and given.strip()
    }
    if len(wanted) != 1:
        raise refuse("name one conversation", "give either --trace ID or --session ID")
    what = one_line(" ".join(next(iter(wanted.items()))))
    loaded = read_config(config, shell.env, shell.redactor)
    shell.redactor.add_patterns(loaded.settings.langfuse.mask if loaded else ())
    builder = importing.builder_for(shell.redactor, loaded, target, mocks, replies, tags)
    folder = out or places.cases_folder(loaded) / "imported"
    refuse_unwritable(folder)
    transcript, unread = transcript_of(fetch_conversation(shell, wanted, what, wait))
    if not transcript.exchanges:
        remedy = "set the root observation's input to the user's message, and its output to the reply"
        raise refuse(f"the {what} shows no user message that was answered", remedy)
    captured = Captured(transcript, what, name=name or "")
    if unread:
        captured.notes.append(f"{count(len(unread), 'trace')} showed no answered message: {', '.join(unread[:5])}")
    writer = importing.CaseWriter(folder, shell.redactor)
    case = builder.case(captured)
    writer.add(case, "\n".join([f"Imported from the Langfuse {what}.", *captured.notes]))
    for note in captured.notes:
        shell.warn(note)
    if not writer.written:
        shell.out.line(f"That case is in {os.path.relpath(folder)} already")
        return
    shell.out.line(f"Saved {count(len(case['turns']), 'turn')} to {os.path.relpath(writer.written[0])}")
    shell.out.line("It expects what the agent did, right or wrong, and holds what the user said: read it first.")
    warn_if_unlisted(shell, loaded, writer.written[0])
    say_how_to_run(shell, writer.written[0], config, target)
