"""Installs the agent frameworks once for each machine, under ~/.cache/agent-gate-frameworks."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "agent-gate-frameworks"
NO_TELEMETRY = {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "LOGFIRE_SEND_TO_LOGFIRE": "false",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
    "OTEL_INSTRUMENTATION_A2A_SDK_ENABLED": "false",
    "DO_NOT_TRACK": "1",
    "NPM_CONFIG_UPDATE_NOTIFIER": "false",
}


def pytest_collection_modifyitems(items):
    """A first install can take minutes, so here the limit on a test's time leaves its fixtures out."""
    for item in items:
        if HERE in item.path.parents:
            item.add_marker(pytest.mark.timeout(func_only=True))


def _installed(manifest, install):
    """The folder for this version of the manifest. Of several test runs at once, one installs and the others wait."""
    folder = CACHE / f"{manifest.stem}-{hashlib.sha256(manifest.read_bytes()).hexdigest()[:12]}"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / ".installing").open("w") as lock:  # uv takes ".lock" itself
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".installed").exists():
            print(f"\ninstalling {manifest.name} into {folder}")
            install(manifest, folder)
            (folder / ".installed").touch()
    return folder


def _install_python(requirements, venv):
    uv = [sys.executable, "-m", "uv", "--native-tls", "--quiet"]
    subprocess.run([*uv, "venv", "--allow-existing", "--no-project", "--python", sys.executable, venv], check=True)
    options = ["--compile-bytecode", "--python", venv / "bin/python"]
    subprocess.run([*uv, "pip", "install", *options, "--requirement", requirements], check=True)


def _install_node(package_json, folder):
    shutil.copy(package_json, folder)
    options = ["--no-package-lock", "--no-audit", "--no-fund", "--ignore-scripts", "--loglevel=error"]
    subprocess.run(["npm", "install", *options], cwd=folder, env=os.environ | NO_TELEMETRY, check=True)


@pytest.fixture(scope="session")
def frameworks_python():
    """The interpreter that has the packages of requirements.txt. gate is not among them."""
    return _installed(HERE / "requirements.txt", _install_python) / "bin/python"


@pytest.fixture(scope="session")
def frameworks_env(frameworks_python):
    """Environment variables under which `python` is that interpreter, and no library sends telemetry."""
    return NO_TELEMETRY | {"PATH": f"{frameworks_python.parent}{os.pathsep}{os.environ['PATH']}"}


@pytest.fixture(scope="session")
def node_modules():
    """The folder with the packages of package.json. A test links to it from its project, or from a folder above."""
    return _installed(HERE / "package.json", _install_node) / "node_modules"
