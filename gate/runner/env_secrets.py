"""Finds the secrets in a project's `.env*` and `*.env` files.

An agent reads these itself, and may repeat one in an error.
"""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from gate.changes.git import Repo
from gate.core.secret_values import secrets_in_variable

_PACKAGES = ("node_modules", "site-packages")
_TEMPLATES = {"example", "sample", "template", "dist"}  # these hold placeholders


def env_file_secrets(repo: Repo | None, folder: Path) -> Iterator[str]:
    """`folder` is that of gate.yaml."""
    for file in _candidates(repo, folder):
        if _is_env_file(file):
            from dotenv.parser import parse_stream  # `dotenv_values` would log each line that it cannot read

            with contextlib.suppress(OSError), file.open(encoding="utf-8-sig", errors="replace") as stream:
                for name, value, *_ in parse_stream(stream):
                    yield from secrets_in_variable(name or "", value or "", by_shape=True)


def _is_env_file(file: Path) -> bool:
    is_named_so = file.name.startswith(".env") or file.name.endswith(".env")
    return is_named_so and not _TEMPLATES.intersection(file.name.split(".")) and os.path.isfile(file)


def _candidates(repo: Repo | None, folder: Path) -> Iterator[Path]:
    yield from (parent / ".env" for parent in folder.parents)  # python-dotenv looks upwards for one
    if repo:
        patterns = (":(glob)**/.env*", ":(glob)**/*.env", *(f":(exclude,glob)**/{name}/**" for name in _PACKAGES))
        yield from (repo.root / path for path in repo.paths("ls-files", "-z", "--cached", "--others", "--", *patterns))
        return
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name not in (*_PACKAGES, ".gate")]
        yield from (Path(parent, name) for name in files)
