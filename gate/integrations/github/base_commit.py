"""Finds the base commit for each kind of GitHub event."""

import contextlib

from gate.changes.base import branch_point, have_commit, merge_base
from gate.changes.git import Repo
from gate.core.errors import CannotTell, refuse
from gate.integrations.github.api import PullRequest
from gate.integrations.github.event import GitHubEvent

_CHECK_OUT_HEAD = "check it out with `ref: ${{ github.event.pull_request.head.sha }}`, or run on `pull_request`"


def refuse_unsafe(event: GitHubEvent, repo: Repo | None) -> None:
    """Refuse a fork's code under the two events that give it the repository's secrets and a token that writes."""
    remedy = "run gate on `pull_request`, and post its comment from `workflow_run` with `gate comment`"
    if event.name == "pull_request_target" and event.from_fork:
        raise refuse("a fork's code is not run under pull_request_target, where it could read your secrets", remedy)
    if event.name == "workflow_run" and event.from_fork:
        raise refuse("nothing is run for a fork under workflow_run, where its code could read your secrets", remedy)
    if event.name == "pull_request_target" and event.pull and repo and not _is_checked_out(repo, event.pull):
        raise refuse("the checkout is not the pull request, so its change would go untested", _CHECK_OUT_HEAD)


def base_commit(event: GitHubEvent, repo: Repo | None, warnings: list[str]) -> str | None:
    """The base commit, fetched if need be. Gives None if the event has no change, so that every case runs."""
    if repo is None:
        if event.pull or event.name == "merge_group":
            remedy = "run actions/checkout first, with git installed; without git it only unpacks an archive"
            raise CannotTell(f"the base commit cannot be had, as the workspace is not a git repository; {remedy}")
        return None
    if event.pull:
        return _of_pull_request(repo, event.pull, warnings)
    if event.name == "merge_group":
        return have_commit(repo, event.text("merge_group", "base_sha"))
    return _of_push(repo, event, warnings) if event.name == "push" else None


def _is_checked_out(repo: Repo, pull: PullRequest) -> bool:
    if not pull.head_sha or pull.head_sha in (repo.commit("HEAD"), *repo.parents("HEAD")):
        return True
    return repo.ask("merge-base", "--is-ancestor", "--end-of-options", pull.head_sha, "HEAD") is not None


def _of_pull_request(repo: Repo, pull: PullRequest, warnings: list[str]) -> str | None:
    """The event's `base.sha` is a last resort: it can be hours old, and other people's commits would count."""
    parents = repo.parents("HEAD")
    if parents[1:] == [pull.head_sha]:
        return have_commit(repo, parents[0])  # GitHub's test merge
    if not (pull.head_sha or pull.base_sha or pull.base_ref):
        warnings.append("the event names no commit, so every case runs")
        return None
    head = repo.commit("HEAD")
    base = head
    with contextlib.suppress(CannotTell):
        base = branch_point(repo, pull.base_ref) if pull.base_ref else None
    if base is None or base == head:  # the branch is gone, or the pull request has since been merged into it
        if not pull.base_sha:
            raise CannotTell("the event names no base commit; give one with the input `base`")
        base = merge_base(repo, pull.base_sha)
    if not _is_checked_out(repo, pull):
        if base == head or head == repo.commit(f"origin/{pull.base_ref}"):
            raise refuse("the checkout is the base branch, so the change would go untested", "remove checkout's `ref`")
        warnings.append(f"the checkout is not the pull request's commit {pull.head_sha[:7]}, nor a merge of it")
    return base


def _of_push(repo: Repo, event: GitHubEvent, warnings: list[str]) -> str | None:
    ref = event.text("ref") or event.env.get("GITHUB_REF", "")
    default = event.text("repository", "default_branch")
    before = event.text("before") if event.text("before").strip("0") else None
    if ref.startswith("refs/tags/"):
        return None
    if before and not event.text("forced"):
        return have_commit(repo, before)
    try:
        if default and ref != f"refs/heads/{default}":
            return branch_point(repo, default)  # a new or rewritten branch: all that it adds
        return have_commit(repo, before) if before else None
    except CannotTell:
        warnings.append("this push has no earlier commit that can be fetched, so every case runs")
        return None
