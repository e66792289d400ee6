"""`.github/release`, on a shallow checkout of a real repository."""

import subprocess

import pytest
import yaml

from tests.support.project import ROOT, Project, clean_env

DIGEST = "sha256:" + "0123456789abcdef" * 4
ACTION = (ROOT / "action.yml").read_bytes()


@pytest.fixture
def release(project):
    """Commits that version to `project`, which is the repository on GitHub, and runs the script in a new checkout."""

    def run(version, *arguments):
        files = {
            "action.yml": ACTION,
            "host/action.yml": ACTION,
            "gate/core/version.py": f'__version__ = "{version}"\n',
        }
        checkout = Project(project.path.parent / project.commit(files))
        checkout.git("clone", "-q", "--depth=1", "--no-tags", project.path.as_uri(), ".")
        env = {name: value for name, value in clean_env().items() if not name.endswith(("_NAME", "_EMAIL"))}
        env["GITHUB_REPOSITORY"] = "Acme/Gate"
        command = [ROOT / ".github/release", *arguments]
        done = subprocess.run(command, cwd=checkout.path, env=env, capture_output=True, text=True)
        assert checkout.git("status", "--porcelain") == ""
        return done

    return run


def test_the_tags_name_the_image_and_the_branch_keeps_the_dockerfile(release, project):
    assert release("0.9.0", "check").stdout == "version=0.9.0\nimage=ghcr.io/acme/gate\n"
    assert project.git("tag") == ""
    done = release("0.9.0", "tag", DIGEST)

    assert done.returncode == 0, done.stderr
    on_branch, tagged = (yaml.safe_load(project.git("show", f"{ref}:action.yml")) for ref in ("main", "v0"))
    assert on_branch["runs"] == {"using": "docker", "image": "Dockerfile"}
    assert tagged == on_branch | {"runs": {"using": "docker", "image": f"docker://ghcr.io/acme/gate@{DIGEST}"}}
    assert project.git("diff", "--name-only", "main", "v0.9.0") == "action.yml"
    assert project.git("rev-parse", "v0.9.0^") == project.git("rev-parse", "main")


def test_the_major_tag_follows_the_highest_version_and_a_release_never_moves(release, project):
    for version in ("0.9.0", "0.10.0", "0.9.1", "1.0.0"):
        assert release(version, "tag", DIGEST).returncode == 0
    assert project.git("rev-parse", "v0", "v1") == project.git("rev-parse", "v0.10.0", "v1.0.0")

    before = project.git("show-ref", "--tags")
    for arguments in (["check"], ["tag", DIGEST]):
        assert "v0.9.0 is released already; raise the version" in release("0.9.0", *arguments).stderr
    assert project.git("show-ref", "--tags") == before


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["0.1.0", "tag", "null"], '"null" is not a digest'),
        (["0.2.0rc1", "check"], "write X.Y.Z"),
        (["0.1.0"], "give `check` or `tag DIGEST`"),
    ],
)
def test_bad_input_tags_nothing(release, project, arguments, said):
    done = release(*arguments)

    assert (done.returncode, project.git("tag")) == (2, "")
    assert said in done.stderr
