"""Starts a project from the files in starter_files/: a gate.yaml, a workflow and a first case."""

import json
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from gate.authoring.scaffold.default_branch import default_branch
from gate.authoring.writing import create, file_stem, refuse_unwritable, scalar
from gate.changes.git import Repo
from gate.config.loader import NAMES, Config
from gate.core.errors import InputError, refuse
from gate.core.secrets import Redactor
from gate.runner.config import load_config, parse_config

STARTER_FUNCTION = "starter_agent:reply"
_MODEL_KEYS = ("OPENAI_API_KEY", "AZURE_OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "GOOGLE_API_KEY")


@dataclass(frozen=True, slots=True)
class StartedProject:
    config: Path
    workflow: Path
    files: dict[Path, bool]  # True for each that was written, False for each that was already there


def start_project(folder: Path, agent: Mapping[str, str], env: Mapping[str, str], redactor: Redactor) -> StartedProject:
    """No file is overwritten. `agent` holds the options that name the user's agent: url, function or object."""
    refuse_unwritable(folder)
    path = next((folder / name for name in NAMES if (folder / name).exists()), folder / NAMES[0])
    files = {path: _first_config(path, agent, env)}
    if path.exists():  # a first case for an agent that we do not know could only fail
        config = load_config(path, env, redactor)
    else:
        config = parse_config(files[path], path, path.name, env, redactor)
        files[folder / "cases" / "first.yaml"] = starter_file("first.yaml", own_agent=bool(agent))
        if not agent:
            files[folder / "starter_agent.py"] = starter_file("starter_agent.py")
    repo = Repo.find(folder, env)
    workflow, text = _workflow(config, repo.root if repo else folder, default_branch(repo))
    files[workflow] = text
    for file in files:
        if not file.exists():
            refuse_unwritable(file.parent)
    return StartedProject(path, workflow, {file: create(file, content) for file, content in files.items()})


def starter_file(file: str, **values: object) -> str:
    """Fill in a Jinja template. A value stands between << and >>, because workflows use double braces themselves."""
    import jinja2

    jinja = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("starter_files")),
        variable_start_string="<<",
        variable_end_string=">>",
        trim_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    jinja.filters["scalar"] = scalar
    return jinja.get_template(f"{file}.jinja").render(values)


def _first_config(path: Path, agent: Mapping[str, str], env: Mapping[str, str]) -> str:
    if len(agent) > 1:
        raise refuse("--{} and --{} name two agents".format(*agent), "give one of them")
    key, value = next(iter(agent.items()), ("function", STARTER_FUNCTION))
    option = f"--{key}"
    if not value:
        raise refuse(f"{option} is empty", "give it a value, or leave it out")
    text = starter_file("gate.yaml", key=key, value=value)
    secrets = Redactor(env)
    try:
        parse_config(text, path, path.name, {}, secrets)
    except InputError as error:
        raise refuse(f"{option}: {error.problems[0].cause}", error.problems[0].remedy) from error
    literal = re.sub(r"\$\{.*?\}", "", agent.get("url", ""))
    if secrets.text(literal) != literal:
        remedy = "write '${NAME}' in its place, and export NAME"
        raise refuse("--url holds a secret, and gate.yaml gets committed", remedy)
    return text


def _workflow(config: Config, root: Path, branch: str) -> tuple[Path, str]:
    """The workflow's path and text. Each project of a repository gets a workflow of its own."""
    folder, agent = config.folder.relative_to(root).as_posix(), config.draft.value
    name = "gate" if folder == "." else "gate-" + re.sub(r"[^a-z0-9_-]", "x", file_stem(folder))
    paths = [root / ".github" / "workflows" / f"{name}.{suffix}" for suffix in ("yml", "yaml")]
    variables = dict.fromkeys(re.findall(r"(?<!\$)\$\{([A-Za-z_]\w*)\}", json.dumps(config.tree)))
    if agent.in_repo and agent.definition.python_function != STARTER_FUNCTION:  # its code reads its own key
        variables |= dict.fromkeys(name for name in _MODEL_KEYS if config.env.get(name))
    history = config.settings.history.path_from(config.folder)
    is_inside = history.is_relative_to(root)
    return next(filter(Path.exists, paths), paths[0]), starter_file(
        "workflow.yml",
        name=name,
        config=config.path.relative_to(root).as_posix(),
        branch=json.dumps(re.sub(r"[+!]", r"\\\g<0>", branch), ensure_ascii=False),  # GitHub reads it as a pattern
        history=history.relative_to(root).as_posix() if is_inside else config.settings.history.dir,
        # Only the host action can see the job's packages, which an agent in the repository needs, and other folders.
        on_host=(agent.in_repo and not agent.is_sandbox) or not is_inside,
        is_python=agent.definition.python_function,
        install=_install(config.folder, root),
        secrets=[variable for variable in variables if not variable.startswith(("GATE_", "GITHUB_"))],
    )


def _install(folder: Path, root: Path) -> str | None:
    for place in (folder, root):
        relative = place.relative_to(root)
        if (place / "requirements.txt").is_file():
            return f"pip install -r {shlex.quote((relative / 'requirements.txt').as_posix())}"
        if (place / "pyproject.toml").is_file():
            return f"pip install -e {shlex.quote(relative.as_posix())}"
    return None
