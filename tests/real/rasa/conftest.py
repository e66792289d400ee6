"""Installs open-source Rasa once for each machine, under ~/.cache/agent-gate-rasa."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

VERSION = "3.6.21"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "agent-gate-rasa"


def _python():
    """Rasa 3.6 needs Python 3.10 or older. Where pyenv has none, uv finds or fetches one."""
    versions = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv") / "versions"
    return os.environ.get("RASA_PYTHON") or str(next(versions.glob("3.10*/bin/python"), "3.10"))


@pytest.fixture(scope="session")
def rasa_env():
    """Environment variables under which `rasa` and `python` are Rasa's."""
    venv = CACHE / "venv"
    done = venv / f".installed-{VERSION}"
    if not done.exists():
        print(f"\ninstalling Rasa {VERSION} into {venv}")
        uv = [sys.executable, "-m", "uv", "--native-tls", "--quiet"]
        subprocess.run([*uv, "venv", "--allow-existing", "--no-project", "--python", _python(), venv], check=True)
        subprocess.run([*uv, "pip", "install", "--python", venv / "bin/python", f"rasa=={VERSION}"], check=True)
        done.touch()
    return {"PATH": f"{venv / 'bin'}{os.pathsep}{os.environ['PATH']}", "RASA_TELEMETRY_ENABLED": "false"}
