"""Decides which cases to play, against which baseline and under which rules. Bad input is refused here."""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gate.cases.discovery import project_cases
from gate.cases.filtering import PickedCases, paths_among, pick
from gate.cases.formats.detect import SUFFIXES
from gate.changes.pairing import Pairing, pair
from gate.changes.selection import affected, from_root, unmatched_patterns
from gate.changes.weakened import weakened_cases, weakened_config
from gate.config.agents import AgentSettings
from gate.config.loader import Config
from gate.config.settings import Policy
from gate.core.case import Case
from gate.core.errors import raise_any, refuse
from gate.core.request import RunRequest
from gate.core.run import CaseResult, Run, Weakening
from gate.core.text import count
from gate.core.version import __version__
from gate.runner import preflight
from gate.runner.baseline import Baseline, choose_baseline
from gate.runner.fingerprints import add_fingerprints
from gate.runner.project import Project
from gate.store.plan import Plan
from gate.store.runs import new_run_id
from gate.verdict.evidence import Rules, SelectedCase


@dataclass(slots=True, kw_only=True)
class RunSetup:
    project: Project
    judge_config: Config  # names the judge and the simulator: the base commit's config, unless --accept
    policy: Policy
    draft: AgentSettings
    baseline: Baseline
    cases: dict[str, Case]  # the selected cases that this shard plays, by id
    old_cases: dict[str, Case]  # the base commit's version of each weakened case that can be played
    load_cases: list[Case]  # for the load test that `load.in_run` asks for
    plan: Plan


def prepare(project: Project, request: RunRequest, *, every_shard: bool = False) -> RunSetup:
    config = project.config
    loaded = project_cases(config, project.root, extra=paths_among(request.words, config.folder))
    cases = loaded.require()
    project.warnings += loaded.warnings
    picked = pick(cases, request.words, request.tags, config.folder)
    rules_config = config if request.accept else project.base_config or config
    policy = rules_config.settings.policy.tightened(request.tighten)
    judge_config = rules_config if rules_config.judge else config  # main may have no judge yet

    base_cases = _base_cases(project, cases)
    pairing = pair(base_cases, cases)
    weakened, old_versions = _weakened(project, pairing, cases)
    selected, selection = _select(project, request, picked, pairing, [*cases, *base_cases])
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
    baseline = Baseline(note="nothing was played" if not selected else "")
    if selected and not request.draft_only:
        baseline = choose_baseline(project, draft, request.target, selected, judge_config, policy.case_threshold)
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

    index, shards = request.shard or (1, 1)
    shard_of = {case_id: rank % shards for rank, case_id in enumerate(sorted(case.id for case in selected))}
    mine = [case for case in selected if every_shard or shard_of[case.id] == index - 1]
    old_versions.sort(key=lambda case: case.id)
    old_cases = {case.id: case for case in (old_versions if every_shard else old_versions[index - 1 :: shards])}
    subjects = [
        SelectedCase(
            case.id,
            live=baseline.agent is not None,
            record=baseline.records.get(case.id, ()),
            critical=bool(case.critical),
            new=case.id not in pairing.before,
            edited=case.id in pairing.edited,
            shard=index - 1,
        )
        for case in mine
    ]
    rules = Rules(
        selected=len(selected),
        false_block_rate=policy.false_block_rate,
        max_score_drop=policy.max_score_drop,
        min_score=policy.min_score if floors_apply else None,
        min_pass_rate=policy.min_pass_rate if floors_apply else None,
        max_errors=policy.max_errors,
        repeat=request.repeat,
        shards=shards,
        partial=request.shard is not None,
    )
    run = Run(
        id=new_run_id(),
        name=project.name,
        warnings=list(project.warnings),
        report_only=request.report_only,
        selection=selection + (f"; shard {index} of {shards} plays {len(mine):,}" if request.shard else ""),
        baseline=baseline.kind,
        baseline_note=baseline.note,
        repeat=request.repeat,
        shard=request.shard,
        target=request.target,
        replay=_replay(project, request),
        context=project.context,
        started=time.time(),
        version=__version__,
        weakened=weakened,
        cases=[_blank(case, case.id in pairing.edited) for case in mine],
    )
    plan = Plan(
        request=replace(request, config=request.config.relative_to(project.root), base_commit=project.base, out=None),
        run=run,
        subjects=subjects,
        rules=rules,
        old_versions=list(old_cases),
        weakened_blocks=policy.weakened_tests == "block",
        changed=sorted(project.changed),
    )
    add_fingerprints(plan, project, request, selected, policy)
    return RunSetup(
        project=project,
        judge_config=judge_config,
        policy=policy,
        draft=draft,
        baseline=baseline,
        cases={case.id: case for case in mine},
        old_cases=old_cases,
        load_cases=load_cases,
        plan=plan,
    )


def _base_cases(project: Project, cases: list[Case]) -> list[Case]:
    """The base commit's cases. They are read only if a changed file could be a case file."""
    if project.base_config is None:
        return cases
    suffixes = SUFFIXES | {Path(case.file).suffix.lower() for case in cases}
    could_differ = project.has_changed(project.config.path.name) or any(
        Path(path).suffix.lower() in suffixes or not (project.root / path).is_file() for path in project.changed
    )
    return project.base_cases() if could_differ else cases


def _weakened(project: Project, pairing: Pairing, cases: list[Case]) -> tuple[list[Weakening], list[Case]]:
    base = project.base_config
    if base is None:
        return [], []
    file = base.settings.baseline.file
    record_changed = bool(file and project.has_changed(file) and project.read_at_base(file) is not None)
    found = weakened_cases(pairing, cases, base, project.config)
    of_config = weakened_config(base, project.config, record_changed=record_changed)
    return [weakening for weakening, _ in found] + of_config, [old for _, old in found]


def _select(
    project: Project, request: RunRequest, picked: PickedCases, pairing: Pairing, all_cases: Sequence[Case]
) -> tuple[list[Case], str]:
    """The cases to run, and a sentence that says why."""
    cases = picked.cases
    everything = count(len(cases), "case") + (" asked for" if request.words or request.tags else "")
    if not project.base or request.all or len(picked.named) == len(cases):
        return cases, everything
    if project.has_changed(project.config.path.name):
        return cases, f"{everything}, as {project.config.path.name} changed"
    settings = project.config.settings
    hit = affected(
        cases,
        project.changed,
        all_cases=all_cases,
        folder=project.context.folder,
        watch=settings.watch,
        ignore=settings.ignore,
        before=pairing.before,
    )
    ids = {case.id for case in hit} | picked.named
    if len(ids) < len(cases):
        _warn_of_unmatched_patterns(project, [case for case in cases if case.id not in ids])
    files = count(len(project.changed), "changed file")
    if not ids:
        return [], f"no case is affected by this change ({files}), so none was played"
    return [case for case in cases if case.id in ids], f"{len(ids):,} of {everything}, selected by {files}"


def _warn_of_unmatched_patterns(project: Project, left_out: Sequence[Case]) -> None:
    default = project.config.settings.watch or ()
    patterns = {pattern for case in left_out for pattern in (default if case.watch is None else case.watch)}
    if not (patterns and project.repo):
        return
    files = [*project.changed, *project.repo.paths("ls-files", "-z")]
    for pattern in unmatched_patterns(patterns, files)[:5]:
        nested = from_root(project.context.folder, pattern)
        remedy = (
            "correct it"
            if unmatched_patterns([nested], files)
            else f'it starts at the repository\'s root, so write "{nested}"'
        )
        project.warnings.append(f'`watch` has "{pattern}", which matches no file; {remedy}')


def _blank(case: Case, edited: bool) -> CaseResult:
    return CaseResult(
        id=case.id,
        name=case.name,
        file=case.file,
        line=case.line,
        suite=case.suite,
        tags=list(case.tags),
        critical=bool(case.critical),
        edited=edited,
    )


def _replay(project: Project, request: RunRequest) -> list[str]:
    config = os.path.relpath(request.config)
    options = {
        "--config": config != "gate.yaml" and config,
        "--target": request.target,
        "--judge-model": request.judge_model,
    }
    return ["gate", "run", *(word for option, value in options.items() if value for word in (option, value))]
