"""gate new suite and gate new case"""

import os
import shlex
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gate.authoring import places
from gate.authoring.scaffold import templates
from gate.authoring.scaffold.templates import OUTLINES, Template
from gate.authoring.writing import create_new, file_stem, read_back
from gate.cli import options
from gate.core.errors import refuse
from gate.core.text import did_you_mean
from gate.reports.shell import Shell
from gate.runner.project import read_config


def new_suite(
    shell: Shell,
    name: Annotated[str | None, Argument(metavar="NAME", help="Such as Refunds.")] = None,
    description: Annotated[str, Option(help="What its cases are about.")] = "",
    tags: Annotated[
        list[str] | None, Option("--tag", metavar="TAG", help="A tag for all its cases. May be repeated.")
    ] = None,
    config: options.ConfigPath = None,
) -> None:
    """Start a suite: a folder of cases with a test-suite.yaml."""
    loaded = read_config(config, shell.env, shell.redactor)
    name = _required(shell, name, "The suite's name?", "NAME")
    path = places.start_suite(loaded, name, shell.redactor, description, tags or [])
    shell.out.line(("Wrote ", "green"), os.path.relpath(path))
    shell.out.line("Next: ", (shlex.join(["gate", "new", "case", "NAME", "--suite", name]), "bold"))


def new_case(
    shell: Shell,
    name: Annotated[str | None, Argument(metavar="NAME", help="What the case shows.")] = None,
    suite: Annotated[str | None, Option("--suite", "-s", help="Its suite, which is started if it is new.")] = None,
    template: Annotated[Template | None, Option("--template", "-t", help="Default: flexible.")] = None,
    user: Annotated[
        list[str] | None, Option(metavar="TEXT", help="What the user says. Repeat it for more turns.")
    ] = None,
    expect: Annotated[str | None, Option(help="The reply, phrases (a || b), tool or criterion.")] = None,
    sheet: Annotated[Path | None, Option(metavar="FILE", help="Add a row to this CSV or TSV, new or not.")] = None,
    config: options.ConfigPath = None,
) -> None:
    """Start a case from a template. At a terminal, it asks for what was not given."""
    loaded = read_config(config, shell.env, shell.redactor)
    if sheet and suite:
        raise refuse("--sheet and --suite both name the place", "give one of them")
    name = shell.redactor.text(_required(shell, name, "The case's name?", "NAME"))
    if suite is None and not sheet and _at_terminal(shell) and (known := places.suite_folders(loaded)):
        suite = _ask(f"Which suite ({', '.join(list(known)[:12])}; Enter for none)?") or None
    folder = places.folder_for(loaded, suite)
    path = sheet or folder / f"{file_stem(name)}.yaml"
    if not sheet and os.path.lexists(path):
        raise refuse("exists already", "choose another name", os.path.relpath(path))
    template = template or (_ask_template(shell) if _at_terminal(shell) else Template.FLEXIBLE)
    outline = OUTLINES[template]
    said = [text for text in user or () if text.strip()] or (_ask_turns(template) if _at_terminal(shell) else [])
    expected = (expect or "").strip() or (_ask(outline.question) if _at_terminal(shell) else "")
    off = templates.why_off(template, loaded, uses_example=not (said and expected))
    said, expected = shell.redactor.value((said or list(outline.said), expected or outline.expected))
    text = templates.as_yaml(name, template, said, expected, off=off)
    case = read_back(text, path.name)
    if sheet:
        from gate.authoring.scaffold.rows import add_row

        case = add_row(sheet, case, loaded)
    else:
        places.ensure_suite(shell, loaded, suite, folder)
        create_new(path, text)
    shell.out.line(("Added a row to " if sheet else "Wrote ", "green"), os.path.relpath(path))
    if off:
        shell.out.line(f"It is switched off: {off}.")
    places.warn_if_unlisted(shell, loaded, path)
    places.say_how_to_run(shell, f"{os.path.relpath(path)}::{case.name}" if sheet else path, config)


def _at_terminal(shell: Shell) -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty() and not shell.env.get("CI")


def _ask(question: str) -> str:
    try:
        return input(f"{question} ").strip()
    except EOFError:
        raise refuse("the input ended", "nothing was written") from None


def _required(shell: Shell, given: str | None, question: str, label: str) -> str:
    while not (given and given.strip()):
        if not _at_terminal(shell):
            raise refuse(f"{label} is missing", "give it after the command")
        given = _ask(question)
    return " ".join(given.split())


def _ask_template(shell: Shell) -> Template:
    known = {str(number): template for number, template in enumerate(Template, 1)}
    for number, template in known.items():
        shell.out.line(f"  {number}  {template:<13}", (OUTLINES[template].summary, "dim"))
    known |= {str(template): template for template in Template}
    while (answer := _ask("Which template (Enter for flexible)?").lower() or "flexible") not in known:
        shell.out.line((did_you_mean(answer, map(str, Template)), "yellow"))
    return known[answer]


def _ask_turns(template: Template) -> list[str]:
    said = [_ask(OUTLINES[template].opening)]
    while template is Template.MULTI_TURN and said[-1]:
        said.append(_ask("And then (Enter to end)?"))
    return list(filter(None, said))
