"""Two releases of a small library, for real pip, uv and npm to install with no network.

Release 1 says "ok", and release 2 says "no".
"""

import hashlib
import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import zipfile

import pytest

from tests.support.project import clean_env

WORDS = {1: "ok", 2: "no"}
needs_npm = pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")

PYTHON_BOT = """
import json, sys, greeter

def reply(request):
    return greeter.WORD

def main():
    for line in sys.stdin:
        print(json.dumps({"reply": reply(json.loads(line))}), flush=True)

if __name__ == "__main__":
    main()
"""

NODE_BOT = """
const word = require("greeter");
const lines = require("readline").createInterface({input: process.stdin});
lines.on("line", () => console.log(JSON.stringify({reply: word})));
"""


def wheel(name, release):
    """A file name and its bytes. The module has the attribute WORD."""
    about = f"{name}-{release}.0.dist-info"
    files = {
        f"{name}.py": f"WORD = {WORDS[release]!r}\n",
        f"{about}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {release}.0\n",
        f"{about}/WHEEL": "Wheel-Version: 1.0\nGenerator: test\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{about}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{about}/RECORD"])
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return f"{name}-{release}.0-py3-none-any.whl", buffer.getvalue()


def offline_installers(folder):
    """The variables that make pip, uv and npm install from `folder` alone, and keep their caches there."""
    wheels = folder / "wheels"
    wheels.mkdir(parents=True)
    for name, content in (wheel(name, release) for name in ("greeter", "linter") for release in WORDS):
        (wheels / name).write_bytes(content)
    return {
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": str(wheels),
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "UV_OFFLINE": "1",
        "UV_FIND_LINKS": str(wheels),
        "UV_CACHE_DIR": str(folder / "uv"),
        "UV_PYTHON_DOWNLOADS": "never",
        "npm_config_cache": str(folder / "npm"),
        "npm_config_offline": "true",
        "npm_config_update_notifier": "false",
        "npm_config_audit": "false",
    }


def tarballs():
    """The two releases for npm, as files of a project."""
    found = {}
    for release, word in WORDS.items():
        files = {
            "package.json": json.dumps({"name": "greeter", "version": f"{release}.0.0"}),
            "index.js": f"module.exports = {word!r};",
        }
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
            for name, text in files.items():
                entry = tarfile.TarInfo(f"package/{name}")
                entry.size = len(text)
                archive.addfile(entry, io.BytesIO(text.encode()))
        found[f"vendor/greeter-{release}.tgz"] = buffer.getvalue()
    return found


def shell(project, command, cwd=""):
    """Runs a command as the project's user would."""
    done = subprocess.run(
        command, shell=True, cwd=project.path / cwd, env=clean_env(project.env), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def make_venv(project, place, *requirements, activate=False):
    """An environment from `python -m venv`. To be quick, it uses the system's pip, and uv fills it."""
    venv = project.path / place
    shell(project, f"{sys.executable} -m venv --without-pip --system-site-packages {venv}")
    if requirements:
        shell(project, f"uv pip install -q --no-index --python {venv}/bin/python {' '.join(requirements)}")
    if activate:
        project.env |= {"VIRTUAL_ENV": str(venv), "PATH": f"{venv}/bin:{clean_env()['PATH']}"}
    return venv


def contents(*folders):
    """Every file and link under these folders with a hash of it, to show that a run left them as they were."""
    found = {}
    for folder in folders:
        for parent, names, files in os.walk(folder):
            names[:] = [name for name in names if name not in (".git", ".gate")]
            for path in (os.path.join(parent, name) for name in (*names, *files)):
                if os.path.islink(path):
                    found[path] = os.readlink(path)
                elif os.path.isfile(path):
                    with open(path, "rb") as file:
                        found[path] = hashlib.file_digest(file, "sha256").hexdigest()
    return found
