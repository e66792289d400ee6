"""Decides which cases to play, against which baseline and under which rules. Bad input is refused here."""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gate.cases.filtering import PickedCases, narrow, pick
from gate.cases.formats.detect import SUFFIXES
from gate.changes.ignored import left_behind, named_in_code
from gate.changes.pairing import Pairing, pair
from gate.changes.weakened import weakened_cases, weakened_config, weakened_hooks
from gate.config.agents import AgentSettings
from gate.config.loader import Config
from gate.config.settings import Policy
from gate.core.case import Case
from gate.core.errors import Problem, raise_any, refuse
from gate.core.request import RunRequest
from gate.core.run import CaseResult, Run, Weakening
from gate.core.text import count
from gate.core.version import __version__
from gate.runner import preflight
from gate.runner.baseline import Baseline, choose_baseline
from gate.runner.fingerprints import add_fingerprints
from gate.runner.history import History, open_history
from gate.runner.last_failures import last_failures
from gate.runner.managed_prompts import note_prompts
from gate.runner.project import Project
from gate.runner.replay_rules import may_be_replayed, replays_apply
from gate.runner.rules import rules_of
from gate.runner.selection import select
from gate.store.plan import Plan
from gate.store.runs import new_run_id
from gate.verdict.evidence import SelectedCase
from gate.verdict.looks import against_live_baseline, default_max_trials


@dataclass(slots=True, kw_only=True)
class RunSetup:
    project: Project
    judge_config: Config  # names the judge and the simulator: the base commit's config, unless --accept
    policy: Policy
    draft: AgentSettings
    baseline: Baseline
    history: History
    cases: dict[str, Case]  # the selected cases that this shard plays, by id
    old_cases: dict[str, Case]  # the base commit's version of each weakened case that can be played
    before_edit: dict[str, Case]  # the base commit's version of each edited case that main can play
    load_cases: list[Case]  # for the load test that `load.in_run` asks for
    plan: Plan
    missing_keys: Sequence[Problem] = ()  # model keys that have a stand-in, so that nothing can be played live


def prepare(project: Project, request: RunRequest, *, every_shard: bool = False) -> RunSetup:
    config = project.config
    loaded = project.cases(request.words)
    cases = loaded.require()
    project.warnings += loaded.warnings
    picked = _pick(project, request, cases)
    rules_config = config if request.accept else project.base_config or config
    policy = rules_config.settings.policy.tightened(request.tighten)
    judge_config = rules_config if rules_config.judge else config  # main may have no judge yet

    base_cases = _base_cases(project, cases)
    pairing = pair(base_cases, cases)
    weakened, old_versions = _weakened(project, pairing, cases)
    chosen = select(project, request, picked, pairing, [*cases, *base_cases])
    selected, selection = chosen.cases, chosen.why
    floors_apply = len(selected) == len(picked.cases)
    load_cases = [case for case in selected if case.load and case.id not in picked.named]
    selected = [case for case in selected if not case.load or case.id in picked.named]
    if load_cases and not any(side.settings.load.in_run for side in (config, rules_config)):
        if all(case.load for case in picked.cases) and not selected:
            raise refuse("every case is a load case", "play them with `gate load`, or set `load.in_run: true`")
        selection += f", but for {count(len(load_cases), 'load case')}"
        load_cases = []

    needed = config.agent(request.target)
    draft = needed.require() if selected else needed.value
    before_edit = {it.id: replace(pairing.before[it.id], id=it.id) for it in selected if it.id in pairing.edited}
    baseline = Baseline(note="nothing was played" if not selected else "")
    if selected and not request.draft_only:
        threshold = policy.case_threshold
        baseline = choose_baseline(project, draft, request.target, selected, before_edit, judge_config, threshold)
    draft = project.pins.agent(draft, config) if selected or old_versions else draft
    if baseline.lost:
        project.warnings.append(f"not every case has a baseline: {baseline.note}")
    raise_any(preflight.problems(selected, draft, config, judge_config))
    old_versions = [
        case
        for case in old_versions
        if not (
            needed.unset or case.load or request.draft_only or preflight.problems([case], draft, config, judge_config)
        )
    ]

    edited_by_mocks = _edited_by_mocks(project, draft, selected) & pairing.before.keys()
    edited = pairing.edited | edited_by_mocks
    before_edit = {  # main plays with the change's mocks, so those could make it fail the old version too
        case_id: old
        for case_id, old in before_edit.items()
        if baseline.agent
        and not (case_id in edited_by_mocks or old.load or preflight.problems([old], draft, config, judge_config))
    }
    not_copied, named = [], []
    if project.repo and baseline.at_base:
        not_copied = left_behind(project.repo, project.borrowed, project.changed)
        named = named_in_code(project.repo, project.base_root, not_copied)

    index, shards = request.shard or (1, 1)
    shard_of = {case_id: rank % shards for rank, case_id in enumerate(sorted(case.id for case in selected))}
    mine = [case for case in selected if every_shard or shard_of[case.id] == index - 1]
    old_versions.sort(key=lambda case: case.id)
    old_cases = {case.id: case for case in (old_versions if every_shard else old_versions[index - 1 :: shards])}
    history = open_history(project, request, baseline, mine, pairing.before, judge_config, policy.case_threshold)
    subjects = [
        SelectedCase(
            case.id,
            live=baseline.agent is not None,
            record=baseline.records.get(case.id, ()),
            critical=bool(case.critical),
            known_failure=bool(case.known_failure),
            new=case.id not in pairing.before,
            edited=case.id in edited,
            shard=index - 1,
            asks=case.asks_for_something,
            history=history.outcomes(case.id),
            history_is_current=history.is_current(case.id),
            has_old_version=case.id in before_edit,
            old_record=() if case.id in edited_by_mocks else baseline.old_records.get(case.id, ()),
        )
        for case in mine
    ]
    rules = rules_of(policy, rules_config.settings.limits, request, len(selected), floors_apply=floors_apply)
    if baseline.agent:
        rules = against_live_baseline(rules, policy.look)
    elif selected and rules.limits_a_rise and not request.draft_only:
        project.warnings.append("the limits on a rise in cost or latency are not checked, as they need a live baseline")
    goes_by_history = any(subject.history_stands_in(request.repeat) for subject in subjects)
    places = {case.file for case in selected}
    run = Run(
        id=new_run_id(),
        name=project.name,
        warnings=list(project.warnings),
        notices=[history.notice] if history.notice else [],
        report_only=request.report_only,
        selection=selection + (f"; shard {index} of {shards} plays {len(mine):,}" if request.shard else ""),
        selected_nothing=chosen.idle_paths,
        baseline=baseline.kind,
        baseline_note=baseline.note + " where its history is not enough" * goes_by_history,
        datasets=[it.version for it in project.pins.datasets.values() if it.version.file in places],
        repeat=request.repeat,
        shard=request.shard,
        target=request.target,
        replay=_replay(project, request),
        context=project.context,
        started=time.time(),
        version=__version__,
        weakened=weakened,
        cases=[_blank(case, case.id in edited) for case in mine],
    )
    proxies = [agent.model_proxy for agent in (draft, baseline.agent) if agent]
    plan = Plan(
        request=replace(request, config=request.config.relative_to(project.root), base_commit=project.base, out=None),
        run=run,
        subjects=subjects,
        rules=rules,
        old_versions=list(old_cases),
        weakened_blocks=policy.weakened_tests == "block",
        has_every_case={case.id for case in cases if case.enabled and not case.load} <= shard_of.keys(),
        baseline_missing=baseline.missing,
        replays_pending=replays_apply(request, draft, baseline) and any(map(may_be_replayed, subjects)),
        ignored_parts=list(dict.fromkeys(pattern for proxy in proxies if proxy for pattern in proxy.ignore)),
        not_copied=not_copied,
        named_in_code=named,
        changed=sorted(project.changed),
    )
    add_fingerprints(plan, project, request, selected, policy)
    note_prompts(plan, draft, baseline.agent, selected)
    return RunSetup(
        project=project,
        judge_config=judge_config,
        policy=policy,
        draft=draft,
        baseline=baseline,
        history=history,
        cases={case.id: case for case in mine},
        old_cases=old_cases,
        before_edit=before_edit,
        load_cases=load_cases,
        plan=plan,
    )


def _pick(project: Project, request: RunRequest, cases: list[Case]) -> PickedCases:
    if request.failed and request.ids is None:
        request.ids = last_failures(project, request.target)
    picked = pick(cases, request.words, request.tags, project.config.folder, off_too=request.failed)
    kept = narrow([case for case in picked.cases if not case.skipped], request.keywords, request.ids)
    ids = frozenset(case.id for case in kept)
    return PickedCases(kept, ids if request.failed else picked.named & ids)


def _base_cases(project: Project, cases: list[Case]) -> list[Case]:
    """The base commit's cases. They are read only if a changed file could be a case file, or one that a case names."""
    if project.base_config is None:
        return cases
    suffixes = SUFFIXES | {Path(case.file).suffix.lower() for case in cases}
    named = {path for case in cases for path in (*case.depends_on, *(file.path for file in case.named_files))}
    could_differ = any(map(project.has_changed, (project.config.path.name, *named))) or any(
        Path(path).suffix.lower() in suffixes or not (project.root / path).is_file() for path in project.changed
    )
    return project.base_cases() if could_differ else cases


def _weakened(project: Project, pairing: Pairing, cases: list[Case]) -> tuple[list[Weakening], list[Case]]:
    base = project.base_config
    if base is None:
        return [], []
    file = base.settings.baseline.file
    record_changed = bool(file and project.has_changed(file) and project.read_at_base(file) is not None)
    found = weakened_cases(pairing, cases, base, project.config, project.redactor.text)
    default_trials = default_max_trials(sum(case.enabled for case in cases))
    of_config = weakened_config(base, project.config, record_changed=record_changed, default_trials=default_trials)
    of_config += weakened_hooks(pairing, cases, project.config)
    return [weakening for weakening, _ in found] + of_config, [old for _, old in found]


def _edited_by_mocks(project: Project, draft: AgentSettings, cases: Sequence[Case]) -> set[str]:
    """Both sides play with the change's mocks. A mistake in gate.yaml's would otherwise fail them both alike."""
    if not (project.base_config and draft.abilities.mocks):
        return set()
    old, new = project.base_config.settings, project.config.settings
    tools = {rule.tool for rule in (*old.mocks, *new.mocks)}
    changed = {tool for tool in tools if old.mocks_of(tool) != new.mocks_of(tool)}
    return {
        case.id
        for case in cases
        if changed - {mock.tool for mock in case.mocks if not mock.when}
        or (old.mock_all != new.mock_all and not case.mock_all)
    }


def _blank(case: Case, edited: bool) -> CaseResult:
    return CaseResult(
        id=case.id,
        name=case.name,
        description=case.description,
        file=case.file,
        line=case.line,
        suite=case.suite,
        tags=list(case.tags),
        critical=bool(case.critical),
        known_failure=case.known_failure,
        edited=edited,
    )


def _replay(project: Project, request: RunRequest) -> list[str]:
    """The command that makes the same comparison again, once a case's id is added."""
    config = os.path.relpath(request.config)
    options = {
        "--config": config != "gate.yaml" and config,
        # A commit, since a branch moves on. CI's is given in full, so that a clone which lacks it can fetch it.
        "--base": project.base and (project.base if request.base_commit else project.base[:12]),
        "--target": request.target,
        "--judge-model": request.judge_model,
        "--repeat": request.repeat > 1 and str(request.repeat),
    }
    words = [word for option, value in options.items() if value for word in (option, value)]
    return ["gate", "run", *words, *(() if request.replay else ["--no-replay"])]
