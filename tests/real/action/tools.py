"""Fetches the real programs once, into a cache outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from gate.authoring.scaffold.demo import PULL_REQUESTS
from tests.support.project import ROOT

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "agent-gate-action"
PROGRAMS = CACHE / "tools" / "bin"
WHEELS = CACHE / "wheels"
CACHE_ACTION = Path(__file__).with_name("cache_action")
CACHE_LIBRARY = CACHE / "cache-library"
UV = next(line for line in (ROOT / "requirements-dev.lock").read_text().splitlines() if line.startswith("uv=="))


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command}\n{done.stdout[-4000:]}\n{done.stderr[-4000:]}"
    return done.stdout.strip()


def show(title, text):
    print(f"\n=== {title}\n{text.rstrip()}", flush=True)


def debian_packages(**packages):
    """Each package by the program that it brings."""
    if missing := [package for program, package in packages.items() if not shutil.which(program)]:
        call("apt-get", "update")
        call("apt-get", "install", "--yes", "--no-install-recommends", *missing)


def act_and_gitea():
    if not all((PROGRAMS / name).exists() for name in ("act", "gitea")):
        from_conda_forge(PROGRAMS.parent, "act", "gitea")


def old_python():
    """A Python with pip that is too old for gate."""
    python = CACHE / "old-python/bin/python3"
    if not python.exists():
        from_conda_forge(python.parents[1], "python=3.10", "pip")
    return python


def from_conda_forge(prefix, *packages):
    assert shutil.which("micromamba"), f"install micromamba, which fetches {' and '.join(packages)} from conda-forge"
    channel = ["--override-channels", "--channel", "conda-forge"]
    call("micromamba", "create", "--yes", "--prefix", prefix, *channel, *packages)


def cache_library():
    """GitHub's client for the Actions cache."""
    wanted, stamp = (CACHE_ACTION / "package.json").read_text(), CACHE_LIBRARY / "made-from.txt"
    if not stamp.exists() or stamp.read_text() != wanted:
        CACHE_LIBRARY.mkdir(parents=True, exist_ok=True)
        shutil.copy(CACHE_ACTION / "package.json", CACHE_LIBRARY)
        call("npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier", cwd=CACHE_LIBRARY)
        stamp.write_text(wanted)


def wheels():
    """All that the composite action installs, since act runs with no network."""
    wanted = (ROOT / "requirements.lock").read_text() + UV + sys.version
    stamp = WHEELS / "made-from.txt"
    if not stamp.exists() or stamp.read_text() != wanted:
        packages = ["--requirement", ROOT / "requirements.lock", "hatchling", UV]
        call(sys.executable, "-m", "pip", "wheel", "--wheel-dir", WHEELS, *packages)
        stamp.write_text(wanted)


def debian_with_python():
    """A root file system to stand in for python:3.12-slim, so that no image registry is needed."""
    root, partial = CACHE / "rootfs", CACHE / "rootfs.partial"
    if not root.exists():
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        packages = "python3,python3-pip,python3-venv,python-is-python3,ca-certificates"
        call("debootstrap", "--variant=minbase", f"--include={packages}", "bookworm", partial)
        partial.rename(root)
    return root


def example_agent():
    folder = ROOT / "examples/support"
    files = [path for path in folder.rglob("*") if path.is_file() and not {".gate", "__pycache__"} & set(path.parts)]
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def changes():
    """Two of the demo's pull requests as files: one that breaks a case, and a harmless one in its place."""
    files = example_agent()
    _, breaking, refactor = (
        {change.file: files[change.file].replace(change.old.encode(), change.new.encode())} for change in PULL_REQUESTS
    )
    return breaking, {name: files[name] for name in breaking} | refactor
