"""The event that started this job."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from gate.core.errors import CannotTell
from gate.core.events import dig
from gate.integrations.github.api import PullRequest

_PULL_REF = re.compile(r"refs/pull/([0-9]+)/")
_QUEUED = re.compile(r"gh-readonly-queue/.+/pr-([0-9]+)-[0-9a-f]+$")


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
