"""Whether the label gate:accept covers the commit under test.

GitHub records when a label was set, but not on which commit, and a commit's own dates are its author's to choose.
So the label counts only with proof, from GitHub's clock or from our own comment, that the commit was there first.
"""

from collections.abc import Iterator
from datetime import datetime
from urllib.parse import urlencode

from gate.publish.github_api import Api, GitHubError, Pull, dig
from gate.publish.github_comment import own_comments
from gate.publish.github_event import Event

LABEL = "gate:accept"


def covers(api: Api, event: Event, number: int) -> bool | None:
    """None where the pull request does not have the label now."""
    live = api.pull(number)
    if LABEL not in live.labels:
        return None
    seen = event.pull
    action = event.text("action")
    if seen and action == "labeled" and event.text("label", "name").lower() == LABEL:
        return True
    if seen and action == "opened" and LABEL in seen.labels:
        return True
    commit = seen.head_sha if seen else live.head_sha  # a push takes a pull request out of the merge queue
    if any(posted.marker.accepted and posted.marker.commit == commit for posted in own_comments(api, number)):
        return True
    labelled = _labelled_at(api, number) if commit == live.head_sha else None
    return labelled is not None and any(moment < labelled for moment in _times_as_head(api, seen, live))


def _labelled_at(api: Api, number: int) -> datetime | None:
    """When the label was last set. None where a forced push came later, which may have brought back an old commit."""
    labelled = None
    for item in api.pages(f"/issues/{number}/events"):
        if dig(item, "event") == "labeled" and str(dig(item, "label", "name")).lower() == LABEL:
            labelled = _moment(dig(item, "created_at"))
        elif dig(item, "event") == "head_ref_force_pushed":
            labelled = None
    return labelled


def _times_as_head(api: Api, seen: Pull | None, live: Pull) -> Iterator[datetime]:
    """Moments at which the pull request already had its present commit."""
    if seen and (moment := _moment(seen.updated_at)):
        yield moment
    query = urlencode({"head_sha": live.head_sha, "event": "pull_request"})
    try:
        for run in api.pages("/actions/runs", query, "workflow_runs"):
            origin = dig(run, "head_sha"), dig(run, "head_branch"), dig(run, "head_repository", "full_name")
            if origin == (live.head_sha, live.head_ref, live.head_repo) and (moment := _moment(run.get("created_at"))):
                yield moment
    except GitHubError as error:
        if error.status not in (403, 404):  # without `actions: read` there is just no such proof
            raise


def _moment(text: object) -> datetime | None:
    try:
        return datetime.fromisoformat(str(text)).astimezone()
    except ValueError:
        return None
