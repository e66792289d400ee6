"""The Dockerfile, built by buildah and run with the runner's mounts on a workspace that another user owns."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.real.action import tools
from tests.real.action.tools import call, show
from tests.support.github import TOKEN, GitHub, Job
from tests.support.project import ROOT

pytestmark = [pytest.mark.timeout(1800), pytest.mark.skipif(os.geteuid() != 0, reason="debootstrap needs root")]
BUNDLE = "/etc/ssl/certs/ca-certificates.crt"


@pytest.fixture
def buildah(tmp_path):
    tools.debian_packages(buildah="buildah", debootstrap="debootstrap")
    command = ["buildah", "--root", tmp_path / "images", "--runroot", tmp_path / "run", "--storage-driver", "vfs"]
    yield command
    call(*command, "rm", "--all")
    call(*command, "rmi", "--all", "--force")


def build(buildah):
    base = call(*buildah, "from", "scratch")
    call(*buildah, "add", base, tools.debian_with_python(), "/")
    call(*buildah, "copy", base, BUNDLE, BUNDLE)  # trust whom this machine trusts, its package proxy for one
    settings = [
        "PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
        "PIP_BREAK_SYSTEM_PACKAGES=1",
        "UV_BREAK_SYSTEM_PACKAGES=1",
        f"PIP_CERT={BUNDLE}",
        f"SSL_CERT_FILE={BUNDLE}",
    ]
    call(*buildah, "config", *(f"--env={setting}" for setting in settings), base)
    call(*buildah, "commit", "--rm", base, "localhost/base")
    options = ["--isolation=chroot", "--pull-never", "--build-arg=BASE=localhost/base", "--tag=localhost/gate"]
    log = call(*buildah, "build", *options, ROOT)
    show("buildah build", "\n".join(line[:150] for line in log.splitlines() if line.startswith(("STEP", "COMMIT"))))
    return json.loads(call(*buildah, "inspect", "--type=image", "localhost/gate"))["OCIv1"]["config"]


def run_action(buildah, image, job, **inputs):
    """Gives the exit code and the lines of the outputs. Nothing may be left to root."""
    env = job.environment() | {"INPUT_TOKEN": TOKEN, "HOME": "/github/home"}
    env |= {f"INPUT_{name.upper().replace('_', '-')}": value for name, value in inputs.items()}
    workspace, temp = job.workspace.path, Path(env["GITHUB_EVENT_PATH"]).parent
    (temp / "home").mkdir()
    call("chown", "-R", "1001:121", workspace, temp)
    mounts = {
        workspace: "/github/workspace",
        temp / "_runner_file_commands": "/github/file_commands",
        temp / "home": "/github/home",
        temp: "/github/workflow",
        job.origin.path: str(job.origin.path),  # origin
    }
    for outside, inside in mounts.items():
        env = {name: value.replace(str(outside), inside) for name, value in env.items()}

    container = call(*buildah, "from", "--pull-never", "localhost/gate")
    options = [f"--volume={outside}:{inside}" for outside, inside in mounts.items()]
    options += [f"--env={name}={value}" for name, value in env.items()]
    command = [*buildah, "run", "--isolation=chroot", "--workingdir=/github/workspace", *options, container]
    done = subprocess.run([*command, "--", *image["Entrypoint"]], capture_output=True, text=True)

    outputs = (temp / "_runner_file_commands/output").read_text()
    of_root = [path for folder in (workspace, temp) for path in folder.rglob("*") if path.lstat().st_uid == 0]
    show(f"buildah run {image['Entrypoint']}: exit {done.returncode}", done.stdout + done.stderr)
    show("outputs", outputs)
    show("files left to root", str(len(of_root)))
    assert of_root == []
    return done.returncode, set(outputs.splitlines())


def test_the_container_keeps_history_blocks_a_regression_and_leaves_nothing_to_root(buildah, project, serve):
    image = build(buildah)
    assert not image.get("User")
    assert not image.get("WorkingDir")
    project.commit(tools.example_agent() | {"gate/__init__.py": "raise SystemExit('the workspace stood in for gate')"})
    job = Job(project, GitHub(serve))
    job.event("push", "main")
    assert run_action(buildah, image, job, update_history="replay")[0] == 0
    history = job.workspace.path / ".gate/history"

    job.pull_request(tools.changes()[0])
    shutil.copytree(history, job.workspace.path / ".gate/history")
    code, outputs = run_action(buildah, image, job, min_pass_rate="1")

    assert code == 1
    assert {"verdict=block", "regressed=1", "junit=gate-results/run/junit.xml"} <= outputs
    results = job.workspace.path / "gate-results/run"
    assert "min_pass_rate" in (results / "junit.xml").read_text()
    assert all(case["history"] for case in json.loads((results / "plan.json").read_text())["subjects"])
    assert "1 regression" in job.github.ours[0]
