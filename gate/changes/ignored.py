"""The files of the working tree that git does not hold, and which of them the copy of the base commit borrows."""

import posixpath
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from gate.changes.git import Repo
from gate.changes.selection import from_root, matches

_NOT_IN_PACKAGES = (":(exclude,glob)**/node_modules/**", ":(exclude,glob)**/site-packages/**")
# Tools write these and no agent reads them. The copy gets its own packages and .env files in other ways.
_NEVER_MISSED = (
    *(".gate", "gate-results", ".env*", "node_modules", "__pycache__", "*.py[co]", "*.egg-info", "*.log"),
    *(".*_cache", ".hypothesis", ".tox", ".nox", ".coverage", "htmlcov", ".idea", ".vscode", ".DS_Store"),
    *(".gitignore", "history-" + "[0-9a-f]" * 16),  # what a custom `history.dir` holds
)
_CODE = [f"*.{suffix}" for suffix in ("py", "js", "mjs", "cjs", "ts", "mts", "go", "rb", "rs", "java", "php")]
_MOST_SEARCHED = 200


def ignored_env_files(repo: Repo) -> list[str]:
    """The `.env*` files that git does not track, at any depth, as paths from the root."""
    found = repo.paths("ls-files", "-z", "--others", "--", ":(glob)**/.env*", *_NOT_IN_PACKAGES)
    return [path for path in found if posixpath.basename(path).startswith(".env") and (repo.root / path).is_file()]


def untracked_under(repo: Repo, folder: str, entry: str) -> list[str]:
    """The untracked files that an entry of `baseline.borrow` names, from gate.yaml's folder or else from the root."""
    for path in dict.fromkeys([from_root(folder, entry.lstrip("/")), from_root(".", entry.lstrip("/"))]):
        patterns = (f":(literal){path}", f":(glob){path}", f":(glob){path}/**")
        if not path.startswith("..") and (found := repo.paths("ls-files", "-z", "--others", "--", *patterns)):
            return [name.rstrip("/") for name in found]
    return []


def borrow(root: Path, copy: Path, paths: Iterable[str]) -> None:
    """Copy these paths, except those that the base commit has. A link would let main write into the original."""
    for path in paths:
        source, target = root / path, copy / path
        if source.exists() and not target.exists() and target.resolve().is_relative_to(copy):
            target.parent.mkdir(parents=True, exist_ok=True)
            if source.is_dir():
                shutil.copytree(source, target, ignore_dangling_symlinks=True)
            elif source.is_file():
                shutil.copy2(source, target)


def left_behind(repo: Repo, borrowed: Sequence[str], changed: Iterable[str]) -> list[str]:
    """The untracked paths that an agent might need and the copy does not get. A folder stands for all in it."""
    found = repo.paths("ls-files", "-z", "--others", "--directory", "--no-empty-directory")
    taken = {*borrowed, *(path for path in changed if matches(_CODE, path))}  # main must not borrow new code

    def is_missed(path: str) -> bool:
        if any((repo.root / path / sign).is_file() for sign in ("pyvenv.cfg", "trials.jsonl")):
            return False
        if matches(_NEVER_MISSED, path) or path.rstrip("/") in taken:
            return False
        if not path.endswith("/"):
            return True
        return any(is_missed(path + child.name + "/" * child.is_dir()) for child in (repo.root / path).iterdir())

    return list(filter(is_missed, found))


def named_in_code(repo: Repo, copy: Path, paths: Sequence[str]) -> list[str]:
    """Those of the paths whose name stands in quotes in the copy's code, alone or as a part of a longer path."""
    names = {path: posixpath.basename(path.rstrip("/")) for path in paths[:_MOST_SEARCHED]}
    spellings = [f"{start}{name}{end}" for name in set(names.values()) for start in "\"'`/" for end in "\"'`/"]
    search = ("grep", "--no-index", "-IohF", *(f"-e{text}" for text in spellings), "--", *_CODE)
    found = {line[1:-1] for line in ((names and repo.ask("-C", str(copy), *search)) or "").splitlines()}
    return [path for path, name in names.items() if name in found]
