"""gate record and gate import"""

import contextlib
import itertools
import os
import sys
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from gate.authoring import places
from gate.authoring.capture import importing
from gate.authoring.capture.chat import HELP, Chat
from gate.authoring.capture.conversations import Replies
from gate.authoring.capture.logs import Captured
from gate.authoring.writing import refuse_unwritable, write_case
from gate.cases.discovery import project_cases
from gate.cli import github, options
from gate.cli.scaffold import ensure_suite, read_config, say_how_to_run, warn_if_unlisted
from gate.cli.shell import shell
from gate.config.loader import Config, require_config
from gate.config.text_file import decode
from gate.core.errors import CannotTell, InputError, TrialError, refuse
from gate.core.request import RunRequest
from gate.core.text import count
from gate.runner.project import open_project
from gate.store import runs as store

_MOST_WARNINGS = 20
RepliesOption = Annotated[
    Replies | None,
    Option(
        help="Check every reply by its key words, exactly, or by meaning. Default: semantic with a judge, else words."
    ),
]
MocksOption = Annotated[
    bool | None,
    Option("--mocks/--no-mocks", help="Keep tool results as mocks. Default: where the agent takes them."),
]
NewTags = Annotated[
    list[str] | None, Option("--tag", metavar="TAG", help="A tag for what is written. May be repeated.")
]


def record(
    name: Annotated[str | None, Argument(help="The case's name. Default: the first message.")] = None,
    out: Annotated[Path | None, Option(help="A new .yaml file, or a folder. Default: the first of `cases`.")] = None,
    suite: Annotated[str | None, Option(help="Save into this suite.")] = None,
    variable: Annotated[list[str] | None, Option("--var", metavar="NAME=VALUE", help="A variable of the case.")] = None,
    replies: RepliesOption = None,
    mocks: MocksOption = None,
    tags: NewTags = None,
    config: options.ConfigPath = None,
    target: options.Target = None,
    local: options.Local = False,
) -> None:
    """Chat with the agent, and save the conversation as a case. Tools without a mock are really called."""
    here = shell()
    variables = _variables(variable or [])
    if out and suite:
        raise refuse("--out and --suite both name the place", "give one of them")
    target = options.target_of(target, local)
    request = RunRequest(config=require_config(config))
    github.guard(request)
    with open_project(request, here.env, here.redactor) as project:
        agent = project.config.agent(target).require()
        maker = maker_for(project.config, target, mocks, replies, tags)
        file = out if out and out.suffix.lower() in (".yaml", ".yml") else None
        folder = file.parent if file else out or places.folder_for(project.config, suite)
        if file and os.path.lexists(file):
            raise refuse("exists already", "choose another name", str(file))
        refuse_unwritable(folder)  # before the conversation, which could not be had again
        here.out.line((f"Talking to {project.name}. ", "bold"), (HELP, "dim"))
        chat = Chat(here.out, _next_line)
        trouble: BaseException | None = None
        try:
            chat.hold(project, agent, variables)
        except TrialError as error:
            trouble = CannotTell(str(error))
        except SystemExit as stop:
            trouble = stop
        if not chat.discarded and chat.trial.transcript.replies():
            captured = Captured(chat.trial.transcript, "", name=name or "", is_ours=True)
            captured.setup = {"variables": variables} if variables else {}
            case = _with_expected(maker.case(captured), chat.expected)
            comment = "\n".join(["Recorded with `gate record`.", *captured.notes])
            ensure_suite(project.config, suite, folder)
            path = write_case(case, folder, here.redactor, comment=comment, path=file)
            here.out.line(f"Saved {count(len(case['turns']), 'turn')} to {os.path.relpath(path)}; look its checks over")
            for note in captured.notes:
                here.warn(note)
            warn_if_unlisted(project.config, path)
            say_how_to_run(path, config, target)
        else:
            here.out.line("Nothing was saved.")
        if trouble:
            raise trouble


def import_file(
    files: Annotated[
        list[Path], Argument(metavar="FILE", help="Logs or trackers; or a run: its folder, id or `latest`.")
    ],
    out: Annotated[Path | None, Option(metavar="DIR", help="Default: `imported`, in the first of `cases`.")] = None,
    replies: RepliesOption = None,
    mocks: MocksOption = None,
    tags: NewTags = None,
    off: Annotated[bool, Option("--off", help="Save the cases switched off.")] = False,
    config: options.ConfigPath = None,
    target: options.Target = None,
) -> None:
    """Turn OpenAI-style message logs, Rasa trackers or a stored run into cases, one a conversation.

    `gate import langfuse` does the same for a trace.
    """
    here = shell()
    loaded = read_config(config)
    maker = replace(maker_for(loaded, target, mocks, replies, tags), enabled=not off)
    folder = out or places.cases_folder(loaded) / "imported"
    refuse_unwritable(folder)
    writer = importing.CaseWriter(folder, here.redactor)
    warnings: list[str] = []
    has_caveat = False
    for captured in _conversations(files, loaded):
        place = f"{captured.file}:{captured.line}" if captured.line else captured.file
        try:
            origin = f"Imported from {os.path.basename(place) if captured.line else place}."
            writer.add(maker.case(captured), "\n".join([origin, *captured.notes]))
        except InputError as error:
            captured.notes = [f"left out: {error.problems[0].cause}"]
        warnings += [f"{place}: {note}" for note in captured.notes if note != maker.mock_caveat]
        has_caveat |= maker.mock_caveat in captured.notes
    for warning in warnings[:_MOST_WARNINGS]:
        here.warn(warning)
    if len(warnings) > _MOST_WARNINGS:
        here.warn(f"… and {len(warnings) - _MOST_WARNINGS:,} more")
    if not writer.written and not writer.unchanged:
        raise refuse("no conversation could be imported", "a case needs a user message that was answered")
    again = f"; {count(writer.unchanged, 'was', 'were')} there already" if writer.unchanged else ""
    here.out.line(f"Wrote {count(len(writer.written), 'case')} to {os.path.relpath(folder)}{again}")
    if has_caveat:
        here.warn(maker.mock_caveat)
    if writer.written:
        warn_if_unlisted(loaded, writer.written[0])
        here.out.line("They expect what the agent did, right or wrong, and hold what its users said: read them first.")


def _conversations(files: list[Path], config: Config | None) -> Iterable[Captured]:
    runs = {file: importing.run_folder(file, config.folder if config else None) for file in files}
    logged = importing.from_logs([file for file, folder in runs.items() if folder is None])
    stored = {folder: store.load_run(folder) for folder in runs.values() if folder}
    cases = {case.id: case for case in project_cases(config, config.folder).cases} if config and stored else {}
    return itertools.chain(logged, *(importing.from_run(folder, run, cases) for folder, run in stored.items()))


def maker_for(
    config: Config | None, target: str | None, mocks: bool | None, replies: Replies | None, tags: list[str] | None
) -> importing.CaseBuilder:
    if "" in (tags or ()):
        raise refuse("a --tag is empty", "give it a word")
    able = places.abilities_of(config, target)
    judged = bool(config and config.judge)
    if config and replies is Replies.SEMANTIC and not judged:
        raise refuse("--replies semantic needs a judge", "add `judge: {model: ...}` to gate.yaml")
    kind = config.agent(target).value.type if config else ""
    return importing.CaseBuilder(
        redactor=shell().redactor,
        able=able if mocks is None else replace(able, mocks=mocks),
        judged=judged,
        is_rasa=kind == "rasa",
        replies=replies,
        tags=tags or (),
        mock_caveat="" if able.mocks or mocks is False else _mock_caveat(kind, kept=bool(mocks)),
    )


def _mock_caveat(kind: str, *, kept: bool) -> str:
    dropped = "so tool results are not kept as mocks, and its real tools will run"
    if kind in places.ASKING_AGENTS:
        return "" if kept else f"the agent's code does not seem to ask for mocks, {dropped}; --mocks keeps them"
    outcome = "so `gate run` refuses a case that has some" if kept else dropped
    return f"this {kind} agent takes no mocks, {outcome}; see docs/mocks.md"


def _variables(pairs: list[str]) -> dict[str, Any]:
    if wrong := [pair for pair in pairs if not pair.partition("=")[0] or "=" not in pair]:
        raise refuse(f'--var "{wrong[0]}" is not NAME=VALUE', "write, for instance, --var shop=Acme")
    return dict(pair.split("=", 1) for pair in pairs)


def _with_expected(case: dict[str, Any], expected: dict[int, list[str]]) -> dict[str, Any]:
    """What the person asked for takes the place of what we guessed about a reply."""
    for index, texts in expected.items():
        turn = case["turns"][index]
        expect = turn.get("expect", {})
        checks = expect if isinstance(expect, list) else [{kind: value} for kind, value in expect.items()]
        kept = [check for check in checks if not check.keys() & {"contains", "equals", "semantic"}]
        kept.append({"contains": texts})
        turn["expect"] = kept if isinstance(expect, list) else {kind: check[kind] for check in kept for kind in check}
    return case


def _next_line() -> str | None:
    out = shell().out
    if not sys.stdin.isatty():
        if not (data := sys.stdin.buffer.readline()):
            return None
        line = decode(data, "the input").strip()
        if line:
            out.line(("you> ", "bold"), line)
        return line
    with contextlib.suppress(ImportError):
        import readline  # noqa: F401  # gives input() its line editing
    try:
        return input("you> ")
    except (EOFError, SystemExit):  # at the prompt, Ctrl-C ends the conversation as Ctrl-D does
        out.line()
        return None
