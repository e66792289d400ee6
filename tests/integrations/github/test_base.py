"""The base commit of each event. The first tests run the action; the rest ask for the base alone, which is quicker."""

import json
import os
import subprocess

import pytest

from gate.changes.git import Repo
from gate.core.errors import CannotTell, InputError
from gate.integrations.github.event import GitHubEvent, base_commit
from tests.support.git_server import private_git
from tests.support.github import AGENT, BROKEN, CASES, CONFIG, FILES, HARMLESS, TOKEN, Job
from tests.support.project import clean_env

ZEROS = "0" * 40


def base_of(job, warnings=None):
    env = clean_env(job.environment())
    return base_commit(GitHubEvent.read(env), Repo.find(job.workspace.path, env), [] if warnings is None else warnings)


def move_main(job, files=None):
    job.origin.git("checkout", "-q", "main")
    return job.origin.commit(files or {"other.txt": "by somebody else"})


def test_a_subfolder_a_rename_and_a_non_ascii_path_at_depth_one_with_a_stale_base(project, github):
    folder = "agents/süß"
    files = {f"{folder}/{name}": content for name, content in FILES.items()}
    project.commit(files | {f"{folder}/cases/más.yaml": "name: more\nturns: [{user: a, expect: {contains: a}}]"})
    job = Job(project, github)
    project.pull_request({f"{folder}/cases/shop.yaml": None, f"{folder}/cases/店.yaml": CASES})
    main = move_main(job, {f"{folder}/answers.json": '{"x": "y"}'})
    job.pull_request()
    assert job.payload["pull_request"]["base"]["sha"] != main

    result = job.action(config=folder)

    assert result.code == 0, result
    assert result.run["context"]["base_sha"] == main
    assert result.run["context"]["head_sha"] == project.git("rev-parse", "change")
    assert [case["id"] for case in result.run["cases"]] == ["cases/店.yaml::greets", "cases/店.yaml::refunds"]
    assert result.run["weakened"] == []
    assert result.outputs["junit"] == "gate-results/agents-süß/junit.xml"


def test_the_pull_request_that_first_adds_the_config(project, github):
    project.commit({name: content for name, content in FILES.items() if name != "gate.yaml"})
    job = Job(project, github)
    job.pull_request({"gate.yaml": CONFIG})

    result = job.action()

    assert (result.code, result.outputs["passed"]) == (0, "2"), result
    assert "the base commit has no gate.yaml" in github.ours[0]


def test_a_base_that_cannot_be_fetched_is_exit_3_and_takes_over_the_same_comment(project, github):
    project.commit(FILES | {"gate.yaml": CONFIG | {"name": "not the folder's name"}})
    job = Job(project, github)
    job.pull_request(HARMLESS)
    assert job.action().code == 0
    job.pull_request(BROKEN)
    job.workspace.git("remote", "set-url", "origin", str(project.path / "gone"))

    result = job.action()

    assert (result.code, result.outputs["verdict"]) == (3, "error"), result
    [comment] = github.ours
    assert "**Could not tell" in comment
    assert "fetch-depth: 0" in comment


def test_a_given_base_wins_over_the_event(job):
    first = job.origin.git("rev-parse", "main")
    job.origin.git("tag", "release")
    move_main(job)
    job.pull_request(HARMLESS)

    assert job.action(base="release", comment="false").run["context"]["base_sha"] == first
    assert job.github.writes == []


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
def test_a_workspace_of_another_user_is_read_and_nothing_in_it_is_left_to_root(job):
    outside = job.origin.path / "gate.yaml"
    job.pull_request({"agent.py": f"{AGENT}\n    pathlib.Path('link').symlink_to({str(outside)!r})"})
    subprocess.run(["chown", "-R", "1001:121", job.workspace.path], check=True)

    result = job.action()

    assert (result.code, result.run["baseline"]) == (0, "base_commit"), result
    assert {(path.lstat().st_uid, path.lstat().st_gid) for path in job.workspace.path.rglob("*")} == {(1001, 121)}
    assert (job.workspace.path / "link").stat().st_uid == 0, "a link is not followed"


def test_a_private_repository_checked_out_without_credentials(job, serve):
    server = serve(private_git(job.origin.path))
    job.pull_request(HARMLESS)
    job.workspace.git("remote", "set-url", "origin", f"{server.url}/.git")
    job.env = {"GITHUB_TOKEN": TOKEN}
    with pytest.raises(CannotTell, match="cannot be fetched"):
        base_of(job)
    assert not any("authorization" in asked.headers for asked in server.requests), "that server is not GitHub"

    job.env["GITHUB_SERVER_URL"] = server.url
    assert base_of(job) == job.origin.git("rev-parse", "main")
    assert "extraheader" not in (job.workspace.path / ".git/config").read_text()


def test_a_checkout_of_the_head_that_has_merged_a_newer_main(job):
    job.pull_request(HARMLESS)
    merged = move_main(job)
    job.origin.git("checkout", "-q", "change")
    job.origin.git("merge", "-q", "-m", "catch up", "main")
    move_main(job, {"later.txt": "not in the pull request"})
    job.pull_request(at="change")

    assert base_of(job) == merged


def test_a_job_run_again_after_the_pull_request_was_merged(job):
    before = job.origin.git("rev-parse", "main")
    job.pull_request(HARMLESS, at="change")
    job.origin.git("branch", "-f", "main", "change")

    assert base_of(job) == before


def test_a_checkout_of_the_base_branch_is_refused(job):
    job.pull_request(BROKEN, at="main")

    with pytest.raises(InputError, match="would go untested"):
        base_of(job)


def test_a_full_clone_stays_full(job):
    job.pull_request(HARMLESS, at="change")
    first = job.origin.git("rev-parse", "main")
    queued_on = move_main(job)
    job.check_out("change", depth=0)
    assert base_of(job) == first
    job.name, job.payload = "merge_group", {"merge_group": {"base_sha": queued_on}}

    assert base_of(job) == queued_on
    assert job.workspace.git("rev-parse", "--is-shallow-repository") == "false"


def test_a_merge_queue_blocks_what_an_entry_ahead_broke(job):
    main = job.origin.git("rev-parse", "main")
    ahead = job.origin.pull_request(BROKEN)
    job.origin.commit({"other.txt": "the last entry"})
    job.event("merge_group", "change", merge_group={"base_sha": ahead, "base_ref": "refs/heads/main"})

    result = job.action()

    assert (result.code, result.outputs["regressed"], result.run["context"]["base_sha"]) == (1, "1", main), result
    job.origin.git("branch", "-f", "main", "change")
    assert base_of(job) == ahead, "run again after the merge, it is not compared with itself"


def test_pushes(job):
    first = job.origin.git("rev-parse", "main")
    one = job.origin.pull_request(HARMLESS)
    job.origin.commit(BROKEN)
    job.event("push", "change", ref="refs/heads/change", before=one)
    assert base_of(job) == one
    job.event("push", "change", ref="refs/heads/change", before=ZEROS, created=True)
    assert base_of(job) == first

    second = move_main(job)
    job.origin.pull_request(BROKEN)
    job.event("push", "change", ref="refs/heads/change", before=one, forced=True)
    assert base_of(job) == second
    job.event("push", "main", ref="refs/heads/main", before=first, forced=True)
    assert base_of(job) == first

    warnings = []
    job.event("push", "main", ref="refs/heads/main", before="f" * 40, forced=True)
    assert base_of(job, warnings) is None
    assert "every case runs" in warnings[0]


@pytest.mark.parametrize(
    ("name", "payload"),
    [
        ("schedule", {}),
        ("workflow_dispatch", {"inputs": None}),
        ("push", {"ref": "refs/heads/main", "before": ZEROS}),
        ("push", {"ref": "refs/tags/v1", "before": ZEROS}),
    ],
    ids=json.dumps,
)
def test_events_without_a_change_have_no_base(job, name, payload):
    job.event(name, "main", **payload)

    assert base_of(job) is None
