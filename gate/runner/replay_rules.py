"""Says when a run replays, and what its replays may pass over. A change has no say in the latter."""

import re
from collections import Counter

from gate.config.agents import AgentSettings
from gate.core.request import RunRequest
from gate.runner.baseline import Baseline
from gate.runner.project import Project
from gate.transcripts.fingerprints import times_and_dates
from gate.verdict.evidence import SelectedCase


def can_be_recorded(agent: AgentSettings | None) -> bool:
    return agent is not None and (agent.is_sandbox or agent.model_proxy is not None)


def replays_apply(request: RunRequest, draft: AgentSettings, baseline: Baseline) -> bool:
    return request.replay and request.repeat == 1 and can_be_recorded(draft) and can_be_recorded(baseline.agent)


def may_be_replayed(subject: SelectedCase) -> bool:
    return subject.live and not (subject.new or subject.edited)


def ignored_patterns(project: Project, target: str | None) -> list[re.Pattern[str]]:
    """The base commit's `proxy.ignore`."""
    config = project.base_config or project.config
    blocks = (config.baseline_agent, config.targets.get(target or ""), config.draft)
    proxy = next((block.value.model_proxy for block in blocks if block and block.value.in_repo), None)
    return [re.compile(pattern) for pattern in proxy.ignore] if proxy else []


def removed_times(project: Project) -> set[str]:
    """The times and dates that the change takes out of a file. Main had those in writing, and not from the clock."""
    if not (project.repo and project.base):
        return set()
    lines = (project.repo.ask("diff", "--no-ext-diff", "--no-color", "-U0", project.base, "--") or "").split("\n")
    removed, added = (Counter(times_and_dates("\n".join(it for it in lines if it[:1] == sign))) for sign in "-+")
    return set(removed - added)
