"""The git commands that we need. None of them changes the user's index, branches or working tree."""

import base64
import os
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from gate.core.errors import CannotTell
from gate.core.text import one_line

_SECONDS = 600


class GitError(CannotTell):
    pass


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

    @classmethod
    def find(cls, folder: Path, env: Mapping[str, str]) -> "Repo | None":
        root = checkout_root(folder)
        return cls(root, env) if (root / ".git").exists() else None

    def run(self, *arguments: str, env: Mapping[str, str] | None = None) -> bytes:
        # In a container the workspace belongs to another user, which git refuses unless told.
        command = ["git", "-c", f"safe.directory={self.root}", *arguments]
        try:
            done = subprocess.run(
                command,
                cwd=self.root,
                env=self.env | dict(env or {}),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_SECONDS,
            )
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
        command = ["fetch", *options, *([depth] if depth and self.is_shallow else []), "origin", *revisions]
        try:
            self.run(*command)
        except GitError:
            if not (credentials := self._job_credentials()):
                raise
            self.run(*command, env=credentials)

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

    def paths(self, *arguments: str) -> list[str]:
        return [os.fsdecode(path) for path in self.run(*arguments).split(b"\0") if path]

    def modified(self, commit: str) -> list[str]:
        """Tracked paths that differ between the commit and the working tree. A rename gives both."""
        return self.paths("diff", "--name-only", "-z", "--no-renames", "--no-ext-diff", commit, "--")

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

    def export(self, commit: str, folder: Path) -> None:
        """Write the commit's files into `folder`. `git archive` would leave out those marked export-ignore."""
        with tempfile.TemporaryDirectory(prefix="gate-index-") as scratch:
            index = {"GIT_INDEX_FILE": f"{scratch}/index"}
            whole = ("-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false")
            self.run(*whole, "read-tree", commit, env=index)
            self.run(*whole, "checkout-index", "--all", "--force", f"--prefix={folder}/", env=index)
        if not (folder / ".gitmodules").exists():
            return
        for entry in self.paths("ls-tree", "-r", "-z", commit):
            details, _, path = entry.partition("\t")
            _, kind, pinned = details.split()
            if kind == "commit" and (self.root / path / ".git").exists():
                submodule = Repo(self.root / path, self.env)
                if not submodule.commit(pinned):
                    submodule.fetch(pinned)
                submodule.export(pinned, folder / path)
