"""The git commands that we need. None of them changes the user's index, branches or working tree."""

import base64
import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from gate.core.errors import CannotTell
from gate.core.text import one_line

_SECONDS = 600
SUBMODULE_MODE = "160000"


class GitError(CannotTell):
    pass


class TreeEntry(NamedTuple):
    mode: str
    kind: str
    id: str


def github_token(env: Mapping[str, str]) -> str | None:
    """The token that the action was given, or else GITHUB_TOKEN."""
    return env.get("GATE_GITHUB_TOKEN", "").strip() or env.get("GITHUB_TOKEN", "").strip() or None


def checkout_root(folder: Path) -> Path:
    """The root of the repository that holds `folder`, or the folder itself if there is none."""
    return next((parent for parent in (folder, *folder.parents) if (parent / ".git").exists()), folder)


class Repo:
    def __init__(self, root: Path, env: Mapping[str, str]) -> None:
        self.root = root
        self.env = {name: value for name, value in env.items() if name not in ("GIT_DIR", "GIT_WORK_TREE")}
        self.env |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}
        self._credentials = self._job_credentials()

    @classmethod
    def find(cls, folder: Path, env: Mapping[str, str]) -> "Repo | None":
        root = checkout_root(folder)
        return cls(root, env) if (root / ".git").exists() else None

    def run(self, *arguments: str, env: Mapping[str, str] | None = None, stdin: bytes = b"") -> bytes:
        """In a partial clone any command may fetch, so one that fails is tried again with the job's token."""
        try:
            return self._run(arguments, self.env | dict(env or {}), stdin)
        except GitError:
            if not self._credentials:
                raise
        output = self._run(arguments, self.env | self._credentials | dict(env or {}), stdin)
        self.env, self._credentials = self.env | self._credentials, {}
        return output

    def _run(self, arguments: Sequence[str], env: Mapping[str, str], stdin: bytes) -> bytes:
        # In a container the workspace belongs to another user, which git refuses unless told.
        command = ["git", "-c", f"safe.directory={self.root}", *arguments]
        try:
            done = subprocess.run(command, cwd=self.root, env=env, input=stdin, capture_output=True, timeout=_SECONDS)
        except FileNotFoundError as error:
            raise GitError("git is not installed; install it") from error
        except subprocess.TimeoutExpired as error:
            raise GitError(f"git {arguments[0]} took more than {_SECONDS} s") from error
        if done.returncode:
            raise GitError(f"git {arguments[0]} failed: {one_line(done.stderr.decode(errors='replace'), 400)}")
        return done.stdout

    def ask(self, *arguments: str) -> str | None:
        """What the git command prints, or None if it fails."""
        try:
            return self.run(*arguments).decode(errors="replace").strip()
        except GitError:
            return None

    def commit(self, revision: str) -> str | None:
        return self.ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")

    def parents(self, revision: str) -> list[str]:
        """The commit's parents. They are read from its text, since a clone of depth 1 reports none."""
        header = (self.ask("cat-file", "commit", revision) or "").partition("\n\n")[0]
        return [line.split()[1] for line in header.split("\n") if line.startswith("parent ")]

    @property
    def is_shallow(self) -> bool:
        return self.ask("rev-parse", "--is-shallow-repository") == "true"

    def fetch(self, *revisions: str, depth: str | None = None) -> None:
        """Fetch from origin. The `depth` option is left out in a full clone, which it would make shallow."""
        options = ["--quiet", "--no-tags", "--no-recurse-submodules", "--no-auto-gc"]
        self.run("fetch", *options, *([depth] if depth and self.is_shallow else []), "origin", *revisions)

    def _job_credentials(self) -> dict[str, str]:
        """Git settings that send the job's token to GitHub alone. They go in the environment, never in a file."""
        token, server = github_token(self.env), self.env.get("GITHUB_SERVER_URL")
        if not (token and server):
            return {}
        header = "Authorization: Basic " + base64.b64encode(f"x-access-token:{token}".encode()).decode()
        taken = int(self.env.get("GIT_CONFIG_COUNT") or 0)
        settings = {"GIT_CONFIG_COUNT": str(taken + 2)}
        for index, value in enumerate(("", header), taken):  # the empty one clears any that the checkout left
            settings[f"GIT_CONFIG_KEY_{index}"] = f"http.{server.rstrip('/')}/.extraheader"
            settings[f"GIT_CONFIG_VALUE_{index}"] = value
        return settings

    def paths(self, *arguments: str, env: Mapping[str, str] | None = None) -> list[str]:
        return [os.fsdecode(path) for path in self.run(*arguments, env=env).split(b"\0") if path]

    def tree(self, commit: str) -> dict[str, TreeEntry]:
        """Every file and submodule of the commit, by path."""
        rows = (row.partition("\t") for row in self.paths("ls-tree", "-r", "-z", commit))
        return {path: TreeEntry(*details.split()) for details, _, path in rows}

    def submodule(self, path: str) -> "Repo | None":
        """The repository that is checked out at this path, if there is one."""
        return Repo(self.root / path, self.env) if (self.root / path / ".git").exists() else None

    def modified(self, commit: str) -> list[str]:
        """Tracked paths that differ between the commit and the working tree. A rename gives both.

        A submodule that differs is listed together with the files in it that do, as far as it is checked out.
        """
        options = ("--raw", "-z", "--no-abbrev", "--no-renames", "--no-ext-diff", "--ignore-submodules=untracked")
        rows = self.paths("diff", *options, commit, "--")
        found = rows[1::2]
        for details, path in zip(rows[::2], rows[1::2], strict=True):
            old_mode, new_mode, old_id, *_ = details.lstrip(":").split()
            if new_mode == SUBMODULE_MODE and (submodule := self.submodule(path)):
                can_compare = old_mode == SUBMODULE_MODE and submodule.commit(old_id)
                inside = submodule.modified(old_id) if can_compare else submodule.paths("ls-files", "-z")
                found += (f"{path}/{name}" for name in inside)
        return found

    def untracked(self) -> list[str]:
        return self.paths("ls-files", "-z", "--others", "--exclude-standard")

    def read(self, commit: str, path: str) -> bytes | None:
        """A file as the commit has it, or None where it has none. Symbolic links are followed."""
        for _ in range(8):
            entry = self.run("--literal-pathspecs", "ls-tree", "-z", commit, "--", path).split(b" ", 2)
            if len(entry) < 3 or entry[1] != b"blob":
                return None
            content = self.run("cat-file", "blob", f"{commit}:{path}")
            if entry[0] != b"120000":
                return content
            path = os.path.normpath(os.path.join(os.path.dirname(path), os.fsdecode(content)))
            if path.startswith(("../", "/")):
                break
        return None
