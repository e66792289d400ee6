"""One comment for each config and job, against a server with GitHub's pages, limits and faults."""

import itertools
import time

import pytest

from gate.core.run import Context
from gate.integrations.github.api import GitHubApi, GitHubError
from gate.integrations.github.comment import Marker, post
from tests.support.github import BOT, BROKEN, FILES, HARMLESS, NUMBER, REPO, TOKEN, Job
from tests.support.server import HANG_UP, Response


def marker(commit="a", run_id=1, name="shop", **context):
    return Marker.of(Context(**{"head_sha": commit, "job": "gate"} | context), name, run_id, False)


def say(github, text, seconds=60, **options):
    with GitHubApi(github.env, REPO, TOKEN, seconds) as api:
        return post(api, NUMBER, marker(**options), text)


def said(github):
    return [body.partition("\n\n")[2] for body in github.ours]


def first(number, method, answer):
    """Interferes with the first requests of one method."""
    counter = itertools.count()
    return lambda asked: answer(asked) if asked.method == method and next(counter) < number else None


@pytest.mark.parametrize("login", [BOT, "our-app[bot]", "a-person"])
def test_it_is_found_past_many_pages_and_is_never_somebody_elses(github, login):
    github.login = login
    forged = [github.add_comment(f"{marker()}\n\nforged", name) for name in ("stranger", "other-app[bot]")]
    for number in range(250):
        github.add_comment(f"comment {number}", "stranger")
    github.add_comment(f"> {marker()}\n\nquoted", login)

    say(github, "one")
    say(github, "two")

    assert said(github) == ["quoted", "two"]
    assert all(comment["body"].endswith("forged") for comment in forged)


def test_without_graphql_only_the_job_tokens_own_comment_counts(github):
    del github.env["GITHUB_GRAPHQL_URL"]
    github.add_comment(f"{marker()}\n\nforged", "other-app[bot]")
    say(github, "one")
    say(github, "two")

    assert said(github) == ["two"]
    assert github.comments[0]["body"].endswith("forged")


def test_each_config_name_and_job_has_its_own(github):
    keys = [{}, {"folder": "sales"}, {"job": "other"}, {"name": "second"}]
    for text in ("old", "new"):
        for key in keys:
            say(github, text, **key)

    assert said(github) == ["new"] * 4


@pytest.mark.parametrize(("ours", "theirs", "kept"), [("b", "b", "ours"), ("b", "a", "ours"), ("a", "b", "theirs")])
def test_two_runs_that_comment_at_once_leave_one_comment(github, ours, theirs, kept):
    def other_run(_):
        github.add_comment(f"{marker(theirs)}\n\ntheirs", BOT)

    github.pull = {"number": NUMBER, "head": {"sha": "b"}}
    github.interfere = first(1, "POST", other_run)
    say(github, "ours", commit=ours)

    assert said(github) == [kept]


def test_duplicates_are_deleted_but_no_other_comment(github):
    for text in ("one", "two", "three"):
        github.add_comment(f"{marker()}\n\n{text}", BOT)
    github.add_comment(f"{marker(name='sales')}\n\nsales", BOT)
    forged = github.add_comment(f"{marker()}\n\nforged", "stranger")
    say(github, "new")

    assert said(github) == ["new", "sales"]
    assert forged in github.comments


def test_a_label_on_a_merged_pull_request_changes_nothing(job):
    job.pull_request(HARMLESS)
    assert job.action().code == 0
    before = job.github.ours
    job.github.pull["merged"] = True
    job.pull_request(action="labeled", at="main", label={"name": "released"})

    result = job.action()
    job.step("run")

    assert (result.code, result.outputs, result.summary) == (0, {}, ""), result
    assert job.github.ours == before


def test_a_run_of_an_older_commit_leaves_it_alone(github):
    github.pull = {"number": NUMBER, "head": {"sha": "b"}}
    say(github, "of b", commit="b", run_id=2)
    assert "newer commit" in say(github, "of a", commit="a", run_id=3)
    github.pull = None  # it cannot be read, so the order of the runs decides
    assert "newer commit" in say(github, "of a", commit="a", run_id=1)
    assert said(github) == ["of b"]

    github.pull = {"number": NUMBER, "head": {"sha": "a"}}  # a forced push went back
    say(github, "of a", commit="a", run_id=1)
    assert said(github) == ["of a"]


def test_a_lost_answer_makes_no_second_comment(github):
    github.interfere = first(1, "POST", lambda asked: (github.respond(asked), HANG_UP)[1])
    say(github, "one")

    assert said(github) == ["one"]


def test_a_comment_deleted_meanwhile_is_made_anew(github):
    say(github, "one")
    github.interfere = first(1, "PATCH", lambda _: github.comments.clear())
    say(github, "two")

    assert said(github) == ["two"]


@pytest.mark.parametrize(
    "answer", [HANG_UP, Response("<html>", 502), Response('[{"id": 1')], ids=["reset", "502", "half"]
)
def test_passing_trouble_is_tried_again(github, answer):
    github.interfere = first(1, "GET", lambda _: answer)
    say(github, "one")

    assert said(github) == ["one"]


@pytest.mark.parametrize("status", [403, 429])
def test_a_rate_limit_is_waited_out(github, status):
    until = int(time.time()) + 1
    headers = {"retry-after": 1} if status == 429 else {"x-ratelimit-remaining": 0, "x-ratelimit-reset": until}
    github.interfere = first(1, "POST", lambda _: Response({}, status, headers))
    say(github, "one")

    assert time.time() >= until
    assert (said(github), github.writes) == (["one"], ["POST", "POST"])


@pytest.mark.parametrize(
    ("answer", "wait"),
    [
        (Response({}, 429, {"retry-after": 3600}), "3,600 s"),
        (Response({"message": "You have exceeded a secondary rate limit"}, 403), "60 s"),
    ],
)
def test_a_rate_limit_longer_than_our_patience_is_not_asked_again(github, answer, wait):
    github.interfere = lambda _: answer
    with pytest.raises(GitHubError, match=wait):
        say(github, "one", seconds=30)

    assert len(github.server.requests) == 1


def test_a_drip_is_given_up(github):
    github.interfere = lambda _: Response(time.sleep(0.1) or b" " for _ in range(40))

    with pytest.raises(GitHubError, match="did not answer"):
        say(github, "one", seconds=0.5)


def test_the_token_follows_neither_a_link_nor_a_redirect_to_another_server(github, serve):
    other = serve(lambda _: [])
    github.interfere = first(1, "GET", lambda _: Response([], headers={"link": f'<{other.url}/?page=2>; rel="next"'}))
    say(github, "one")
    assert other.requests == []

    github.interfere = first(1, "GET", lambda _: Response({}, 302, {"location": other.url}))
    say(github, "two")
    assert ["authorization" in asked.headers for asked in other.requests] == [False]


def test_two_configs_in_one_job_keep_their_own_comments_and_reports(project, github):
    project.commit({f"{agent}/{name}": content for agent in ("a", "b") for name, content in FILES.items()})
    job = Job(project, github)
    job.pull_request({"b/answers.json": BROKEN["answers.json"]})

    results = [job.action(config=config) for config in ("a", "b/gate.yaml")]

    assert [result.run["verdict"] for result in results] == ["pass", "block"]
    assert results[1].commands[0].startswith("::error file=b/cases/shop.yaml,")
    assert [text.split("**")[1] for text in said(github)] == ["Passed", "Blocked: 1 regression"]


def test_trouble_with_github_is_a_warning_and_leaves_the_verdict(job, github):
    job.pull_request(HARMLESS)
    github.interfere = lambda _: Response("<html>", 500)
    down = job.action()
    tokenless = job.step("run", env={})

    assert (down.code, tokenless.code) == (0, 0)
    assert down.commands == ["::warning title=gate::the comment was not posted: GitHub answered 500"]
    assert "map `GITHUB_TOKEN" in tokenless.commands[0]
    assert tokenless.summary.startswith("**Passed**")
