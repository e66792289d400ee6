"""gate init, gate new and gate schema"""

import json
import os
import re
import shlex
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gate.authoring import places
from gate.authoring.scaffold import starter, templates
from gate.authoring.scaffold.schemas import Kind, schema_of
from gate.authoring.scaffold.templates import OUTLINES, Template
from gate.authoring.writing import create, create_new, file_stem, read_back, refuse_unwritable, to_yaml
from gate.changes.git import Repo
from gate.cli import options
from gate.cli.shell import shell
from gate.config.loader import NAMES, Config, find_config, load_config, parse_config
from gate.core.errors import InputError, refuse
from gate.core.secrets import Redactor
from gate.core.text import did_you_mean

_LOCAL = re.compile(r"https?://(localhost|127\.|\[::1\]|0\.0\.0\.0)")


def init(
    folder: Annotated[Path, Argument(metavar="[DIR]", help="Where gate.yaml goes.")] = Path(),
    url: Annotated[str | None, Option(help="Your agent's address.")] = None,
    function: Annotated[str | None, Option(metavar="MODULE:NAME", help="Your agent, as a Python function.")] = None,
) -> None:
    """Write a gate.yaml, a workflow and a first case. It asks nothing, and overwrites nothing."""
    here = shell()
    folder = folder.resolve()
    refuse_unwritable(folder)
    path = next((folder / name for name in NAMES if (folder / name).exists()), folder / NAMES[0])
    text = _first_config(path, url, function)
    if path.exists():  # a first case for an agent that we do not know could only fail
        files = {path: text}
        config = load_config(path, here.env, here.redactor)
        if url or function:
            here.warn(f"{path.name} exists, so its agent stays as it is")
    else:
        own = bool(url or function)
        files = {path: text, folder / "cases" / "first.yaml": starter.OWN_CASE if own else starter.STARTER_CASE}
        files |= {} if own else {folder / starter.AGENT_FILE: starter.AGENT}
        config = parse_config(text, path, path.name, here.env, here.redactor)
    repo = Repo.find(folder, here.env)
    root = repo.root if repo else folder
    name = starter.workflow_name(folder.relative_to(root).as_posix())
    workflows = [root / ".github" / "workflows" / f"{name}.{suffix}" for suffix in ("yml", "yaml")]
    workflow = next(filter(Path.exists, workflows), workflows[0])
    files[workflow] = starter.workflow(name, config, root)
    for file in files:
        if not file.exists():
            refuse_unwritable(file.parent)
    written = [file for file, content in files.items() if create(file, content)]
    for file in files:
        kept = ("Kept  ", "yellow"), os.path.relpath(file), (" as it was", "dim")
        here.out.line(*((("Wrote ", "green"), os.path.relpath(file)) if file in written else kept))
    if workflow in written:
        here.out.line("In the workflow, put the owner of your copy of the action in place of OWNER.")
        if url and _LOCAL.match(url):
            here.out.line("CI cannot reach this machine: give the agent a `start` command in gate.yaml.")
    where = [] if folder == Path.cwd() else ["--config", os.path.relpath(folder)]
    here.out.line("Next: ", (shlex.join(["gate", "run", *where]), "bold"))


def _first_config(path: Path, url: str | None, function: str | None) -> str:
    if url is not None and function is not None:
        raise refuse("--url and --function name two agents", "give one of them")
    option = "--function" if url is None else "--url"
    if "" in (url, function):
        raise refuse(f"{option} is empty", "give it a value, or leave it out")
    text = starter.config(url, function)
    secrets = Redactor(shell().env)
    try:
        parse_config(text, path, path.name, {}, secrets)
    except InputError as error:
        raise refuse(f"{option}: {error.problems[0].cause}", error.problems[0].remedy) from error
    literal = re.sub(r"\$\{.*?\}", "", url or "")
    if secrets.text(literal) != literal:
        raise refuse(
            "--url holds a secret, and gate.yaml gets committed", "write '${NAME}' in its place, and export NAME"
        )
    return text


def new_suite(
    name: Annotated[str | None, Argument(metavar="NAME", help="Such as Refunds.")] = None,
    description: Annotated[str, Option(help="What its cases are about.")] = "",
    tags: Annotated[
        list[str] | None, Option("--tag", metavar="TAG", help="A tag for all its cases. May be repeated.")
    ] = None,
    config: options.ConfigPath = None,
) -> None:
    """Start a suite: a folder of cases with a test-suite.yaml."""
    loaded = read_config(config)
    name = _required(name, "The suite's name?", "NAME")
    _start_suite(loaded, name, description, tags or [])
    shell().out.line("Next: ", (shlex.join(["gate", "new", "case", "NAME", "--suite", name]), "bold"))


def _start_suite(config: Config | None, name: str, description: str, tags: list[str]) -> Path:
    folder = places.find_suite(config, name) or places.cases_folder(config) / file_stem(name, "suite")
    path = folder / "test-suite.yml" if (folder / "test-suite.yml").exists() else folder / "test-suite.yaml"
    fields = {"name": name, "description": description, "tags": list(filter(None, tags))}
    create_new(path, to_yaml(shell().redactor.value({key: value for key, value in fields.items() if value})))
    shell().out.line(("Wrote ", "green"), os.path.relpath(path))
    return folder


def new_case(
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
    here = shell()
    loaded = read_config(config)
    if sheet and suite:
        raise refuse("--sheet and --suite both name the place", "give one of them")
    name = here.redactor.text(_required(name, "The case's name?", "NAME"))
    if suite is None and not sheet and _at_terminal() and (known := places.suite_folders(loaded)):
        suite = _ask(f"Which suite ({', '.join(list(known)[:12])}; Enter for none)?") or None
    folder = places.folder_for(loaded, suite)
    path = sheet or folder / f"{file_stem(name)}.yaml"
    if not sheet and os.path.lexists(path):
        raise refuse("exists already", "choose another name", os.path.relpath(path))
    template = template or (_ask_template() if _at_terminal() else Template.FLEXIBLE)
    outline = OUTLINES[template]
    said = [text for text in user or () if text.strip()] or (_ask_turns(template) if _at_terminal() else [])
    expected = (expect or "").strip() or (_ask(outline.question) if _at_terminal() else "")
    off = ""
    if not (said and expected):
        off = "put your own words in place of the example, then switch it on"
    elif outline.judged and loaded and not loaded.judge:
        off = "add a `judge` to gate.yaml, then switch it on"
    said, expected = here.redactor.value((said or list(outline.said), expected or outline.expected))
    text = templates.as_yaml(name, template, said, expected, off=off)
    case = read_back(text, path.name)
    if sheet:
        from gate.authoring.scaffold.rows import add_row

        case = add_row(sheet, case)
    else:
        ensure_suite(loaded, suite, folder)
        create_new(path, text)
    here.out.line(("Added a row to " if sheet else "Wrote ", "green"), os.path.relpath(path))
    if off:
        here.out.line(f"It is switched off: {off}.")
    warn_if_unlisted(loaded, path)
    say_how_to_run(f"{os.path.relpath(path)}::{case.name}" if sheet else path, config)


def schema(
    kind: Annotated[Kind | None, Argument(help="Default: one schema that takes all three kinds of file.")] = None,
) -> None:
    """Print the JSON Schema of gate.yaml (config), of case files (case) or of test-suite.yaml (suite)."""
    shell().out.raw(json.dumps(schema_of(kind), indent=2) + "\n")


def read_config(given: Path | None) -> Config | None:
    path = find_config(given)
    return load_config(path, shell().env, shell().redactor) if path else None


def ensure_suite(config: Config | None, suite: str | None, folder: Path) -> None:
    if suite and not folder.exists():
        _start_suite(config, suite, "", [])


def warn_if_unlisted(config: Config | None, file: Path) -> None:
    if config and not places.is_listed(config, file):
        shell().warn(f"`cases` in {config.file} does not cover {os.path.relpath(file)}, so it runs only when named")


def say_how_to_run(case: Path | str, config: Path | None, target: str | None = None) -> None:
    words = ["gate", "run", case if isinstance(case, str) else os.path.relpath(case)]
    words += [*(["--config", str(config)] if config else []), *(["--target", target] if target else [])]
    shell().out.line("Try it: ", (shlex.join(words), "bold"))


def _at_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty() and not shell().env.get("CI")


def _ask(question: str) -> str:
    try:
        return input(f"{question} ").strip()
    except EOFError:
        raise refuse("the input ended", "nothing was written") from None


def _required(given: str | None, question: str, label: str) -> str:
    while not (given and given.strip()):
        if not _at_terminal():
            raise refuse(f"{label} is missing", "give it after the command")
        given = _ask(question)
    return " ".join(given.split())


def _ask_template() -> Template:
    known = {str(number): template for number, template in enumerate(Template, 1)}
    for number, template in known.items():
        shell().out.line(f"  {number}  {template:<13}", (OUTLINES[template].summary, "dim"))
    known |= {str(template): template for template in Template}
    while (answer := _ask("Which template (Enter for flexible)?").lower() or "flexible") not in known:
        shell().out.line((did_you_mean(answer, map(str, Template)), "yellow"))
    return known[answer]


def _ask_turns(template: Template) -> list[str]:
    said = [_ask(OUTLINES[template].opening)]
    while template is Template.MULTI_TURN and said[-1]:
        said.append(_ask("And then (Enter to end)?"))
    return list(filter(None, said))
