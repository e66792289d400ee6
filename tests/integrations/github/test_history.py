"""The input `update-history`, which keeps main's history for the pull requests."""

import shutil

import pytest

from tests.support.github import BROKEN, CONFIG, FILES, HARMLESS, Job
from tests.support.replayed_shop import REFACTOR, commit_with_history, repeating_model
from tests.support.server import unused_url


def test_a_push_replays_the_night_plays_live_and_a_pull_request_pays_nothing(project, github, serve):
    """Main always fails one of its cases, which turns none of these jobs red."""
    model = serve(repeating_model())
    commit_with_history(project, model)
    job = Job(project, github)
    job.env = project.env

    def play(**inputs):
        """Gives the result and the number of paid calls. The history comes from the job before, as from a cache."""
        if history.exists():
            shutil.copytree(history, job.workspace.path / ".gate/history")
        model.requests.clear()
        result = job.action(**inputs)
        assert result.code == 0, result
        shutil.copytree(job.workspace.path / ".gate/history", history, dirs_exist_ok=True)
        return result, len(model.requests)

    history = project.path.parent / "cache"
    job.event("push", "main")
    first, paid = play(update_history="replay")
    assert (first.outputs, paid) == ({"cases": "3", "cost": "1.8", "out": "gate-results/run"}, 15)
    assert "Stored 15 trials of 3 cases" in first.summary

    project.commit({"README.md": "Hello"})
    job.event("push", "main")
    pushed, paid = play(update_history="replay", repeat=2)
    assert (pushed.outputs["cost"], paid, pushed.commands) == ("0", 0, [])

    job.event("schedule", "main")
    assert play(update_history="live", repeat=2)[1] == 6
    assert github.server.requests == []

    job.pull_request(REFACTOR)
    gated, paid = play(update_history="false")
    assert (gated.outputs["verdict"], paid) == ("pass", 0)


def test_a_bad_night_of_the_only_case_is_no_failure_but_an_agent_that_stays_broken_is(project, github, serve):
    replies = iter(["yes", "no", "yes", "no", "yes", *["no"] * 3, "yes"])
    agent = serve(lambda _: {"reply": next(replies, "no")})
    deployed = {"agent": {"type": "http", "url": unused_url()}, "baseline": {"agent": {"url": agent.url}}}
    project.commit({"gate.yaml": deployed, "cases/one.yaml": "turns: [{user: x, expect: {contains: 'yes'}}]"})
    job = Job(project, github)
    job.event("schedule", "main")
    assert job.action(update_history="replay").code == 0

    assert (job.action(update_history="live").code, len(agent.requests)) == (0, 9)
    assert (job.action(update_history="live").code, len(agent.requests)) == (3, 19)


@pytest.mark.parametrize("event", ["pull_request", "merge_group"])
def test_an_update_cannot_pass_the_check_of_a_change(job, event):
    job.pull_request(BROKEN)
    if event == "merge_group":
        job.event(event, job.test_merge())
    result = job.action(update_history="replay", report_only="true")

    assert (result.code, result.outputs["verdict"]) == (2, "error"), result
    assert "would go untested" in result.summary
    assert not (job.workspace.path / ".gate/history").exists()


@pytest.mark.parametrize(("report_only", "code"), [("false", 3), ("true", 0)])
def test_a_main_that_is_down_is_could_not_tell(project, github, report_only, code):
    deployed = {"agent": {"type": "http", "url": unused_url()}, "baseline": {"agent": {"url": unused_url()}}}
    project.commit(FILES | {"gate.yaml": deployed})
    job = Job(project, github)
    job.event("schedule", "main")
    result = job.action(update_history="live", report_only=report_only)

    assert (result.code, result.outputs["verdict"]) == (code, "error"), result
    assert "nothing was measured" in result.summary


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ({"agent": {"type": "http", "url": "http://127.0.0.1:9"}}, "set `baseline.agent`"),
        (CONFIG | {"baseline": {"file": "baseline.json"}}, "they use no history"),
    ],
)
def test_a_project_with_no_use_for_history_gets_a_warning_and_main_stays_green(project, github, config, said):
    project.commit(FILES | HARMLESS | {"gate.yaml": config})
    job = Job(project, github)
    job.event("push", "main")
    result = job.action(update_history="replay")

    assert (result.code, result.outputs) == (0, {}), result
    [warning] = result.commands
    assert warning.startswith("::warning")
    assert said in warning
