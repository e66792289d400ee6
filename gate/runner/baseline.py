"""Chooses what the draft is compared with, and opens it."""

import asyncio
import contextlib
import os
import re
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from gate.agents.base import Agent
from gate.agents.process import ChildProcess, environment
from gate.agents.registry import open_agent
from gate.changes.selection import dependency_files
from gate.config.agents import AgentSettings
from gate.config.loader import Config
from gate.config.text_file import decode, read_bytes
from gate.core.case import Case
from gate.core.codec import map_texts
from gate.core.errors import CannotTell, InputError, refuse
from gate.core.text import count
from gate.runner.project import Project
from gate.store import baseline_file
from gate.verdict.evidence import TrialSummary

_INSTALLED = (".venv", "venv", "node_modules", ".env")


@dataclass(frozen=True, slots=True)
class Baseline:
    kind: str = "none"  # live, base_commit, recorded or none
    note: str = ""
    agent: AgentSettings | None = None
    at_base: bool = False  # it runs from a copy of the base commit
    records: dict[str, tuple[TrialSummary, ...]] = field(default_factory=dict)
    lost: bool = False  # the config asks for one that some case has to do without, which is worth a warning


def choose_baseline(
    project: Project,
    draft: AgentSettings,
    target: str | None,
    cases: Sequence[Case],
    judge_config: Config,
    threshold: float,
) -> Baseline:
    """Its settings come from the base commit, so that a change cannot pick what it is measured against."""
    config = project.base_config or project.config
    if config.baseline_agent:
        agent = config.baseline_agent.require()
        if _spelt_alike(agent) == _spelt_alike(draft) and not (agent.in_repo and project.base):
            cause = "the draft and the baseline have the same settings, so there is nothing to compare"
            raise InputError(config.problem(("baseline", "agent"), cause, "point `baseline.agent` at main's agent"))
        if agent.in_repo and project.base:
            return _from_base_commit(project, config, agent)
        return Baseline("live", "main as deployed, played live", agent)
    if file := config.settings.baseline.file:
        return _recorded(project, file, cases, judge_config, threshold)
    if not project.base:
        return Baseline(note="no base commit was given (--base)")
    targeted = config.targets.get(target or "", config.draft)
    for candidate in (targeted, config.draft):
        if candidate.value.in_repo:
            return _from_base_commit(project, config, candidate.require())
    was = getattr(targeted.value, "model", None)
    if was and was != getattr(draft, "model", was):
        return Baseline("live", f"the model that the base commit names, {was}", targeted.require())
    return Baseline(note="the agent runs elsewhere; set `baseline.agent` or `baseline.file` to compare with main")


def _spelt_alike(agent: AgentSettings) -> dict[str, Any]:
    """Its settings, less those that cannot make it another agent."""
    settings = agent.model_dump(exclude={"ready"})
    for key in settings.keys() & {"url", "base_url"}:
        settings[key] = str(settings[key]).rstrip("/").replace("//localhost", "//127.0.0.1")
    return settings


def _from_base_commit(project: Project, config: Config, agent: AgentSettings) -> Baseline:
    settings = config.settings
    packages = dependency_files(project.changed, project.context.folder, settings.watch, settings.ignore)
    if packages and not settings.baseline.setup and agent.type != "prompt":
        cause = f"{packages[0]} changed, and both sides would share the new dependencies"
        return Baseline(note=f"{cause}; set `baseline.setup` to install the base commit's own", lost=True)
    return Baseline("base_commit", f"commit {str(project.base)[:7]}, played live", agent, at_base=True)


def _recorded(project: Project, file: str, cases: Sequence[Case], judge_config: Config, threshold: float) -> Baseline:
    path = project.config.folder / file
    shown = f"{file} (base commit)" if project.base else file
    data = project.read_at_base(file) if project.base else read_bytes(path, file) if path.exists() else None
    if data is None:
        return Baseline(
            note=f"{shown} does not exist; record it on main with `gate baseline`, and commit it", lost=True
        )
    try:
        stored = baseline_file.parse_record(decode(data, shown), shown)
        if stored.judge not in (None, baseline_file.judge_fingerprint(judge_config)):
            cause = "was recorded with a different judge or simulator, so its scores cannot be compared"
            raise refuse(cause, "use that judge, or record it again with `gate baseline` and commit the file", shown)
    except InputError as error:
        if project.has_changed(file) and path.exists():  # this is the change that mends it
            return Baseline(note=f"{shown} {error.problems[0].cause}", lost=True)
        raise
    prints = {case.id: baseline_file.case_fingerprint(case, project.config, threshold) for case in cases}
    records = baseline_file.recorded_trials(stored, prints)
    missing = len(cases) - len(records)
    rest = f"; {count(missing, 'new or changed case has', 'new or changed cases have')} none" if missing else ""
    return Baseline("recorded", f"recorded in {file}{rest}", records=records, lost=missing > 0)


@contextlib.asynccontextmanager
async def open_baseline(project: Project, baseline: Baseline) -> AsyncIterator[Agent]:
    assert baseline.agent
    config = project.base_config or project.config
    site = project.site(config, at_base=baseline.at_base, other_root=project.root if baseline.at_base else None)
    settings, agent_settings, setup = config.settings.baseline, baseline.agent, config.settings.baseline.setup
    if baseline.at_base:
        moved = partial(_into_the_copy, project)
        agent_settings = type(agent_settings).model_validate(
            map_texts(agent_settings.model_dump(exclude_unset=True), moved)
        )
        places = {str(project.root), str(project.config.folder)}  # such as GITHUB_WORKSPACE
        site = replace(site, env={name: moved(value) if value in places else value for name, value in site.env.items()})
    if baseline.at_base and setup:
        child = await ChildProcess.start(
            _into_the_copy(project, setup), site.folder, environment(site, agent_settings.env), talks=False
        )
        try:
            if (code := await child.exit_code(settings.setup_timeout)) != 0:
                ending = f"took more than {settings.setup_timeout:g} s" if code is None else f"exited with {code}"
                raise CannotTell(f"`baseline.setup` {ending}{await child.last_words()}")
        finally:
            await asyncio.shield(child.stop(grace=0))
    if baseline.at_base:
        _lend_installed(project)
    async with open_agent(agent_settings, site) as agent:
        yield agent


def _into_the_copy(project: Project, text: str) -> str:
    """An absolute path into the working tree would run the draft's code. One to what git ignores stays as it is."""

    def move(found: re.Match[str]) -> str:
        inside = (found[1] or "").strip("/")
        in_git = os.path.lexists(project.base_root / inside) or inside in project.changed
        return f"{project.base_root}{found[1] or ''}" if in_git or not (project.root / inside).exists() else found[0]

    return re.sub(rf"(?<![\w./-]){re.escape(str(project.root))}(/[^\s'\":;]*)?(?![\w.-])", move, text)


def _lend_installed(project: Project) -> None:
    """What git does not hold, and the base commit needs as much as the draft does: its packages and its .env."""
    for folder in {".", project.context.folder}:
        for name in _INSTALLED:
            ours, copy = project.root / folder / name, project.base_root / folder / name
            if ours.exists() and not copy.exists():
                copy.symlink_to(ours)
