"""gate import and gate import langfuse"""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gate.authoring import places
from gate.authoring.capture.importing import CaseBuilder, Importer, read_conversations
from gate.cli import options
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
    replies: options.Replies = None,
    mocks: options.Mocks = None,
    tags: options.NewTags = None,
    off: Annotated[bool, Option("--off", help="Save the cases switched off.")] = False,
    config: options.ConfigPath = None,
    target: options.Target = None,
) -> None:
    """Turn logs of messages or of questions and answers, Rasa trackers or a stored run into cases, one a conversation.

    `gate import langfuse` does the same for a trace.
    """
    loaded = read_config(config, shell.env, shell.redactor)
    builder = CaseBuilder(shell.redactor, loaded, target, mocks, replies, tags)
    folder = places.writable_folder(loaded, out, subfolder="imported")
    importer = Importer(builder, folder, enabled=not off)
    warnings = importer.add_all(read_conversations(files, loaded, shell.warn))
    for warning in warnings[:_MOST_WARNINGS]:
        shell.warn(warning)
    if len(warnings) > _MOST_WARNINGS:
        shell.warn(f"… and {len(warnings) - _MOST_WARNINGS:,} more")
    if not importer.written and not importer.unchanged:
        raise refuse("no conversation could be imported", "a case needs a user message that was answered")
    again = f"; {count(importer.unchanged, 'was', 'were')} there already" if importer.unchanged else ""
    shell.out.line(f"Wrote {count(len(importer.written), 'case')} to {os.path.relpath(folder)}{again}")
    if importer.caveat_applies:
        shell.warn(builder.mock_caveat)
    if importer.written:
        places.warn_if_unlisted(shell, loaded, importer.written[0])
        shell.out.line("They expect what the agent did, right or wrong, and hold what its users said: read them first.")


def import_langfuse(
    shell: Shell,
    trace: Annotated[str | None, Option(metavar="ID", help="The trace to make a case of.")] = None,
    session: Annotated[str | None, Option(metavar="ID", help="The session whose traces are the turns.")] = None,
    name: Annotated[str | None, Option(help="The case's name. Default: the first message.")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Default: `imported`, in the first of `cases`.")] = None,
    wait: Annotated[int, Option(min=0, help="Seconds to wait for a trace that is not there yet.")] = 30,
    replies: options.Replies = None,
    mocks: options.Mocks = None,
    tags: options.NewTags = None,
    config: options.ConfigPath = None,
    target: options.Target = None,
) -> None:
    """Turn a conversation that Langfuse traced into a case."""
    from gate.authoring.capture.from_langfuse import capture
    from gate.integrations.langfuse.reading import fetch_conversation

    given = {"trace": trace, "session": session}
    wanted = {kind: text.strip() for kind, text in given.items() if text and text.strip()}
    if len(wanted) != 1:
        raise refuse("name one conversation", "give either --trace ID or --session ID")
    what = one_line(" ".join(next(iter(wanted.items()))))
    loaded = read_config(config, shell.env, shell.redactor)
    shell.env.update(loaded.env if loaded else {})  # `env_file` may hold the keys
    shell.redactor.add_patterns(loaded.settings.langfuse.mask if loaded else ())
    builder = CaseBuilder(shell.redactor, loaded, target, mocks, replies, tags)
    folder = places.writable_folder(loaded, out, subfolder="imported")
    captured = capture(fetch_conversation(shell, wanted, what, wait), what, name or "")
    importer = Importer(builder, folder)
    case = importer.add(captured, f"the Langfuse {what}")
    for note in captured.notes:
        shell.warn(note)
    if not importer.written:
        shell.out.line(f"That case is in {os.path.relpath(folder)} already")
        return
    shell.out.line(f"Saved {count(len(case['turns']), 'turn')} to {os.path.relpath(importer.written[0])}")
    shell.out.line("It expects what the agent did, right or wrong, and holds what the user said: read it first.")
    places.warn_if_unlisted(shell, loaded, importer.written[0])
    places.say_how_to_run(shell, importer.written[0], config, target)
