import subprocess
import sys
from pathlib import Path

from tests.support.project import ROOT, clean_env


def test_the_demo_passes_one_change_and_blocks_the_other(project, serve):
    outside = serve(lambda _: {})
    env = {"GITHUB_ACTIONS": "true", "GITHUB_API_URL": outside.url, "LANGFUSE_BASE_URL": outside.url}
    project.own_process = True  # the demo's runs print straight to its standard output
    result = project.gate("demo", env=env | {"LANGFUSE_PUBLIC_KEY": "pk", "LANGFUSE_SECRET_KEY": "sk"})
    assert result.code == 0, result
    assert result.stdout.index("\nPassed\nexit 0") < result.stdout.index("\nBlocked: 1 case regressed\nexit 1")
    assert (outside.requests, list(project.path.iterdir())) == ([], [])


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
