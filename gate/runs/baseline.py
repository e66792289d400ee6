"""Chooses what the draft is compared with, and opens it."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field

from gate.agents.base import Agent
from gate.agents.child import Child, environment
from gate.agents.registry import open_agent
from gate.changes.selection import dependency_files
from gate.config.agents import AgentSettings
from gate.config.loader import Config
from gate.config.source import decode, read_text
from gate.core.case import Case
from gate.core.errors import CannotTell, InputError, refuse
from gate.core.text import count
from gate.runs import record
from gate.runs.project import Project
from gate.verdict.evidence import Seen

_INSTALLED = (".venv", "venv", "node_modules", ".env")


@dataclass(frozen=True, slots=True)
class Baseline:
    kind: str = "none"  # live, base_commit, recorded or none
    note: str = ""
    agent: AgentSettings | None = None
    at_base: bool = False  # it runs from a copy of the base commit
    records: dict[str, tuple[Seen, ...]] = field(default_factory=dict)


def choose_baseline(
    project: Project,
    draft: AgentSettings,
    target: str | None,
    cases: Sequence[Case],
    yardstick: Config,
    threshold: float,
) -> Baseline:
    """Its settings come from the base commit, so that a change cannot pick what it is measured against."""
    config = project.base_config or project.config
    if config.baseline_agent:
        agent = config.baseline_agent.require()
        if agent == draft and not (agent.in_repo and project.base):
            cause = "the draft and the baseline have the same settings, so there is nothing to compare"
            raise InputError(config.problem(("baseline", "agent"), cause, "point `baseline.agent` at main's agent"))
        if agent.in_repo and project.base:
            return _from_base_commit(project, config, agent)
        return Baseline("live", "main as deployed, played live", agent)
    if file := config.settings.baseline.file:
        return _recorded(project, file, cases, yardstick, threshold)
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


def _from_base_commit(project: Project, config: Config, agent: AgentSettings) -> Baseline:
    packages = dependency_files(project.changed, config.settings.ignore)
    if packages and not config.settings.baseline.setup and agent.type != "prompt":
        return Baseline(
            note=f"{packages[0]} changed, and both sides would share the new dependencies;"
            " set `baseline.setup` to install the base commit's own"
        )
    return Baseline("base_commit", f"commit {str(project.base)[:7]}, played live", agent, at_base=True)


def _recorded(project: Project, file: str, cases: Sequence[Case], yardstick: Config, threshold: float) -> Baseline:
    path = project.config.folder / file
    if project.base:
        data = project.read_at_base(file)
        if data is None:
            return Baseline(
                note=f"the base commit has no {file}; record it on main with `gate baseline`, and commit it"
            )
        text = decode(data, file)
    elif path.exists():
        text = read_text(path, file)
    else:
        return Baseline(note=f"{file} does not exist; record it with `gate baseline`")
    stored = record.parse_record(text, file)
    if stored.judge not in (None, record.judge_fingerprint(yardstick)):
        cause = "was recorded with a different judge or simulator, so its scores cannot be compared"
        if yardstick is project.config and project.base_config:  # an accepted change of judge starts a new record
            return Baseline(note=f"{file} {cause}")
        raise refuse(cause, "use that judge, or record it again with `gate baseline`", file)
    prints = {case.id: record.case_fingerprint(case, project.config, threshold) for case in cases}
    records = record.recorded_trials(stored, prints)
    missing = len(cases) - len(records)
    rest = f"; {count(missing, 'new or changed case has', 'new or changed cases have')} none" if missing else ""
    return Baseline("recorded", f"recorded in {file}{rest}", records=records)


@contextlib.asynccontextmanager
async def open_baseline(project: Project, baseline: Baseline) -> AsyncIterator[Agent]:
    assert baseline.agent
    config = project.base_config or project.config
    site = project.site(config, at_base=baseline.at_base, other_root=project.root if baseline.at_base else None)
    settings = config.settings.baseline
    if baseline.at_base and settings.setup:
        child = await Child.start(settings.setup, site.folder, environment(site, baseline.agent.env), talks=False)
        try:
            if (code := await child.exit_code(settings.setup_timeout)) != 0:
                ending = f"took more than {settings.setup_timeout:g} s" if code is None else f"exited with {code}"
                raise CannotTell(f"`baseline.setup` {ending}{await child.last_words()}")
        finally:
            await asyncio.shield(child.stop(grace=0))
    if baseline.at_base:
        _lend_installed(project)
    async with open_agent(baseline.agent, site) as agent:
        yield agent


def _lend_installed(project: Project) -> None:
    """What git does not hold, and the base commit needs as much as the draft does: its packages and its .env."""
    for folder in {".", project.context.folder}:
        for name in _INSTALLED:
            ours, copy = project.root / folder / name, project.base_root / folder / name
            if ours.exists() and not copy.exists():
                copy.symlink_to(ours)
