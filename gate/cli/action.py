"""gate action: what action.yml and host/action.yml both run."""

import contextlib
import math
import os
import time
from collections.abc import Iterator
from pathlib import Path

from typer import Exit

from gate.agents.process import SHADOWED
from gate.cli.failed_start import failures_reported, leave_reports, run_without_trials
from gate.cli.github_step import expected_config, step
from gate.cli.job import run_job
from gate.cli.run import parse_shard
from gate.cli.shell import shell
from gate.config.loader import NAMES, find_config
from gate.core.errors import InputError, refuse
from gate.core.request import RunRequest
from gate.core.run import Verdict
from gate.integrations.github.workflow_commands import outputs

_VARIABLES = {
    "token": "GATE_GITHUB_TOKEN",
    "comment-key": "GATE_COMMENT_KEY",
    "langfuse-public-key": "LANGFUSE_PUBLIC_KEY",
    "langfuse-secret-key": "LANGFUSE_SECRET_KEY",
    "langfuse-base-url": "LANGFUSE_BASE_URL",
}
_THRESHOLDS = ("min-score", "min-pass-rate", "case-threshold")
_RESULTS = "gate-results"  # not under .gate, since upload-artifact leaves out hidden folders


def action() -> None:
    """Run as the GitHub Action. Inputs come from the INPUT_* variables; action.yml describes them."""
    with _ownership_restored(step().workspace):
        request = RunRequest(config=expected_config(Path(_input("config"))), target=_input("target") or None)
        try:
            with contextlib.nullcontext() if _input("post") else failures_reported(request):
                _take_variables()
                code = _act(request)
        except InputError as error:
            if not _input("post"):
                _keep_refusal(request, error)
            raise
        finally:
            if not (step().reported or _input("post")):
                step().set_outputs({"verdict": Verdict.ERROR})
    raise Exit(code)


def _act(request: RunRequest) -> int:
    if len(modes := [name for name in ("shard", "merge", "post") if _input(name)]) > 1:
        raise refuse(f"the inputs {' and '.join(modes)} cannot go together", "give each a job of its own")
    if _input("post"):
        from gate.cli.comment import comment

        comment(Path(_input("post")))
        return 0
    request.shard = parse_shard(_input("shard") or None)
    request.report_only = _flag("report-only")
    config = find_config(Path(_input("config")) if _input("config") else None)
    request.config = config or request.config
    request.out = Path(_input("out") or _default_out(request)).resolve()
    if _input("merge"):
        from gate.cli.merge import merge_job

        folders = [Path(line) for line in _lines("merge")]
        given = config if _input("config") else None
        return merge_job(folders, request, given, verbose=_flag("verbose"))
    if config is None:
        remedy = "run actions/checkout first; for one in a subfolder, set the input `config`"
        raise refuse("there is no gate.yaml at the root of the workspace", remedy)
    request.words = _lines("cases")
    request.tags = [tag.strip() for line in _lines("tags") for tag in line.split(",") if tag.strip()]
    request.base = _input("base") or None
    request.all = _flag("all")
    request.repeat = _repeat()
    request.judge_model = _input("judge-model") or None
    request.tighten = {name.replace("-", "_"): _share(name) for name in _THRESHOLDS if _input(name)}
    return run_job(request, verbose=_flag("verbose"))


def _input(name: str) -> str:
    """The runner keeps the hyphens of a name. The composite action spells them as underscores, which shells keep."""
    env, variable = shell().env, f"INPUT_{name.upper()}"
    return (env.get(variable) or env.get(variable.replace("-", "_"), "")).strip()


def _lines(name: str) -> list[str]:
    return [line.strip() for line in _input(name).splitlines() if line.strip()]


def _bad(name: str, remedy: str) -> InputError:
    return refuse(f'the input `{name}` cannot be "{_input(name)}"', remedy)


def _flag(name: str) -> bool:
    if _input(name).lower() not in ("", "true", "false"):
        raise _bad(name, "write true or false")
    return _input(name).lower() == "true"


def _share(name: str) -> float:
    try:
        value = float(_input(name))
    except ValueError:
        value = math.nan
    if not 0 <= value <= 1:
        raise _bad(name, "write a number from 0 to 1, such as 0.8")
    return value


def _repeat() -> int:
    given = _input("repeat") or "1"
    if not (given.isdecimal() and 1 <= float(given) <= 1000):
        raise _bad("repeat", "write a whole number from 1 to 1000")
    return int(given)


def _take_variables() -> None:
    """Some inputs stand for variables that plain `gate run` reads. An agent goes on seeing the job's own values."""
    here = shell()
    here.env["GITHUB_ACTIONS"] = "true"
    here.redactor.add([_input("token"), _input("langfuse-secret-key")])
    given = {variable: _input(name) for name, variable in _VARIABLES.items()} | {"GATE_COMMENT": _input("comment")}
    for variable, value in given.items():
        if value:
            here.env[SHADOWED + variable] = here.env.get(variable, "")
            here.env[variable] = value
    _flag("comment")


def _default_out(request: RunRequest) -> Path:
    """Steps of one job that differ in config, target or shard do not write over each other."""
    config = request.config
    folder = config.parent.relative_to(Path.cwd()).parts if config.is_relative_to(Path.cwd()) else [config.parent.name]
    shard = request.shard and f"shard-{request.shard[0]}"
    parts = [*folder, config.name not in NAMES and config.stem, request.target, _input("comment-key"), shard]
    name = "-".join(part.replace("/", "-").lstrip(".") for part in parts if part)
    return Path(_RESULTS, name or "run")


def _keep_refusal(request: RunRequest, error: InputError) -> None:
    """Leave reports that say why nothing ran, for the steps that upload them and for `gate comment`."""
    if request.out is None or (request.out / "plan.json").exists():
        return
    run = run_without_trials(request, [str(problem) for problem in error.problems[:200]])
    run.report_only = False  # bad input fails the check all the same
    if leave_reports(request, run, publish=False):
        step().set_outputs(outputs(run, request.out, step().workspace))


@contextlib.contextmanager
def _ownership_restored(workspace: Path) -> Iterator[None]:
    """A container runs as root, and the files that it leaves would break the runner's next checkout."""
    started = time.time() - 1  # a file's clock is coarser than ours
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            owner = workspace.stat()
            if os.geteuid() == 0 and owner.st_uid != 0:
                env = shell().env
                for folder in {str(workspace), env.get("HOME", ""), env.get("RUNNER_TEMP", "")}:
                    if os.path.isdir(folder) and os.stat(folder).st_uid == owner.st_uid:
                        _hand_back(folder, owner, started)


def _hand_back(folder: str, owner: os.stat_result, since: float) -> None:
    for parent, folders, files in os.walk(folder):
        for name in (*folders, *files):
            with contextlib.suppress(OSError):
                found = os.lstat(path := os.path.join(parent, name))
                if found.st_uid == 0 and found.st_ctime >= since:
                    os.lchown(path, owner.st_uid, owner.st_gid)
