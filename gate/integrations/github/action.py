"""What gate needs to run as the GitHub Action: its inputs, and cleaning up after its container."""

import contextlib
import math
import os
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from gate.agents.process import SHADOWED
from gate.config.loader import NAMES, find_config
from gate.core.codec import digest
from gate.core.errors import InputError, refuse
from gate.core.request import MOST_REPEATS, RunRequest, parse_shard, split_tags
from gate.reports.shell import Shell

_VARIABLES = {
    "token": "GATE_GITHUB_TOKEN",
    "comment-key": "GATE_COMMENT_KEY",
    "langfuse-public-key": "LANGFUSE_PUBLIC_KEY",
    "langfuse-secret-key": "LANGFUSE_SECRET_KEY",
    "langfuse-base-url": "LANGFUSE_BASE_URL",
}
_THRESHOLDS = ("min-score", "min-pass-rate", "case-threshold")
_RESULTS = "gate-results"  # not under .gate, since upload-artifact leaves out hidden folders


class ActionInputs:
    """Reads the INPUT_* variables. action.yml describes them."""

    def __init__(self, shell: Shell) -> None:
        self._shell = shell

    def text(self, name: str) -> str:
        """The runner keeps the hyphens of a name. The composite action spells them as underscores, for shells."""
        env, variable = self._shell.env, f"INPUT_{name.upper()}"
        return (env.get(variable) or env.get(variable.replace("-", "_"), "")).strip()

    def lines(self, name: str) -> list[str]:
        return [line.strip() for line in self.text(name).splitlines() if line.strip()]

    def flag(self, name: str) -> bool:
        if self.text(name).lower() not in ("", "true", "false"):
            raise self._bad(name, "write true or false")
        return self.text(name).lower() == "true"

    def set_variables(self) -> None:
        """Some inputs stand for variables that `gate run` reads. The agent still sees the job's own values."""
        env = self._shell.env
        self._shell.redactor.add([self.text("token"), self.text("langfuse-secret-key")])
        for name, variable in (_VARIABLES | {"comment": "GATE_COMMENT"}).items():
            if value := self.text(name):
                env[SHADOWED + variable], env[variable] = env.get(variable, ""), value
        self.flag("comment")
        modes = [name for name in ("shard", "merge", "post") if self.text(name)]
        if self.history_mode():
            modes.append("update-history")
        if len(modes) > 1:
            raise refuse(f"the inputs {' and '.join(modes)} cannot go together", "give each a job of its own")

    def history_mode(self) -> str | None:
        """The input `update-history`, or None if it is off. GitHub writes an expression that is off as "false"."""
        mode = self.text("update-history").lower()
        if mode not in ("", "false", "replay", "live"):
            raise self._bad("update-history", "write replay, live or false")
        return None if mode in ("", "false") else mode

    def blank_request(self) -> RunRequest:
        """Enough of a request to find the right comment, even if the config is missing or another input is bad."""
        path = Path(self.text("config")).resolve()
        is_file = path.is_file() or (path.suffix in (".yaml", ".yml") and not path.is_dir())
        return RunRequest(config=path if is_file else path / NAMES[0], target=self.text("target") or None)

    def fill(self, request: RunRequest) -> None:
        """Add the other inputs to a blank request. A merge takes most of them from its shards instead."""
        request.shard = parse_shard(self.text("shard") or None)
        request.report_only = self.flag("report-only")
        request.promote = self.text("promote") or None
        config = find_config(Path(self.text("config")) if self.text("config") else None)
        request.config = config or request.config
        request.out = Path(self.text("out") or self._default_out(request)).resolve()
        if self.text("merge"):
            return
        if config is None:
            remedy = "run actions/checkout first; for one in a subfolder, set the input `config`"
            raise refuse("there is no gate.yaml at the root of the workspace", remedy)
        request.words = self.lines("cases")
        request.tags = [tag for tag in split_tags(self.lines("tags")) if tag]
        request.base = self.text("base") or None
        request.variant = "" if request.shard else digest(self.text("matrix"))  # shards share one result
        request.all = self.flag("all")
        request.repeat = self._repeat()
        request.judge_model = self.text("judge-model") or None
        request.tighten = {name.replace("-", "_"): self._share(name) for name in _THRESHOLDS if self.text(name)}

    def _default_out(self, request: RunRequest) -> Path:
        """Steps of one job that differ in config, target or shard get different folders."""
        config, here = request.config, Path.cwd()
        folder = config.parent.relative_to(here).parts if config.is_relative_to(here) else [config.parent.name]
        shard = request.shard and f"shard-{request.shard[0]}"
        parts = [*folder, config.name not in NAMES and config.stem, request.target, self.text("comment-key"), shard]
        name = "-".join(part.replace("/", "-").lstrip(".") for part in parts if part)
        return Path(_RESULTS, name or "run")

    def _share(self, name: str) -> float:
        try:
            value = float(self.text(name))
        except ValueError:
            value = math.nan
        if not 0 <= value <= 1:
            raise self._bad(name, "write a number from 0 to 1, such as 0.8")
        return value

    def _repeat(self) -> int:
        given = self.text("repeat") or "1"
        if not (given.isdecimal() and 1 <= float(given) <= MOST_REPEATS):
            raise self._bad("repeat", f"write a whole number from 1 to {MOST_REPEATS}")
        return int(given)

    def _bad(self, name: str, remedy: str) -> InputError:
        return refuse(f'the input `{name}` cannot be "{self.text(name)}"', remedy)


@contextlib.contextmanager
def ownership_restored(workspace: Path, env: Mapping[str, str]) -> Iterator[None]:
    """Afterwards, give the files that were written as root to the workspace's owner.

    The action's container runs as root, and files that root leaves would break the runner's next checkout.
    """
    started = time.time() - 1  # a file's clock is coarser than ours
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            owner = workspace.stat()
            if os.geteuid() == 0 and owner.st_uid != 0:
                for folder in {str(workspace), env.get("HOME", ""), env.get("RUNNER_TEMP", "")}:
                    if os.path.isdir(folder) and os.stat(folder).st_uid == owner.st_uid:
                        _restore_owner(folder, owner, started)


def _restore_owner(folder: str, owner: os.stat_result, since: float) -> None:
    for parent, folders, files in os.walk(folder):
        for name in (*folders, *files):
            with contextlib.suppress(OSError):
                found = os.lstat(path := os.path.join(parent, name))
                if found.st_uid == 0 and found.st_ctime >= since:
                    os.lchown(path, owner.st_uid, owner.st_gid)
