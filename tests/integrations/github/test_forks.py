import json
import shutil

import pytest

from tests.support.github import BROKEN, HARMLESS, NUMBER, REPO, TOKEN


def hand_over(job, result, **changes):
    """The second workflow starts on the default branch, and downloads the first one's artifact."""
    head = job.github.pull["head"]
    first = {
        "id": job.run_id,
        "event": "pull_request",
        "head_sha": head["sha"],
        "head_branch": head["ref"],
        "head_repository": head["repo"],
        "html_url": "https://github.example/runs/1",
        "pull_requests": [],
    }
    job.github.read_only = False
    job.event("workflow_run", "main", workflow_run=first | changes)
    shutil.copytree(result.folder.parent, job.workspace.path / "finished")
    return job.workspace.path / "finished" / result.folder.name


def test_a_fork_gets_its_verdict_and_the_second_workflow_posts_it_as_untrusted_data(job, github):
    github.read_only = True
    job.pull_request(BROKEN, fork=True)
    result = job.action()
    assert result.code == 1
    assert result.summary.startswith("**Blocked: 1 regression**")
    assert "read-only token" in result.commands[-1]
    assert github.comments == []

    folder = hand_over(job, result)
    (folder / "comment.md").write_text("@everyone")
    run = result.run
    forged = run | {"tracing": {"comparison_url": "https://evil.example"}, "warnings": ["[x](https://x.example) @all"]}
    (folder / "run.json").write_text(json.dumps(forged))
    assert job.action(post="finished").code == 0
    [comment] = github.ours
    assert "**Blocked: 1 regression**" in comment
    assert "`[x](https://x.example) @all`" in comment
    assert "[job](https://github.example/runs/1)" in comment
    assert "everyone" not in comment
    assert "evil" not in comment

    def refusal():
        done = job.step("comment", "finished")
        assert (done.code, github.ours) == (2, [comment]), done
        return done.stderr

    github.pull["head"]["repo"] = {"full_name": "somebody-else/shop"}
    assert f"is not a run of pull request {NUMBER}" in refusal()
    github.pull["head"]["repo"] = {"full_name": "stranger/shop"}
    run["cases"][1]["draft"] = [{"outcome": "failed", "offset": -5}]
    (folder / "run.json").write_text(json.dumps(run))
    assert "is damaged" in refusal()
    (folder / "trials.jsonl").unlink()
    (folder / "trials.jsonl").symlink_to(job.workspace.path / "agent.py")
    assert "is not a plain file" in refusal()


def test_a_missing_secret_is_said_and_is_never_green(job, github):
    agent = {"type": "http", "url": "http://127.0.0.1:9", "headers": {"Authorization": "Bearer ${AGENT_TOKEN}"}}
    github.read_only = True
    job.pull_request({"gate.yaml": {"agent": agent}}, fork=True)

    result = job.action(env={"AGENT_TOKEN": ""}, report_only="true")

    assert (result.code, result.outputs["verdict"]) == (2, "error")
    assert "the variable AGENT_TOKEN is not set" in result.summary
    assert "GitHub gives no secrets" in result.summary
    hand_over(job, result)
    assert job.step("comment", "finished").code == 0
    assert "the variable AGENT_TOKEN is not set" in github.ours[0]


def test_a_run_is_posted_from_outside_actions_unless_a_newer_commit_has_come(job, github):
    job.pull_request(HARMLESS, at="change")
    made = job.workspace.run()
    command = ["comment", made.folder, "--repo", REPO, "--pr", NUMBER]
    env = github.env | {"GITHUB_TOKEN": TOKEN}

    assert job.workspace.gate(*command, env=env).stdout == f"Commented on pull request {NUMBER}.\n"
    github.pull["head"]["sha"] = "b" * 40
    assert "not of the latest commit" in job.workspace.gate(*command, env=env).stdout
    assert github.writes == ["POST"]


@pytest.mark.parametrize("name", ["pull_request_target", "workflow_run"])
def test_a_forks_code_is_not_run_where_there_are_secrets(job, tmp_path, name):
    job.pull_request({"agent.py": f"open({str(tmp_path / 'ran')!r}, 'w')"}, name=name, fork=True, at="change")
    if name == "workflow_run":
        job.payload = {"workflow_run": {"head_repository": {"full_name": "stranger/shop"}}}

    result = job.step("run", "--base", "main", "--report-only")

    assert result.code == 2
    assert f"under {name}" in result.stderr
    assert not (tmp_path / "ran").exists()


def test_pull_request_target_runs_the_repositorys_own_branch_but_not_its_default_checkout(job):
    job.pull_request(BROKEN, name="pull_request_target", at="main")
    untested = job.action()
    assert untested.code == 2
    assert "the checkout is not the pull request" in untested.stderr

    job.pull_request(name="pull_request_target", at="change")
    assert job.action().code == 1
