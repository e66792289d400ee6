"""Makes the Python environments of the copy of the base commit, and describes the draft's.

This runs under the user's interpreter, where gate is not installed: it needs the standard library of Python 3.8 only.
"""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import site
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path

PIP = '#!/bin/sh\nexec {python} -m pip "$@"\n'
LENT = """import runpy, sys
sys.path += {packages!a}
runpy.run_path({script!a}, run_name="__main__")
"""
INSTALLERS = ("poetry", "pdm", "pipenv", "hatch", "pipx", "conda")  # these run the agent with the active Python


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
    folders: dict[str, list[str]] = {}
    for package in distributions():
        if name := package.metadata["Name"]:
            versions.setdefault(re.sub(r"[-_.]+", "-", name).lower(), package.version)
        origin = json.loads(package.read_text("direct_url.json") or "{}")
        if "dir_info" in origin:
            files = () if origin["dir_info"].get("editable") else package.files or ()
            code = (file for file in files if file.suffix in (".py", ".so") and ".." not in file.parts)
            folders[unquote(origin["url"][len("file://") :])] = sorted({file.parts[0] for file in code})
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
    # Without these, `pip` would be the next one on PATH, which is the user's.
    for name in ("pip", "pip3", f"pip3.{sys.version_info[1]}"):
        launcher = folder / "bin" / name
        if not launcher.exists():
            launcher.write_text(PIP.format(python=shlex.quote(str(folder / "bin" / "python"))))
            launcher.chmod(0o755)


def make_overlay(folder: Path, with_pip: bool) -> None:
    """Make an environment that reads this interpreter's packages, but installs into a folder of its own."""
    from importlib.util import find_spec

    make_empty(folder, with_pip and find_spec("pip") is None)
    line = "import site; " + "; ".join(f"site.addsitedir({path!a})" for path in package_folders())
    (packages_of(folder) / "zz_gate_shared.pth").write_text(line + "\n")
    for script, target in programs_missing_from(folder):
        if code := python_code(script):
            write_script(target, code)
        elif sys.prefix != sys.base_prefix:
            target.symlink_to(script)
    for name in ("etc", "share", "src") if sys.prefix != sys.base_prefix else ():
        if os.path.isdir(os.path.join(sys.prefix, name)):
            shutil.copytree(os.path.join(sys.prefix, name), folder / name, symlinks=True)


def lend_programs(folder: Path) -> None:
    """Make programs that main does not list, such as a server, run with main's packages before this interpreter's.

    PATH would otherwise lead to the draft's program, which would run main's code with the draft's packages.
    """
    for script, target in programs_missing_from(folder):
        if script.name not in INSTALLERS and python_code(script):
            write_script(target, LENT.format(packages=package_folders(), script=str(script)).encode())
        elif sys.prefix != sys.base_prefix and not script.name.startswith("python"):
            target.symlink_to(script)


def package_folders() -> list[str]:
    return [site.getusersitepackages()] * bool(site.ENABLE_USER_SITE) + site.getsitepackages()


def programs_missing_from(venv: Path) -> Iterator[tuple[Path, Path]]:
    """Each program of this interpreter that the environment lacks, and its place there."""
    places = [sysconfig.get_path("scripts")] + [os.path.join(site.getuserbase(), "bin")] * bool(site.ENABLE_USER_SITE)
    for script in (script for place in places for script in Path(place).glob("*")):
        if script.is_file() and not os.path.lexists(venv / "bin" / script.name) and os.access(script, os.R_OK):
            yield script, venv / "bin" / script.name


def python_code(script: Path) -> bytes | None:
    """The script without the first lines that name this interpreter. None if it is another kind of program."""
    own = os.fsencode(os.path.join(os.path.dirname(sys.executable), "python"))
    with script.open("rb") as file:
        head = file.read(1024)
        if not (head.startswith(b"#!") and own in head):
            return None
        return (head + file.read()).split(b"\n", 3 if head.startswith(b"#!/bin/sh") else 1)[-1]


def write_script(target: Path, code: bytes) -> None:
    """It is run by the Python beside it. The shell starts that, since its path may be long or hold spaces."""
    shell = f"#!/bin/sh\n'''exec' {shlex.quote(str(target.with_name('python')))} \"$0\" \"$@\"\n' '''\n"
    target.write_bytes(os.fsencode(shell) + code)
    target.chmod(0o755)


if __name__ == "__main__":
    action, path = sys.argv[1], Path(sys.argv[2])
    if action == "describe":
        describe(path)
    elif action == "lend":
        lend_programs(path)
    else:
        {"empty": make_empty, "overlay": make_overlay}[action](path, "--with-pip" in sys.argv)
        (path / "stands-for.txt").write_text(sys.prefix if sys.prefix != sys.base_prefix else "")
