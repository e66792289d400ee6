"""Keeps one pull-request comment for each config and job. It is found by its author and a marker on its first line."""

import contextlib
import re
from dataclasses import dataclass, replace
from typing import Any

from gate.core.codec import digest
from gate.core.json_data import dig
from gate.core.run import Context
from gate.integrations.github.api import TRIES, GitHubApi, GitHubError

MOST_BYTES = 60_000
_MARKER = re.compile(r"<!-- gate key=(\w+) name=(\w*) commit=(\w*) run=([0-9]{1,20}) accepted=(yes|no) -->")
_JOB_TOKEN_LOGIN = "github-actions[bot]"
_AUTHORSHIP = "query($ids: [ID!]!) { nodes(ids: $ids) { ... on IssueComment { id viewerDidAuthor } } }"


@dataclass(frozen=True, slots=True)
class Marker:
    key: str  # a hash of the config's folder and the job, which are known even if the config cannot be read
    name: str  # a hash of the config's `name`, or empty if that is unknown
    commit: str
    run_id: int
    accepted: bool | None  # the accept label was set on this commit; None keeps the comment's current value

    @classmethod
    def of(cls, context: Context, name: str | None, run_id: int, accepted: bool | None) -> "Marker":
        commit = re.sub(r"\W", "", context.head_sha or "")[:64]
        return cls(digest([context.folder, context.job]), digest(name) if name else "", commit, run_id, accepted)

    def __str__(self) -> str:
        fields = f"key={self.key} name={self.name} commit={self.commit} run={self.run_id}"
        return f"<!-- gate {fields} accepted={'yes' if self.accepted else 'no'} -->"


@dataclass(frozen=True, slots=True)
class PostedComment:
    id: int
    marker: Marker
    signed: bool


def own_comments(api: GitHubApi, number: int) -> list[PostedComment]:
    """Anyone can paste a marker, so only the comments that this token's owner wrote count."""
    marked = []
    for comment in api.pages(f"/issues/{number}/comments"):
        if (found := _MARKER.match(str(dig(comment, "body")))) and isinstance(comment.get("id"), int):
            marker = Marker(found[1], found[2], found[3], int(found[4]), found[5] == "yes")
            signed = comment["body"].startswith(_signature(api, comment["id"]), found.end())
            marked.append((comment | {"body": ""}, PostedComment(comment["id"], marker, signed)))
    ours = _ours(api, [comment for comment, _ in marked])
    return [posted for comment, posted in marked if posted.signed or comment in ours]


def _signature(api: GitHubApi, comment_id: int) -> str:
    """Proves that we wrote a comment, on a server that cannot say who owns the token."""
    return f"<!-- seal={api.signature(comment_id)} -->"


def _ours(api: GitHubApi, comments: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The comments that we wrote. If a server omits `user`, which GitHub never does, the marker alone counts."""
    named = [comment for comment in comments if "user" in comment]
    return [comment for comment in comments if "user" not in comment] + (_authored(api, named) if named else [])


def _authored(api: GitHubApi, comments: list[dict[str, Any]]) -> list[dict[str, Any]]:
    if login := api.login():
        return [comment for comment in comments if dig(comment, "user", "login") == login]
    of_apps = [comment for comment in comments if str(dig(comment, "user", "login")).endswith("[bot]")][:100]
    nodes = dig(api.query(_AUTHORSHIP, ids=[it.get("node_id") for it in of_apps]), "nodes") if of_apps else None
    if not isinstance(nodes, list):
        return [comment for comment in of_apps if dig(comment, "user", "login") == _JOB_TOKEN_LOGIN]
    authored = [dig(node, "id") for node in nodes if dig(node, "viewerDidAuthor")]
    return [comment for comment in of_apps if comment.get("node_id") in authored]


def post(api: GitHubApi, number: int, marker: Marker, text: str) -> str:
    """Creates or updates the comment. Returns a sentence that says what was done."""
    if len(text.encode()) + len(str(marker) + _signature(api, 0)) + 2 > MOST_BYTES:
        raise GitHubError(f"the comment would be over {MOST_BYTES:,} bytes")
    found: list[PostedComment] = []

    def should_look_again(error: GitHubError) -> bool:
        """The old comment may just have been deleted. A new one may be there although its answer was lost."""
        return error.status == 404 if found else error.transient

    for attempt in api.retrying(should_look_again, TRIES):
        found = _comments_to_update(own_comments(api, number), marker)
        with attempt:
            if not found:
                _create(api, number, str(marker), text)
            elif not _update(api, number, found, marker, text):
                return f"Left the comment on pull request {number} as it is, since there is a newer commit."
    if found:
        return f"Updated the comment on pull request {number}."
    with contextlib.suppress(GitHubError):  # another run may have made a comment at the same moment
        if len(found := _comments_to_update(own_comments(api, number), marker)) > 1:
            _update(api, number, found, marker, text)
    return f"Commented on pull request {number}."


def _update(api: GitHubApi, number: int, found: list[PostedComment], marker: Marker, text: str) -> bool:
    """Edits the oldest comment and deletes its duplicates. Returns False if a newer commit has a comment."""
    if any(_is_superseded(api, number, marker, comment.marker) for comment in found):
        _delete(api, [comment for comment in found if comment.marker.commit == marker.commit])
        return False
    oldest, *others = found
    kept = any(comment.marker.accepted and comment.marker.commit == marker.commit for comment in found)
    line = str(replace(marker, accepted=kept) if marker.accepted is None else marker)
    _edit(api, oldest.id, line, text, signed=oldest.signed)
    _delete(api, others)
    return True


def _delete(api: GitHubApi, comments: list[PostedComment]) -> None:
    for comment in comments:
        with contextlib.suppress(GitHubError):  # the other run may have deleted it, and the next one tries again
            api.request("DELETE", f"/issues/comments/{comment.id}")


def _create(api: GitHubApi, number: int, line: str, text: str) -> None:
    created = api.request("POST", f"/issues/{number}/comments", {"body": f"{line}\n\n{text}"})
    if isinstance(dig(created, "id"), int) and dig(created, "user", "login") != _JOB_TOKEN_LOGIN:
        with contextlib.suppress(GitHubError):  # the comment exists, so a failure here must not cause a retry
            if not _ours(api, [created]):
                _edit(api, created["id"], line, text, signed=True)


def _edit(api: GitHubApi, comment_id: int, line: str, text: str, *, signed: bool) -> None:
    signature = _signature(api, comment_id) if signed else ""
    api.request("PATCH", f"/issues/comments/{comment_id}", {"body": f"{line}{signature}\n\n{text}"})


def _comments_to_update(comments: list[PostedComment], marker: Marker) -> list[PostedComment]:
    """This run's comment and its duplicates, oldest first. If either side lacks the config's name, any name matches."""
    same_key = [comment for comment in comments if comment.marker.key == marker.key]
    named = [comment for comment in same_key if comment.marker.name == marker.name]
    return named or [it for it in same_key if not (it.marker.name and marker.name)][:1]


def _is_superseded(api: GitHubApi, number: int, ours: Marker, theirs: Marker) -> bool:
    if ours.commit == theirs.commit:
        return False
    with contextlib.suppress(GitHubError):
        return api.pull(number).head_sha != ours.commit
    return theirs.run_id > ours.run_id
