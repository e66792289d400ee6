"""The files of the working tree that git does not hold."""

import posixpath

from gate.changes.git import Repo

_NOT_IN_PACKAGES = (":(exclude,glob)**/node_modules/**", ":(exclude,glob)**/site-packages/**")


def ignored_env_files(repo: Repo) -> list[str]:
    """The `.env*` files that git does not track, at any depth, as paths from the root."""
    found = repo.paths("ls-files", "-z", "--others", "--", ":(glob)**/.env*", *_NOT_IN_PACKAGES)
    return [path for path in found if posixpath.basename(path).startswith(".env") and (repo.root / path).is_file()]
