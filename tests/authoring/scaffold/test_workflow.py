"""The parts of `gate init`'s workflow that keep main's history. `make test-action` runs that workflow under act."""

import pytest
import yaml

from tests.support.project import Project

SERVED = {"agent": {"type": "http", "url": "http://127.0.0.1:9"}}


def workflow(project, folder=".", name="gate"):
    assert project.gate("init", folder).code == 0
    return yaml.safe_load((project.path / f".github/workflows/{name}.yml").read_text())


def pushed_branches(project):
    return workflow(project)[True]["push"]["branches"]  # YAML reads the key `on` as true


def steps_using(written, action):
    (job,) = written["jobs"].values()
    return [step for step in job["steps"] if step.get("uses", "").startswith(action)]


@pytest.mark.parametrize(("branch", "pattern"), [("release/2", "release/2"), ("1.10", "1.10"), ("c++", r"c\+\+")])
def test_a_clone_goes_by_the_default_branch_of_its_remote(project, tmp_path, branch, pattern):
    project.commit()
    project.git("checkout", "-q", "-b", branch)
    clone = Project(tmp_path / "clone")
    clone.git("clone", "-q", project.path.as_uri(), ".")
    clone.git("checkout", "-q", "main")

    assert pushed_branches(clone) == [pattern]


@pytest.mark.parametrize(("branch", "is_pushed"), [("master", False), ("production", True)])
def test_without_a_clone_the_branch_at_work_is_not_taken_for_the_default(project, tmp_path, branch, is_pushed):
    project.git("init", "-q", "-b", branch)
    project.commit()
    if is_pushed:
        project.git("init", "-q", "--bare", str(tmp_path / "remote"))
        project.git("remote", "add", "github", str(tmp_path / "remote"))
        project.git("push", "-q", "github", branch)
    project.git("checkout", "-q", "-b", "add-gate")

    assert pushed_branches(project) == [branch]


def test_a_repository_with_no_commit_goes_by_its_first_branch(project):
    project.git("init", "-q", "-b", "stable")
    assert pushed_branches(project) == ["stable"]


def test_each_agent_caches_its_own_folder_under_keys_that_no_other_prefix_matches(project):
    project.commit({"shop/gate.yaml": SERVED, "shop-eu/gate.yaml": SERVED | {"history": {"dir": "../kept"}}})
    (restore, save), (other_restore, other_save) = (
        [step["with"] for step in steps_using(workflow(project, name, f"gate-{name}"), "actions/cache/")]
        for name in ("shop", "shop-eu")
    )

    assert [step["path"] for step in (restore, save)] == ["shop/.gate/history"] * 2
    assert [step["path"] for step in (other_restore, other_save)] == ["kept"] * 2
    assert save["key"].startswith(restore["restore-keys"])
    assert not other_save["key"].startswith(restore["restore-keys"])


def test_a_history_outside_the_workspace_needs_the_host_action(project):
    project.commit({"gate.yaml": SERVED | {"history": {"dir": "~/gate-history"}}})
    written = workflow(project)

    assert {step["with"]["path"] for step in steps_using(written, "actions/cache/")} == {"~/gate-history"}
    assert steps_using(written, "OWNER/gate/host@")
