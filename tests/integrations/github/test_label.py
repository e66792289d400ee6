"""gate:accept is read live, covers the commit on which it was set, and carries into the merge queue."""

import pytest

from gate.integrations.github.api import GitHubApi
from gate.integrations.github.event import GitHubEvent
from gate.integrations.github.label import covers
from tests.support.github import BROKEN, NUMBER, REPO, TOKEN
from tests.support.server import Response

LABEL = {"name": "gate:accept"}
EARLY, LABELLED, LATE = (f"2026-01-01T{hour}:00:00Z" for hour in (10, 11, 12))


def set_label(github):
    github.pull["labels"] = [LABEL]
    github.events.append({"event": "labeled", "label": LABEL, "created_at": LABELLED})


def test_it_accepts_its_commit_and_the_queue_and_not_the_next_commit(job, github):
    job.pull_request(BROKEN)
    set_label(github)
    github.pull["updated_at"] = LABELLED
    job.pull_request(action="labeled", label=LABEL)
    labelled = job.action()
    assert (labelled.code, labelled.run["accepted"][0]["rule"]) == (0, "regression"), labelled
    assert "**Accepted:** 1 case regressed" in github.ours[0]

    main = job.origin.git("rev-parse", "main")
    queue = {"base_sha": main, "head_ref": f"refs/heads/gh-readonly-queue/main/pr-{NUMBER}-{main}"}
    job.event("merge_group", job.test_merge(), merge_group=queue)
    queued = job.action()
    assert (queued.code, queued.run["context"]["base_sha"], queued.outputs["regressed"]) == (0, main, "1"), queued
    assert github.writes == ["POST"]

    github.pull["updated_at"] = LATE
    job.pull_request({"more.py": ""})
    later = job.action()
    assert later.code == 1
    assert "covers only the commit on which it was set" in github.ours[0]


def test_a_label_that_cannot_be_read_does_not_apply(job, github):
    job.pull_request(BROKEN)
    set_label(github)
    job.pull_request(action="labeled", label=LABEL)
    github.interfere = lambda _: Response({}, 503)
    result = job.action()

    assert result.code == 1
    assert "gate:accept could not be read" in result.summary


def run_of(created_at, **changes):
    run = {"head_sha": "a", "head_branch": "change", "head_repository": {"full_name": REPO}, "created_at": created_at}
    return run | changes


@pytest.mark.parametrize(
    ("payload", "live", "expected"),
    [
        pytest.param({"updated_at": EARLY}, {}, True, id="the job is run again once the label is set"),
        pytest.param({"action": "labeled", "label": LABEL}, {"labels": []}, None, id="removed since the event"),
        pytest.param({"action": "labeled", "label": {"name": "bug"}}, {}, False, id="another label, on a later commit"),
        pytest.param({"action": "opened"}, {}, True, id="opened with the label"),
        pytest.param({"updated_at": EARLY}, {"sha": "b"}, False, id="set on a later commit than this job's"),
        pytest.param({"action": "reopened"}, {"runs": [run_of(EARLY)]}, True, id="a run shows the commit came first"),
        pytest.param(None, {"runs": [run_of(LATE), run_of(EARLY)]}, True, id="queue, by a run"),
        pytest.param(None, {"runs": [run_of(LATE)]}, False, id="queue, pushed after the label"),
        pytest.param(None, {"runs": [run_of(EARLY, head_branch="x")]}, False, id="queue, an early run elsewhere"),
        pytest.param(None, {"runs": [run_of(EARLY)], "forced": True}, False, id="queue, forced back to an old commit"),
        pytest.param(None, {}, False, id="queue, no proof"),
    ],
)
def test_proof(github, payload, live, expected):
    def pull(sha, **more):
        return {"number": NUMBER, "head": {"sha": sha, "ref": "change", "repo": {"full_name": REPO}}, **more}

    github.pull = pull(live.get("sha", "a"))
    github.events += [{"event": "subscribed"}] * 120
    set_label(github)
    github.pull["labels"] = live.get("labels", [LABEL])
    github.events += [{"event": "head_ref_force_pushed"}] * live.get("forced", False)
    github.runs = live.get("runs")
    github.add_comment("<!-- gate key=k name= commit=a run=1 accepted=yes -->", "stranger")
    event = GitHubEvent("merge_group", REPO, {}, {})
    if payload is not None:
        seen = pull("a", labels=[LABEL], updated_at=payload.get("updated_at", LATE))
        event = GitHubEvent("pull_request", REPO, {"action": "synchronize", "pull_request": seen} | payload, {})

    with GitHubApi(github.env, REPO, TOKEN) as api:
        assert covers(api, event, NUMBER) is expected
