"""gate record"""

import contextlib
import os
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from gate.authoring import places
from gate.authoring.capture.chat import HELP, Chat
from gate.authoring.capture.importing import CaseBuilder
from gate.authoring.writing import write_case
from gate.cli import options
from gate.config.loader import require_config
from gate.config.text_file import decode
from gate.core.errors import CannotTell, TrialError, refuse
from gate.core.request import RunRequest, choose_target
from gate.core.text import count
from gate.integrations.github.guard import guard_secrets
from gate.integrations.invocation import invocation_for
from gate.reports.shell import Console, Shell


def record(
    shell: Shell,
    name: Annotated[str | None, Argument(help="The case's name. Default: the first message.")] = None,
    out: Annotated[Path | None, Option(help="A new .yaml file, or a folder. Default: the first of `cases`.")] = None,
    suite: Annotated[str | None, Option(help="Save into this suite.")] = None,
    variable: Annotated[list[str] | None, Option("--var", metavar="NAME=VALUE", help="A variable of the case.")] = None,
    replies: options.Replies = None,
    mocks: options.Mocks = None,
    tags: options.NewTags = None,
    config: options.ConfigPath = None,
    target: options.Target = None,
    local: options.Local = False,
) -> None:
    """Chat with the agent, and save the conversation as a case. Tools without a mock are really called."""
    variables = _variables(variable or [])
    if out and suite:
        raise refuse("--out and --suite both name the place", "give one of them")
    target = choose_target(target, local)
    request = RunRequest(config=require_config(config))
    guard_secrets(request, shell.env)
    with invocation_for(shell).open_project(request) as project:
        agent = project.pins.agent(project.config.agent(target).require(), project.config)
        builder = CaseBuilder(shell.redactor, project.config, target, mocks, replies, tags)
        file, folder = places.file_and_folder(project.config, out, suite)  # now, since a chat cannot be had again
        shell.out.line((f"Talking to {project.name}. ", "bold"), (HELP, "dim"))
        chat = Chat(shell.out, lambda: _next_line(shell.out), variables)
        trouble: BaseException | None = None
        try:
            chat.play(project, agent)
        except TrialError as error:
            trouble = CannotTell(str(error))
        except SystemExit as stop:
            trouble = stop
        if captured := chat.captured(name or ""):
            case = builder.case(captured)
            comment = "\n".join(["Recorded with `gate record`.", *captured.notes])
            places.ensure_suite(shell, project.config, suite, folder)
            path = write_case(case, folder, shell.redactor, comment=comment, path=file)
            turns = count(len(case["turns"]), "turn")
            shell.out.line(f"Saved {turns} to {os.path.relpath(path)}; look its checks over")
            for note in captured.notes:
                shell.warn(note)
            places.warn_if_unlisted(shell, project.config, path)
            places.say_how_to_run(shell, path, config, target)
        else:
            shell.out.line("Nothing was saved.")
        if trouble:
            raise trouble


def _variables(pairs: list[str]) -> dict[str, Any]:
    if wrong := [pair for pair in pairs if not pair.partition("=")[0] or "=" not in pair]:
        raise refuse(f'--var "{wrong[0]}" is not NAME=VALUE', "write, for instance, --var shop=Acme")
    return dict(pair.split("=", 1) for pair in pairs)


def _next_line(out: Console) -> str | None:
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
