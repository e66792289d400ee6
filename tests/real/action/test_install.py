"""host/install on runners that have different Pythons. A loopback server is the job's package index."""

import shutil
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from packaging.utils import parse_wheel_filename

from tests.real.action import tools
from tests.real.action.tools import call
from tests.support.project import ROOT

pytestmark = pytest.mark.timeout(900)
PYTHON = Path(sys.executable).resolve()
PASSWORD = "only-for-this-index"


class IndexHandler(SimpleHTTPRequestHandler):
    """The listings of folders are all that a package index needs."""

    def log_message(self, *_):
        self.server.requests.append(self.path)


class Runner:
    """Its PATH has the basic commands, and only the programs that a test adds."""

    def __init__(self, folder, index):
        self.folder, self.index = folder, index
        tools.wheels()
        for wheel in tools.WHEELS.glob("*.whl"):
            self.add(f"simple/{parse_wheel_filename(wheel.name)[0]}/{wheel.name}", wheel)
        for name in ("bash", "cksum", "cut", "grep", "rm", "sed", "touch", "tr"):
            self.add(f"bin/{name}", shutil.which(name))
        address = f"http://job:{PASSWORD}@127.0.0.1:{index.server_port}"
        (folder / "pip.conf").write_text(f"[global]\nindex-url = {address}/simple\n")
        (folder / "uv.toml").write_text('required-version = "==0.0.1"')  # the agent's, in the workspace

    def add(self, name, program):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).symlink_to(program)

    def install(self, **env):
        env |= {
            "PATH": f"{self.folder}/bin",
            "HOME": self.folder,
            "RUNNER_TEMP": self.folder,
            "RUNNER_TOOL_CACHE": self.folder / "tool cache",
            "GITHUB_ACTION_PATH": ROOT / "host",
            "GITHUB_OUTPUT": self.folder / "output",
            "PIP_CONFIG_FILE": self.folder / "pip.conf",
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
            "XDG_CONFIG_DIRS": self.folder,
            "UV_PYTHON_DOWNLOADS": "never",
        }
        done = subprocess.run(["bash", ROOT / "host/install"], cwd=self.folder, env=env, capture_output=True, text=True)
        self.log = done.stdout + done.stderr
        tools.show(f"host/install: exit {done.returncode}", self.log)
        assert PASSWORD not in self.log
        return done.returncode

    def installer(self):
        """Checks that gate starts, and gives the program that installed it."""
        python = Path((self.folder / "output").read_text().splitlines()[-1].removeprefix("python="))
        assert "GitHub Action" in call(python, "-I", "-m", "gate", "action", "--help")
        [named] = python.parents[1].glob("lib/*/site-packages/agent_gate-*/INSTALLER")
        return named.read_text().strip()

    def fetched_uv(self):
        return any(path.startswith(f"/simple/uv/{tools.UV.replace('==', '-')}-") for path in self.index.requests)


@pytest.fixture
def runner(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(IndexHandler, directory=tmp_path)) as index:
        index.requests = []
        threading.Thread(target=index.serve_forever, daemon=True).start()
        try:
            yield Runner(tmp_path, index)
        finally:
            index.shutdown()


def test_the_pinned_uv_comes_from_the_jobs_index_and_installs_once(runner):
    runner.add("bin/python3", PYTHON)

    assert runner.install(UV_SYSTEM_PYTHON="1", UV_REQUIRE_HASHES="1") == 0, runner.log
    assert (runner.installer(), runner.fetched_uv()) == ("uv", True)
    runner.index.requests.clear()
    assert (runner.install(), runner.installer(), runner.index.requests) == (0, "uv", [])


def test_the_jobs_own_uv_needs_no_python_on_the_path(runner):
    runner.add("bin/uv", Path(sys.executable).with_name("uv"))
    runner.add("tool cache/Python/3.11.0/x64/bin/python3", PYTHON)

    assert runner.install() == 0, runner.log
    assert (runner.installer(), runner.fetched_uv()) == ("uv", False)


def test_an_old_python_gets_a_remedy_unless_the_runner_has_a_newer_one_too(runner):
    runner.add("bin/python3", tools.old_python())
    assert runner.install() == 3
    assert "put actions/setup-python" in runner.log

    runner.add("tool cache/Python/3.11.0/x64/bin/python3", PYTHON)
    assert runner.install() == 0, runner.log
    assert runner.installer() == "uv"


def test_a_runner_with_no_python_and_no_uv_gets_a_remedy(runner):
    assert runner.install() == 3
    assert runner.log.startswith("::error title=gate")


def test_pip_serves_where_the_index_lacks_uv(runner):
    runner.add("bin/python3", PYTHON)
    shutil.rmtree(runner.folder / "simple/uv")

    assert runner.install() == 0, runner.log
    assert runner.installer() == "pip"
