"""gate init"""

import os
import re
import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gate.authoring.scaffold.starter import start_project
from gate.reports.shell import Shell

_LOCAL = re.compile(r"https?://(localhost|127\.|\[::1\]|0\.0\.0\.0)")


def init(
    shell: Shell,
    folder: Annotated[Path, Argument(metavar="[DIR]", help="Where gate.yaml goes.")] = Path(),
    url: Annotated[str | None, Option(help="Your agent's address.")] = None,
    function: Annotated[str | None, Option(metavar="MODULE:NAME", help="Your agent, as a Python function.")] = None,
    agent_object: Annotated[
        str | None,
        Option(
            "--object", metavar="MODULE:NAME", help="Your agent of the OpenAI Agents SDK, LangGraph or pydantic-ai."
        ),
    ] = None,
) -> None:
    """Write a gate.yaml, a workflow and a first case. It asks nothing, and overwrites nothing."""
    folder = folder.resolve()
    options = {"url": url, "function": function, "object": agent_object}
    agent = {key: value for key, value in options.items() if value is not None}
    started = start_project(folder, agent, shell.env, shell.redactor)
    if agent and not started.files[started.config]:
        shell.warn(f"{started.config.name} exists, so its agent stays as it is")
    for file, written in started.files.items():
        if written:
            shell.out.line(("Wrote ", "green"), os.path.relpath(file))
        else:
            shell.out.line(("Kept  ", "yellow"), os.path.relpath(file), (" as it was", "dim"))
    if started.files[started.workflow]:
        shell.out.line("In the workflow, put the owner of your copy of the action in place of OWNER.")
        if agent:
            shell.out.line("Check that it installs what your agent needs, and passes on its keys from your secrets.")
        if url and _LOCAL.match(url):
            shell.out.line("CI cannot reach this machine: give the agent a `start` command in gate.yaml.")
    where = [] if folder == Path.cwd() else ["--config", os.path.relpath(folder)]
    shell.out.line("Next: ", (shlex.join(["gate", "run", *where]), "bold"))
