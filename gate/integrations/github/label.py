"""Whether the label gate:accept covers the commit under test.

GitHub records when a label was set, but not on which commit, and a commit's own dates are its author's to choose.
So the label counts only with proof, from GitHub's clock or from our own comment, that the commit was there first.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from gate.core.json_data import dig
from gate.integrations.github.api import GitHubApi, GitHubError, PullRequest
from gate.integrations.github.comment import own_comments
from gate.integrations.github.event import GitHubEvent

LABEL = "gate:accept"


def covers(api: GitHubApi, event: GitHubEvent, number: int) -> bool | None:
    """Whether the label was set on the commit under test. None if the pull request does not have the label now."""
    live, labels = _current_state(api, event, number)
    if LABEL not in labels:
        return None
    at_event = event.pull
    if _is_set_by(event) or (at_event and event.text("action") == "opened" and LABEL in at_event.labels):
        return True
    tested = at_event or live  # a push takes a pull request out of the merge queue
    if not (commit := tested and tested.head_sha):
        return False
    if any(posted.marker.accepted and posted.marker.commit == commit for posted in own_comments(api, number)):
        return True
    if live is None or commit != live.head_sha:
        return False
    labelled = _labelled_at(api, number)
    return labelled is not None and any(time < labelled for time in _times_as_head(api, at_event, live))


def _current_state(api: GitHubApi, event: GitHubEvent, number: int) -> tuple[PullRequest | None, Sequence[str]]:
    """The current pull request, if available, and its labels. The event's labels are the last resort."""
    try:
        live = api.pull(number)
        return live, live.labels
    except GitHubError as error:
        if error.transient:
            raise
    try:
        return None, [str(dig(label, "name")).lower() for label in api.pages(f"/issues/{number}/labels")]
    except GitHubError as error:
        if error.status != 404 or event.pull is None:
            raise
    return None, [LABEL] if _is_set_by(event) else event.pull.labels


def _is_set_by(event: GitHubEvent) -> bool:
    """Whether this event set our label. If it names no label, ours must be the pull request's only one."""
    if event.pull is None or event.text("action") != "labeled":
        return False
    named = event.text("label", "name").lower()
    return named == LABEL if named else event.pull.labels == (LABEL,)


def _labelled_at(api: GitHubApi, number: int) -> datetime | None:
    """When the label was last set. None if a force push came later, since that may have restored an old commit."""
    labelled = None
    for item in _if_readable(api.pages(f"/issues/{number}/events")):
        if dig(item, "event") == "labeled" and str(dig(item, "label", "name")).lower() == LABEL:
            labelled = _parse_time(dig(item, "created_at"))
        elif dig(item, "event") == "head_ref_force_pushed":
            labelled = None
    return labelled


def _times_as_head(api: GitHubApi, at_event: PullRequest | None, live: PullRequest) -> Iterator[datetime]:
    """Times at which the pull request's head was already its current commit."""
    if at_event and (time := _parse_time(at_event.updated_at)):
        yield time
    for run in _if_readable(api.pull_request_runs(live.head_sha)):
        origin = dig(run, "head_sha"), dig(run, "head_branch"), dig(run, "head_repository", "full_name")
        if origin == (live.head_sha, live.head_ref, live.head_repo) and (time := _parse_time(run.get("created_at"))):
            yield time


def _if_readable(items: Iterator[Any]) -> list[Any]:
    """The items, or an empty list if the token lacks the permission or the server lacks the route."""
    try:
        return list(items)
    except GitHubError as error:
        if error.status not in (403, 404):
            raise
        return []


def _parse_time(text: object) -> datetime | None:
    try:
        return datetime.fromisoformat(str(text)).astimezone()
    except ValueError:
        return None
