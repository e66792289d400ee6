"""For commands that run the agent's code and report nothing to GitHub: keeps a fork's code from the secrets."""

from collections.abc import Mapping

from gate.changes.git import Repo
from gate.core.request import RunRequest
from gate.runner.listener import Listener


def in_github_actions(env: Mapping[str, str]) -> bool:
    return env.get("GITHUB_ACTIONS", "").lower() not in ("", "false", "0")


def guard_secrets(request: RunRequest, env: Mapping[str, str]) -> None:
    """Raise InputError under an event that would give the repository's secrets to a fork's code."""
    if in_github_actions(env):
        from gate.integrations.github.event import GitHubEvent, refuse_unsafe

        refuse_unsafe(GitHubEvent.read(env), None if request.draft_only else Repo.find(request.config.parent, env))


class SecretsGuard(Listener):
    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env

    def requested(self, request: RunRequest) -> None:
        guard_secrets(request, self._env)
