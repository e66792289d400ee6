"""Starts a project: a gate.yaml, a workflow and a first case. No file is overwritten."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from gate.authoring.scaffold import starter
from gate.authoring.writing import create, refuse_unwritable
from gate.changes.git import Repo
from gate.config.loader import NAMES
from gate.core.errors import InputError, refuse
from gate.core.secrets import Redactor
from gate.runner.config import load_config, parse_config


@dataclass(frozen=True, slots=True)
class StartedProject:
    config: Path
    workflow: Path
    files: dict[Path, bool]  # True for each that was written, False for each that was already there


def start_project(
    folder: Path, url: str | None, function: str | None, env: Mapping[str, str], redactor: Redactor
) -> StartedProject:
    refuse_unwritable(folder)
    path = next((folder / name for name in NAMES if (folder / name).exists()), folder / NAMES[0])
    text = _first_config(path, url, function, env)
    if path.exists():  # a first case for an agent that we do not know could only fail
        files = {path: text}
        config = load_config(path, env, redactor)
    else:
        own = bool(url or function)
        files = {path: text, folder / "cases" / "first.yaml": starter.OWN_CASE if own else starter.STARTER_CASE}
        files |= {} if own else {folder / starter.AGENT_FILE: starter.AGENT}
        config = parse_config(text, path, path.name, env, redactor)
    repo = Repo.find(folder, env)
    root = repo.root if repo else folder
    name = starter.workflow_name(folder.relative_to(root).as_posix())
    workflows = [root / ".github" / "workflows" / f"{name}.{suffix}" for suffix in ("yml", "yaml")]
    workflow = next(filter(Path.exists, workflows), workflows[0])
    files[workflow] = starter.workflow(name, config, root)
    for file in files:
        if not file.exists():
            refuse_unwritable(file.parent)
    return StartedProject(path, workflow, {file: create(file, content) for file, content in files.items()})


def _first_config(path: Path, url: str | None, function: str | None, env: Mapping[str, str]) -> str:
    if url is not None and function is not None:
        raise refuse("--url and --function name two agents", "give one of them")
    option = "--function" if url is None else "--url"
    if "" in (url, function):
        raise refuse(f"{option} is empty", "give it a value, or leave it out")
    text = starter.config(url, function)
    secrets = Redactor(env)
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
