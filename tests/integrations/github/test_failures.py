"""However a job ends, no earlier comment is left standing and no second one appears."""

import json
import shutil

import pytest

from tests.support.github import BROKEN, CONFIG, FILES, HARMLESS, TOKEN, Job


@pytest.fixture
def sharded(project, github):
    """Two shards of a config in a subfolder, against a target. Only the first is report-only."""
    files = FILES | {"gate.yaml": CONFIG | {"targets": {"stage": {"function": "agent:reply"}}}}
    project.commit({f"bot/{name}": content for name, content in files.items()})
    job = Job(project, github)
    job.pull_request({"bot/answers.json": BROKEN["answers.json"]})
    for index in (1, 2):
        job.action(config="bot", target="stage", shard=f"{index}/2", out=f"shards/{index}", report_only=index == 1)
    return job


def test_every_end_of_a_merge_takes_over_its_one_comment(sharded, github):
    shards = sharded.workspace.path / "shards"

    def merge(*more, out="merged"):
        code = sharded.step("merge", "shards", "--out", out, *more).code
        [comment] = github.ours
        return code, comment.split("**")[1].partition(":")[0]

    assert merge() == (1, "Blocked")

    plan = shards / "1/plan.json"
    sound = plan.read_text()
    plan.write_text(json.dumps(json.loads(sound) | {"subjects": []}))
    with sharded.workspace.start("merge", "shards", env=sharded.environment() | {"GITHUB_TOKEN": TOKEN}) as crash:
        crash.communicate(timeout=100)
    assert (crash.returncode, ["gate itself crashed" in comment for comment in github.ours]) == (3, [True])
    plan.write_text(sound)

    shutil.move(shards / "2", shards.parent / "aside")
    assert merge() == (2, "Not run")
    shutil.move(shards.parent / "aside", shards / "2")

    (shards.parent / "stuck/run.json").mkdir(parents=True)
    assert merge("--report-only", out="stuck") == (0, "Could not tell")

    for plan in shards.glob("*/plan.json"):
        plan.unlink()
    assert merge() == (2, "Not run")


def test_a_merge_is_report_only_if_all_its_shards_are(job):
    job.pull_request(BROKEN)
    job.action(shard="1/1", out="shards/1", report_only=True)
    merged = job.action(merge="shards")

    assert (merged.code, merged.outputs["verdict"]) == (0, "block")


def test_a_deleted_config_takes_over_its_comment(project, github):
    project.commit({f"bot/{name}": content for name, content in FILES.items()})
    job = Job(project, github)
    job.pull_request({"bot/answers.json": HARMLESS["answers.json"]})
    assert job.action(config="bot").code == 0
    shutil.rmtree(job.workspace.path / "bot")

    assert job.action(config="bot").code == 2
    [comment] = github.ours
    assert "**Not run" in comment


@pytest.mark.parametrize("command", [("load", "--report-only"), ("baseline",)], ids=lambda words: words[0])
def test_no_command_runs_a_forks_code_under_pull_request_target(job, tmp_path, command):
    agent = f"open({str(tmp_path / 'ran')!r}, 'w')\ndef reply(request): return 'hello refund'"
    files = {"agent.py": agent, "gate.yaml": CONFIG | {"baseline": {"file": "baseline.json"}}}
    job.pull_request(files, name="pull_request_target", fork=True)
    result = job.step(*command)

    assert (result.code, (tmp_path / "ran").exists()) == (2, False)
    assert "a fork's code is not run" in result.stderr
