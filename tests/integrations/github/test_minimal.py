"""A server with few of GitHub's routes, and events with few of its fields."""

import pytest

from gate.integrations.github.api import GitHubApi, GitHubError
from gate.integrations.github.event import GitHubEvent
from gate.integrations.github.label import covers
from tests.integrations.github.test_comment import said, say
from tests.support.github import BROKEN, NUMBER, REPO, TOKEN
from tests.support.server import Response

LABEL = {"name": "gate:accept"}


def know_only_comments(github, **routes):
    def answer(asked):
        for route, response in routes.items():
            if f"/{route}" in asked.path:
                return response
        return None if "/comments" in asked.path else Response({"message": "Not Found"}, 404)

    github.interfere = answer


@pytest.mark.parametrize("login", ["a-person", "our-app[bot]"])
def test_the_comment_is_known_again_where_nothing_says_whose_the_token_is(github, login):
    know_only_comments(github)
    github.login = login
    early = github.add_comment("hello", "stranger")
    say(github, "one")
    copied = early["body"] = github.ours[0]
    say(github, "two")
    say(github, "three")

    assert (said(github), early["body"]) == (["three"], copied)


def test_a_server_that_names_no_authors_gets_one_comment_and_a_deleted_users_is_not_ours(github):
    know_only_comments(github)
    say(github, "one")
    del github.comments[0]["user"]
    github.add_comment(github.comments[0]["body"], "stranger")
    say(github, "two")
    assert github.writes == ["POST", "PATCH"]

    github.comments[0]["user"] = None
    say(github, "three")
    assert github.writes[2:] == ["POST"]


def test_the_label_works_when_set_and_lapses_on_the_next_push(job, github):
    know_only_comments(github)
    job.pull_request(BROKEN)
    github.pull["labels"] = [LABEL]
    job.pull_request(action="labeled", label=LABEL)
    assert job.action().code == 0

    job.pull_request({"more.py": ""})
    assert job.action().code == 1
    [comment] = github.ours
    assert "covers only the commit on which it was set" in comment


def label_covers(github, labels=(), **payload):
    payload = {
        "action": "labeled",
        "pull_request": {"number": NUMBER, "head": {"sha": "a"}, "labels": labels},
    } | payload
    with GitHubApi(github.env, REPO, TOKEN) as api:
        return covers(api, GitHubEvent("pull_request", REPO, payload, {}), NUMBER)


@pytest.mark.parametrize(
    ("routes", "event", "expected"),
    [
        ({}, {"label": LABEL}, True),
        ({}, {"labels": [LABEL]}, True),
        ({}, {"labels": [LABEL, {"name": "bug"}]}, False),
        ({"labels": Response([LABEL])}, {"label": LABEL}, True),
        ({"labels": Response([])}, {"label": LABEL}, None),
        ({"labels": Response([LABEL])}, {"action": "synchronize"}, False),
        ({"pulls": Response({"head": {"sha": "a"}, "labels": [LABEL]})}, {"action": "synchronize"}, False),
    ],
)
def test_the_best_source_of_labels_decides(github, routes, event, expected):
    know_only_comments(github, **routes)
    assert label_covers(github, **event) is expected


def test_the_event_does_not_stand_in_for_labels_that_we_may_not_read(github):
    know_only_comments(github, labels=Response({}, 403))
    with pytest.raises(GitHubError, match="403"):
        label_covers(github, label=LABEL)


def test_an_event_without_commits_still_gets_its_baseline_and_comment(job, github):
    know_only_comments(github)
    job.pull_request(BROKEN, at="change")
    job.payload = {"pull_request": {}}
    job.env = {"GITHUB_REF": f"refs/pull/{NUMBER}/merge", "GITHUB_BASE_REF": "main"}

    assert job.step("run", "--out", "out").code == 1
    assert job.step("comment", "out").code == 0
    assert github.writes == ["POST", "PATCH"]
    assert "**Blocked: 1 regression**" in github.ours[0]
