"""A user's project in a temporary folder, and the real `gate` command run in it."""

import contextlib
import io
import json
import os
import subprocess
import sys
import textwrap
import threading
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import pytest
import yaml

from gate.cli.main import invoke

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
# Warnings are errors in gate. This is a flag, and not PYTHONWARNINGS, so that the agents do not inherit it.
GATE = [sys.executable, "-Werror", "-m", "gate"]
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs the shared folder beside the checkout")


def clean_env(extra=None):
    """Nothing of the outer CI job, and no key, reaches a test."""
    kept = {name: os.environ[name] for name in ("HOME", "LANG", "TMPDIR") if name in os.environ}
    return {
        **kept,
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        **{f"GIT_{who}_NAME": "test" for who in ("AUTHOR", "COMMITTER")},
        **{f"GIT_{who}_EMAIL": "test@example.com" for who in ("AUTHOR", "COMMITTER")},
        **(extra or {}),
    }


@dataclass
class Result:
    code: int
    stdout: str
    stderr: str
    folder: Path | None = None

    @property
    def output(self):
        return self.stdout + self.stderr

    def text(self, name):
        return (self.folder / name).read_text()

    @property
    def run(self):
        return json.loads(self.text("run.json"))

    @property
    def cases(self):
        """The cases of run.json, by name."""
        return {case["name"]: case for case in self.run["cases"]}

    @property
    def trials(self):
        return [json.loads(line) for line in (self.folder / "trials.jsonl").read_bytes().splitlines()]

    def __repr__(self):
        return f"exit {self.code}\n{self.output}"


class Project:
    """Commands run in the test's own process, which is quick, unless `own_process` is set."""

    def __init__(self, path, own_process=False):
        self.own_process = own_process
        self.path = Path(path)
        self.path.mkdir(parents=True, exist_ok=True)
        self.env = {}
        self._runs = 0

    def write(self, files):
        """Text is dedented, bytes go as they are, other data becomes YAML, and None deletes the file."""
        for name, content in files.items():
            path = self.path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            elif isinstance(content, bytes):
                path.write_bytes(content)
            elif isinstance(content, str):
                path.write_text(textwrap.dedent(content).lstrip("\n"))
            else:
                path.write_text(yaml.safe_dump(content, sort_keys=False, allow_unicode=True))
        return self

    def git(self, *arguments):
        done = subprocess.run(["git", *arguments], cwd=self.path, env=clean_env(), capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def commit(self, files=None, message="change"):
        """Writes the files and commits everything, making the repository, on `main`, if there is none."""
        self.write(files or {})
        if not (self.path / ".git").exists():
            self.git("init", "-q", "-b", "main")
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def pull_request(self, files, branch="change"):
        """Commits the files on a new branch from `main`."""
        self.git("checkout", "-q", "-B", branch, "main")
        return self.commit(files)

    def start(self, *arguments, env=None, cwd=None, **options):
        return subprocess.Popen(
            [*GATE, *map(str, arguments)],
            cwd=self.path / (cwd or ""),
            env=clean_env(self.env | (env or {})),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            **options,
        )

    @contextlib.contextmanager
    def entered(self, env=None, cwd=None):
        """Makes the project the working directory, with the environment that a user's shell would have there."""
        with (
            contextlib.chdir(self.path / (cwd or "")),
            mock.patch.dict(os.environ, clean_env(self.env | (env or {})), clear=True),
        ):
            yield

    def gate(self, *arguments, env=None, cwd=None, stdin="", **options):
        """`options` are Popen's. Another thread gets a process too, since threads share the working directory."""
        if self.own_process or options or threading.current_thread() is not threading.main_thread():
            with self.start(*arguments, env=env, cwd=cwd, **options) as started:
                try:
                    stdout, stderr = started.communicate(stdin, timeout=200)
                finally:
                    started.kill()
            code = started.returncode
        else:
            with (
                self.entered(env, cwd),
                mock.patch.object(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode()))),
                contextlib.redirect_stdout(io.StringIO()) as out,
                contextlib.redirect_stderr(io.StringIO()) as err,
            ):
                code = int(invoke([str(argument) for argument in arguments], os.environ))
            stdout, stderr = out.getvalue(), err.getvalue()
        assert "Traceback (most recent call last)" not in stderr, stderr
        assert "Exception ignored" not in stderr, stderr  # how Python reports a file or socket that was left open
        return Result(code, stdout, stderr)

    def new_out(self):
        self._runs += 1
        return self.path.parent / f"{self.path.name}-out-{self._runs}"

    def run(self, *arguments, out=None, command="run", **options):
        """`gate run`, with its reports in a new folder outside the project."""
        folder = out or self.new_out()
        result = self.gate(command, *arguments, "--out", folder, **options)
        result.folder = folder
        return result

    def listed(self, *arguments, **options):
        result = self.gate("list", *arguments, "--json", **options)
        assert result.code == 0, result
        return json.loads(result.stdout)
