"""The event that started this job: what it says, whether it is safe to run under, and its base commit."""

import contextlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from gate.changes.base import branch_point, have_commit, merge_base
from gate.changes.git import Repo
from gate.core.errors import CannotTell, refuse
from gate.core.json_data import dig
from gate.integrations.github.api import PullRequest

_PULL_REF = re.compile(r"refs/pull/([0-9]+)/")
_QUEUED = re.compile(r"gh-readonly-queue/.+/pr-([0-9]+)-[0-9a-f]+$")
_CHECK_OUT_HEAD = "check it out with `ref: ${{ github.event.pull_request.head.sha }}`, or run on `pull_request`"


@dataclass(frozen=True)
class GitHubEvent:
    name: str
    repo: str
    payload: Any
    env: Mapping[str, str]

    @classmethod
    def read(cls, env: Mapping[str, str]) -> "GitHubEvent":
        payload = None
        if path := env.get("GITHUB_EVENT_PATH"):
            try:
                payload = json.loads(Path(path).read_bytes())
            except (OSError, ValueError) as error:
                remedy = "in a container of your own, mount the file that GITHUB_EVENT_PATH names"
                raise CannotTell(f"the event cannot be read ({error}); {remedy}") from error
        repo = env.get("GITHUB_REPOSITORY") or dig(payload, "repository", "full_name") or ""
        return cls(env.get("GITHUB_EVENT_NAME", ""), repo, payload, env)

    def text(self, *keys: str) -> str:
        return str(dig(self.payload, *keys) or "")

    @cached_property
    def pull(self) -> PullRequest | None:
        """The pull request as it was at the time of the event. A job that is run again sees the same old data."""
        in_ref = _PULL_REF.match(self.env.get("GITHUB_REF", ""))
        number = dig(self.payload, "number") or (int(in_ref[1]) if in_ref else None)
        pull = PullRequest.of(dig(self.payload, "pull_request"), number)
        return pull and replace(pull, base_ref=pull.base_ref or self.env.get("GITHUB_BASE_REF", ""))

    @property
    def number(self) -> int | None:
        """The pull request's number, which is also found for a merge-queue event."""
        if self.pull:
            return self.pull.number
        queued = _QUEUED.search(self.text("merge_group", "head_ref") or self.env.get("GITHUB_REF", ""))
        return int(queued[1]) if queued and self.name == "merge_group" else None

    @property
    def head_sha(self) -> str | None:
        """The pull request's own commit, not the test merge. None if the checked-out commit should be used."""
        return (self.pull and self.pull.head_sha) or None

    @property
    def branch(self) -> str | None:
        return (self.pull.head_ref if self.pull else self.env.get("GITHUB_REF_NAME")) or None

    @property
    def from_fork(self) -> bool:
        head = self.pull.head_repo if self.pull else self.text("workflow_run", "head_repository", "full_name")
        return bool(self.pull or self.name == "workflow_run") and str(head).lower() != self.repo.lower()

    @property
    def read_only(self) -> bool:
        """Whether GitHub gives this job no secrets, and a token that cannot write."""
        return self.name == "pull_request" and (self.from_fork or self.env.get("GITHUB_ACTOR") == "dependabot[bot]")

    @property
    def changes_a_label(self) -> bool:
        return self.text("action") in ("labeled", "unlabeled")

    @property
    def labels_merged_pull(self) -> bool:
        """Whether a label was set on, or taken off, a pull request that is already merged."""
        return self.changes_a_label and bool(dig(self.payload, "pull_request", "merged"))

    @property
    def may_reuse_a_result(self) -> bool:
        """Whether a label started this job. Whoever runs a job again asks for new trials."""
        is_first_attempt = self.env.get("GITHUB_RUN_ATTEMPT", "1") == "1"
        return self.name == "pull_request" and self.changes_a_label and is_first_attempt and bool(self.head_sha)

    @property
    def run_id(self) -> int:
        """The workflow run's id. It increases with each event, and stays the same when a job is run again."""
        given = self.text("workflow_run", "id") or self.env.get("GITHUB_RUN_ID", "")
        return int(given) if given.isdecimal() else 0

    @property
    def url(self) -> str | None:
        """The address of this workflow run."""
        server = self.env.get("GITHUB_SERVER_URL", "").rstrip("/")
        own = self.env.get("GITHUB_RUN_ID")
        return f"{server}/{self.repo}/actions/runs/{own}" if server and own else None


def refuse_unsafe(event: GitHubEvent, repo: Repo | None) -> None:
    """Refuse a fork's code under the two events that give it the repository's secrets and a token that writes."""
    remedy = "run gate on `pull_request`, and post its comment from `workflow_run` with `gate comment`"
    if event.name == "pull_request_target" and event.from_fork:
        raise refuse("a fork's code is not run under pull_request_target, where it could read your secrets", remedy)
    if event.name == "workflow_run" and event.from_fork:
        raise refuse("nothing is run for a fork under workflow_run, where its code could read your secrets", remedy)
    if event.name == "pull_request_target" and event.pull and repo and not _is_checked_out(repo, event.pull):
        raise refuse("the checkout is not the pull request, so its change would go untested", _CHECK_OUT_HEAD)


def refuse_history_of_a_change(event: GitHubEvent) -> None:
    """An update has no verdict, so on a change it would pass the check untested, and store the draft as main."""
    if event.pull or event.name in ("pull_request", "pull_request_target", "merge_group"):
        remedy = "set it only on `push` and `schedule`, as the workflow of `gate init` does"
        raise refuse(f"the input `update-history` is set on {event.name}, so the change would go untested", remedy)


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
        return _of_merge_group(repo, event)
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


def _of_merge_group(repo: Repo, event: GitHubEvent) -> str:
    """The target branch. The event's `base_sha` includes the entries ahead, which a queue may merge untested."""
    if branch := event.text("merge_group", "base_ref").removeprefix("refs/heads/"):
        base = branch_point(repo, branch)
        if base != repo.commit("HEAD"):  # otherwise the job is run again, after its entry was merged
            return base
    return have_commit(repo, event.text("merge_group", "base_sha"))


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
