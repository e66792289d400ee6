"""Puts the agents' logs into a run's folder. A log that cannot be written is a warning, and no reason to lose a run."""

from collections.abc import Sequence
from pathlib import Path

from gate.agents.log import append_to_log
from gate.core.errors import CannotTell
from gate.core.run import LOG_FILES, Run
from gate.runner.project import Project


def save_logs(project: Project, run: Run, folder: Path) -> None:
    try:
        for side, log in project.logs.items():
            log.save(folder / LOG_FILES[side])
    except CannotTell as error:
        run.warnings.append(str(error))


def join_logs(shards: Sequence[Path], run: Run, folder: Path) -> None:
    try:
        for log in (shard / name for shard in shards for name in LOG_FILES.values()):
            if log.is_file() and not log.is_symlink():
                append_to_log(folder / log.name, log.read_bytes())
    except (CannotTell, OSError) as error:
        run.warnings.append(f"the shards' logs could not be joined: {error}")
