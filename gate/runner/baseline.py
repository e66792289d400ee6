"""Chooses what the draft is compared with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from gate.config.agents import AgentSettings
from gate.config.loader import Config
from gate.config.text_file import decode, read_bytes
from gate.core.case import Case
from gate.core.errors import InputError, refuse
from gate.core.text import count
from gate.runner.project import Project
from gate.runner.record_age import agent_changed_since
from gate.store import baseline_file
from gate.verdict.evidence import TrialSummary


@dataclass(frozen=True, slots=True)
class Baseline:
    kind: str = "none"  # live, base_commit, recorded or none
    note: str = ""
    agent: AgentSettings | None = None
    at_base: bool = False  # it runs from a copy of the base commit
    records: dict[str, tuple[TrialSummary, ...]] = field(default_factory=dict)
    old_records: dict[str, tuple[TrialSummary, ...]] = field(default_factory=dict)  # of edited cases, before the edit
    lost: bool = False  # the config asks for a baseline, and at least one case has none
    missing: bool = False  # the config names a record that does not exist


def choose_baseline(
    project: Project,
    draft: AgentSettings,
    target: str | None,
    cases: Sequence[Case],
    before_edit: Mapping[str, Case],
    judge_config: Config,
    threshold: float,
) -> Baseline:
    """The baseline's settings come from the base commit, so that a change cannot choose what it is compared with."""
    config = project.base_config or project.config
    if config.baseline_agent:
        agent = config.baseline_agent.require()
        if _identity(agent) == _identity(draft) and not (agent.in_repo and project.base):
            cause = "the draft and the baseline have the same settings, so there is nothing to compare"
            raise InputError(config.problem(("baseline", "agent"), cause, "point `baseline.agent` at main's agent"))
        if agent.in_repo and project.base:
            return _from_base_commit(project, _proxied_like(draft, agent))
        if agent.definition.prompt_reference:
            return Baseline("live", "the other prompt, played live", project.pins.agent(agent, config))
        return Baseline("live", "main as deployed, played live", _proxied_like(draft, agent))
    if file := config.settings.baseline.file:
        return _recorded(project, file, cases, before_edit, judge_config, threshold)
    if not project.base:
        return Baseline(note="no base commit was given (--base)")
    targeted = config.targets.get(target or "", config.draft)
    for candidate in (targeted, config.draft):
        if candidate.value.in_repo:
            return _from_base_commit(project, _proxied_like(draft, candidate.require()))
    old, new = targeted.value.named_model, draft.named_model
    if old and new and old.model != new.model:
        return Baseline("live", f"the model that the base commit names, {old.model}", targeted.require())
    return Baseline(note="the agent runs elsewhere; set `baseline.agent` or `baseline.file` to compare with main")


def _identity(agent: AgentSettings) -> dict[str, Any]:
    """The settings that tell one agent from another, with equivalent addresses written the same way."""
    settings = agent.model_dump(exclude={"ready"})
    for key in settings.keys() & {"url", "base_url"}:
        settings[key] = str(settings[key]).rstrip("/").replace("//localhost", "//127.0.0.1")
    return settings


def _proxied_like(draft: AgentSettings, agent: AgentSettings) -> AgentSettings:
    """A change may add the proxy along with its first mocks. Without the proxy, main would run those tools for real."""
    can_be_proxied = agent.in_repo and not agent.is_sandbox
    if draft.model_proxy and can_be_proxied and not agent.model_proxy:
        return agent.model_copy(update={"proxy": draft.model_proxy})
    return agent


def _from_base_commit(project: Project, agent: AgentSettings) -> Baseline:
    agent = project.pins.agent(agent, project.base_config or project.config)
    return Baseline("base_commit", f"commit {str(project.base)[:7]}, played live", agent, at_base=True)


def _recorded(
    project: Project,
    file: str,
    cases: Sequence[Case],
    before_edit: Mapping[str, Case],
    judge_config: Config,
    threshold: float,
) -> Baseline:
    path = project.config.folder / file
    shown = f"{file} (base commit)" if project.base else file
    data = project.read_at_base(file) if project.base else read_bytes(path, file) if path.exists() else None
    if data is None:
        note = f"{shown} does not exist; record it on main with `gate baseline`, and commit it"
        return Baseline(note=note, lost=True, missing=True)
    try:
        stored = baseline_file.parse_record(decode(data, shown), shown)
        if stored.judge not in (None, baseline_file.judge_fingerprint(judge_config)):
            cause = "was recorded with a different judge or simulator, so its scores cannot be compared"
            raise refuse(cause, "use that judge, or record it again with `gate baseline` and commit the file", shown)
    except InputError as error:
        # This change records the file again, so the old one must not refuse it.
        if project.has_changed(file) and path.exists():
            return Baseline(note=f"{shown} {error.problems[0].cause}", lost=True)
        raise
    records, old_records = (
        baseline_file.recorded_trials(
            stored, {case.id: baseline_file.case_fingerprint(case, project.config, threshold) for case in versions}
        )
        for versions in (cases, before_edit.values())
    )
    missing = len(cases) - len(records)
    rest = f"; {count(missing, 'new or changed case has', 'new or changed cases have')} none" if missing else ""
    when = (f" on {stored.date}" if stored.date else "") + (f" at commit {stored.commit[:7]}" if stored.commit else "")
    if agent_changed_since(stored, project, file):
        project.warnings.append(
            f"the agent has changed since {file} was recorded{when}, so a case that was fixed since can break"
            " again unnoticed; run `gate baseline` on main, and commit the file"
        )
    note = f"recorded in {file}{when}{rest}"
    return Baseline("recorded", note, records=records, old_records=old_records, lost=missing > 0)
