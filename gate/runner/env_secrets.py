"""Finds the secrets in a project's `.env*` and `*.env` files.

An agent reads these itself, and may repeat one in an error.
"""

import os
from collections.abc import Iterator
from pathlib import Path

from gate.changes.git import Repo
from gate.config.env_files import assignments_in, is_env_file
from gate.core.secret_values import secrets_in_variable

_PACKAGES = ("node_modules", "site-packages")


def env_file_secrets(repo: Repo | None, folder: Path) -> Iterator[str]:
    """`folder` is that of gate.yaml."""
    for file in filter(is_env_file, _candidates(repo, folder)):
        for name, value in assignments_in(file):
            yield from secrets_in_variable(name, value, by_shape=True)


def _candidates(repo: Repo | None, folder: Path) -> Iterator[Path]:
    yield from (parent / ".env" for parent in folder.parents)  # python-dotenv looks upwards for one
    if repo:
        patterns = (":(glob)**/.env*", ":(glob)**/*.env", *(f":(exclude,glob)**/{name}/**" for name in _PACKAGES))
        yield from (repo.root / path for path in repo.paths("ls-files", "-z", "--cached", "--others", "--", *patterns))
        return
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name not in (*_PACKAGES, ".gate")]
        yield from (Path(parent, name) for name in files)
