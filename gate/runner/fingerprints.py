"""Fingerprints of what a run measures, so that trials of two different agents or tests never end up in one verdict."""

import hashlib
import os
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

from gate.changes.selection import from_root, matches
from gate.config.settings import Policy
from gate.config.yaml_tree import typed
from gate.core.case import Case
from gate.core.codec import digest
from gate.core.request import RunRequest
from gate.runner.project import Project
from gate.store.plan import Plan

# Of the files that git does not track, source always counts. Data counts if it was there when the run began, unless
# it changed while the run was playing: agents write logs and databases as they run.
_SOURCE = re.compile(r"\.(py|[cm]?[jt]sx?|go|rb|rs|java|kt|cs|php|sh|ya?ml|toml|j2|jinja2?|prompt)$")
_DATA = re.compile(r"\.(txt|md|jsonl?|[ct]sv|xlsx|xml|html|ini|sql|env|pdf|docx|parquet|pkl|npy|faiss|db|sqlite3?)$")
_NAMED_LIKE_A_LOG = re.compile(
    r"(?<![a-z])(log|call|count|counter|state|trace|history|cache|output|seen|pid)s?(?![a-z])"
)

# The first release had no such keys. They count only where they are set, so that its runs can still be resumed.
_LATER_POLICY_KEYS = ("look", "max_cost_increase", "max_latency_increase")

# The keys of gate.yaml that decide whether a trial can finish, and not what it measures. `*` is any key.
_LIMIT_KEYS = (
    "limits",
    "prices",
    "baseline.setup_timeout",
    *(
        f"{agent}.{key}"
        for agent in ("agent", "baseline.agent", "targets.*")
        for key in ("timeout", "ready.timeout", "max_tool_rounds", "context_tokens", "api_key")
    ),
    *(
        f"{model}.{key}"
        for model in ("judge", "simulator")
        for key in ("timeout", "max_tokens", "context_tokens", "api_key", "headers", "base_url")
    ),
)


def add_fingerprints(plan: Plan, project: Project, request: RunRequest, cases: Sequence[Case], policy: Policy) -> None:
    """Fill in what the plan needs to tell, later, whether a resumed run or another shard tests the same thing."""
    stated = policy.model_dump(exclude={key for key in _LATER_POLICY_KEYS if getattr(policy, key) is None})
    options = [request.repeat, request.target, request.judge_model, request.accept, stated]
    config = without_limits = typed(project.config.tree)
    for key in _LIMIT_KEYS:
        without_limits = _without(without_limits, key.split("."))
    described = [
        (case.id, case.fingerprint(), case.critical, *["known failure"] * bool(case.known_failure)) for case in cases
    ]
    plan.inputs = {
        "the cases": digest([(*parts, str(case.limits)) for parts, case in zip(described, cases, strict=True)]),
        "the config": digest(config),
        "the options": digest([options, request.shard and request.shard[1]]),
        "the base commit": str(project.base),
        "the agent's code": code_fingerprint(project),
    }
    # The files that hold limits are no part of the code here. The first two fingerprints cover the rest of them.
    names = {project.config.path.name, *(case.file for case in cases)}
    with_limits = {from_root(project.context.folder, name) for name in names}
    plan.inputs_without_limits = plan.inputs | {
        "the cases": digest([described, [case.limits.max_turns for case in cases]]),
        "the config": digest(without_limits),
        "the agent's code": _code_without(project, with_limits),
    }
    plan.data = hashes(project, set(filter(_DATA.search, project.untracked)) - with_limits)
    plan.written = [path for path in plan.data if _NAMED_LIKE_A_LOG.search(os.path.basename(path).lower())]


def changed_data(plan: Plan, project: Project) -> list[str]:
    """The plan's data files that are no longer as they were when its run began."""
    return [path for path, now in hashes(project, plan.data).items() if now != plan.data[path]]


def code_fingerprint(project: Project) -> str:
    head = project.repo and project.repo.ask("rev-parse", "--verify", "--quiet", "HEAD^{tree}")
    return digest([head, list(hashes(project, _uncommitted_code(project, has_commit=bool(head))).items())])


def _code_without(project: Project, left_out: Collection[str]) -> str:
    tree = project.repo and project.repo.ask("ls-tree", "-r", "-z", "--full-tree", "HEAD")
    committed = [entry for entry in (tree or "").split("\0") if entry.partition("\t")[2] not in left_out]
    paths = (path for path in _uncommitted_code(project, has_commit=tree is not None) if path not in left_out)
    return digest([committed, hashes(project, paths)])


def _uncommitted_code(project: Project, *, has_commit: bool) -> list[str]:
    agent = project.config.draft.value.definition
    paths = [from_root(project.context.folder, name) for name in (agent.prompt_file, agent.tools_file) if name]
    paths += project.repo.modified("HEAD") if project.repo and has_commit else []
    return [*paths, *filter(_SOURCE.search, project.untracked)]


def _without(data: Any, path: Sequence[str]) -> Any:
    """The data without the key at that path, and without any mapping that is then left empty."""
    if not isinstance(data, dict):
        return data
    first, *rest = path
    kept = {key: value for key, value in data.items() if first not in (key, "*")}
    if rest:
        inner = {key: _without(value, rest) for key, value in data.items() if key not in kept}
        kept |= {key: value for key, value in inner.items() if value != {}}
    return kept


def hashes(project: Project, paths: Iterable[str]) -> dict[str, str]:
    ignore = project.config.settings.ignore
    kept = sorted({path for path in paths if project.is_source(path) and not matches(ignore, path)})
    return {path: _hash(project.root / path) for path in kept}


def _hash(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    except OSError:
        return ""
