import re
import shlex
import subprocess
import sys
from pathlib import Path

from tests.support.project import ROOT, clean_env


def test_the_demo_passes_blocks_and_replays_and_its_repository_can_be_used_afterwards(project, serve):
    outside = serve(lambda _: {})
    addresses = ("GITHUB_API_URL", "LANGFUSE_BASE_URL", "OPENAI_BASE_URL", "OPENAI_API_BASE", "ANTHROPIC_BASE_URL")
    env = dict.fromkeys(addresses, outside.url) | {"GITHUB_ACTIONS": "true"}
    project.own_process = True  # the demo's runs print straight to its standard output
    result = project.gate(
        "demo", "--keep", "kept", env=env | {"LANGFUSE_PUBLIC_KEY": "pk", "LANGFUSE_SECRET_KEY": "sk"}
    )
    assert result.code == 0, result
    assert "scripted stand-in" in result.stdout.splitlines()[0]
    ends = re.findall(r"(.*)\nexit (\d); the stand-in received (\d+) model calls", result.stdout)
    assert [(verdict, code, calls != "0") for verdict, code, calls in ends[1:]] == [
        ("Passed", "0", True),
        ("Blocked: 1 case regressed", "1", True),
        ("Passed", "0", False),
    ]
    assert (outside.requests, [path.name for path in project.path.iterdir()]) == ([], ["kept"])

    with subprocess.Popen(shlex.split(result.stdout.splitlines()[-1]), stdout=subprocess.PIPE) as stand_in:
        try:
            assert b"listens" in stand_in.stdout.readline()
            assert project.run("greets", cwd="kept").code == 0
        finally:
            stand_in.terminate()


def test_the_demo_works_from_a_wheel(tmp_path):
    def python(*arguments, **env):
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(command, cwd=tmp_path, env=clean_env(env), capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    python("-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT)
    installed = tmp_path / "installed"
    python("-m", "zipfile", "--extract", next(tmp_path.glob("*.whl")), installed)
    assert Path(python("-c", "import gate; print(gate.__file__)", PYTHONPATH=str(installed))).is_relative_to(installed)
    assert "the mistake was blocked" in python("-m", "gate", "demo", PYTHONPATH=str(installed))
