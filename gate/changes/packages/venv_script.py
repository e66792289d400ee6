"""Makes the Python environments of the copy of the base commit, and describes the draft's.

This runs under the user's interpreter, where gate is not installed: it needs the standard library of Python 3.8 only.
"""

from __future__ import annotations

import json
import os
import shlex
import shutil
import site
import sys
import sysconfig
from pathlib import Path

PIP = '#!/bin/sh\nexec {python} -m pip "$@"\n'


def venv_settings() -> str:
    file = Path(sys.prefix, "pyvenv.cfg")
    return file.read_text() if file.exists() else ""


def packages_of(venv: Path) -> Path:
    return next(venv.glob("lib/*/site-packages"))


def installed_files(package: str) -> list[tuple[str, str]]:
    """Where each of its files is, and that file's path inside site-packages."""
    from importlib.metadata import distributions

    files = next((found.files for found in distributions(name=package)), None) or ()
    return [
        (str(file.locate()), str(file)) for file in files if ".." not in file.parts and os.path.exists(file.locate())
    ]


def describe(file: Path) -> None:
    """Write which packages this interpreter has."""
    from importlib.metadata import distributions
    from urllib.parse import unquote

    versions: dict[str, str] = {}
    folders = []
    for package in distributions():
        if name := package.metadata["Name"]:
            versions.setdefault(name, package.version)
        origin = json.loads(package.read_text("direct_url.json") or "{}")
        if "dir_info" in origin:
            folders.append(unquote(origin["url"][len("file://") :]))
    made_by_uv = "\nuv = " in venv_settings()
    file.write_text(json.dumps({"versions": versions, "folders": folders, "made_by_uv": made_by_uv}))


def make_empty(folder: Path, with_pip: bool) -> None:
    import venv

    # Copying this interpreter's pip is many times quicker than installing one.
    seeds = installed_files("pip") if with_pip else []
    sees_system = "include-system-site-packages = true" in venv_settings()
    venv.create(folder, system_site_packages=sees_system, symlinks=True, with_pip=with_pip and not seeds)
    for source, name in seeds and seeds + installed_files("setuptools"):
        (packages_of(folder) / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(source, packages_of(folder) / name)
    for name in ("pip", "pip3"):  # without these, `pip` would be the next one on PATH, which is the user's
        launcher = folder / "bin" / name
        if not launcher.exists():
            launcher.write_text(PIP.format(python=shlex.quote(str(folder / "bin" / "python"))))
            launcher.chmod(0o755)


def make_overlay(folder: Path, with_pip: bool) -> None:
    """Make an environment that reads this interpreter's packages, but installs into a folder of its own."""
    from importlib.util import find_spec

    make_empty(folder, with_pip and find_spec("pip") is None)
    shared = [site.getusersitepackages()] * bool(site.ENABLE_USER_SITE) + site.getsitepackages()
    line = "import site; " + "; ".join(f"site.addsitedir({path!a})" for path in shared)
    (packages_of(folder) / "zz_gate_shared.pth").write_text(line + "\n")
    scripts = [sysconfig.get_path("scripts")] + [os.path.join(site.getuserbase(), "bin")] * bool(site.ENABLE_USER_SITE)
    for script in (script for place in scripts for script in Path(place).glob("*")):
        if script.is_file() and not os.path.lexists(folder / "bin" / script.name) and os.access(script, os.R_OK):
            copy_script(script, folder / "bin" / script.name)
    for name in ("etc", "share", "src") if sys.prefix != sys.base_prefix else ():
        if os.path.isdir(os.path.join(sys.prefix, name)):
            shutil.copytree(os.path.join(sys.prefix, name), folder / name, symlinks=True)


def copy_script(script: Path, target: Path) -> None:
    """A script of this interpreter gets the new one in its first lines. Other programs of a venv are linked."""
    own = os.fsencode(os.path.join(os.path.dirname(sys.executable), "python"))
    with script.open("rb") as file:
        head = file.read(1024)
        if head.startswith(b"#!") and own in head:
            shell = f"#!/bin/sh\n'''exec' {shlex.quote(str(target.with_name('python')))} \"$0\" \"$@\"\n' '''\n"
            lines = (head + file.read()).split(b"\n", 3 if head.startswith(b"#!/bin/sh") else 1)
            target.write_bytes(os.fsencode(shell) + lines[-1])
            target.chmod(0o755)
        elif sys.prefix != sys.base_prefix:
            target.symlink_to(script)


if __name__ == "__main__":
    action, path = sys.argv[1], Path(sys.argv[2])
    if action == "describe":
        describe(path)
    else:
        {"empty": make_empty, "overlay": make_overlay}[action](path, "--with-pip" in sys.argv)
        (path / "stands-for.txt").write_text(sys.prefix if sys.prefix != sys.base_prefix else "")
