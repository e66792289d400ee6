"""Estimates what a run will spend, from earlier runs, from main's history, or else from the cases' text."""

import contextlib
import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gate.core.case import Case
from gate.core.errors import InputError, Role
from gate.core.spend import Usage
from gate.core.trial import Outcome, Side, Trial
from gate.llm.meter import rough_tokens
from gate.llm.prices import Prices
from gate.runner.expected_trials import ExpectedTrials
from gate.runner.preflight import our_models, prices_of
from gate.runner.prepare import RunSetup
from gate.store.journal import Journal
from gate.store.runs import load_run, stored_folders
from gate.verdict.evidence import SelectedCase

_RUNS_READ = 5
_BYTES_READ = 20_000_000
_MARGINS = (0.8, 1.25)  # the low and high estimate, as multiples of what earlier trials spent


@dataclass(frozen=True, slots=True)
class _ConversationSize:
    """The tokens in each part of a short conversation, or of a long one."""

    user: int
    reply: int
    tool_rounds: int
    tool_round: int
    criterion: int  # what the judge writes about one criterion


_SIZES = (_ConversationSize(8, 15, 0, 0, 30), _ConversationSize(50, 250, 2, 200, 150))
_JUDGE_PROMPT, _SIMULATOR_PROMPT = 200, 100


@dataclass(frozen=True, slots=True)
class Spender:
    """The agent, the judge or the simulated user. `model` is None for an agent that only reports what it spent."""

    role: Role
    model: str | None
    base_url: str | None = None
    prompt_tokens: int = 0  # of an agent's prompt and tools
    has_tools: bool = False
    sides: tuple[Side, ...] = tuple(Side)  # whose trials it spends on


@dataclass(slots=True)
class Estimate:
    spender: Spender
    low: Usage = field(default_factory=Usage)
    high: Usage = field(default_factory=Usage)


PastUsage = dict[str, dict[str, list[Usage]]]
"""By case id and role, what each earlier trial spent."""


def estimate_run(setup: RunSetup, prompt: str, trials: ExpectedTrials) -> tuple[list[Estimate], int]:
    """An estimate for each spender, and the number of cases for which earlier trials gave the figures."""
    config, run, cases = setup.project.config, setup.plan.run, list(setup.cases.values())
    prompt_tokens = rough_tokens(prompt + json.dumps(run.tools))
    has_tools = bool(run.tools) or not setup.draft.is_sandbox
    sides_of: defaultdict[tuple[str | None, str | None], list[Side]] = defaultdict(list)
    for side, agent in ((Side.DRAFT, setup.draft), (Side.BASELINE, setup.baseline.agent)):
        if agent:
            named = agent.named_model
            sides_of[(named.model, named.base_url) if named else (None, None)].append(side)
    spenders = [
        Spender("agent", model, url, prompt_tokens, bool(run.tools), tuple(sides))
        for (model, url), sides in sides_of.items()
    ]
    spenders += [
        Spender(role, model.value.model, model.value.base_url, 0, has_tools)
        for role, model, _ in our_models(cases, setup.draft, setup.judge_config)
        if role != "agent"
    ]
    past, prices = _past_usage(config.folder, run.name, setup.cases), prices_of(config, setup.judge_config)
    if not any(model for model, _ in sides_of):  # history lacks the tokens read and written that a price needs
        past = _usage_in_history(setup.plan.subjects) | past
    return [_estimate(cases, spender, trials, past, prices) for spender in spenders], len(past)


def _estimate(
    cases: Sequence[Case], spender: Spender, trials: ExpectedTrials, past: PastUsage, prices: Prices
) -> Estimate:
    ends = []
    for end, (pick, margin, counts) in enumerate(zip((min, max), _MARGINS, (trials.fewest, trials.most), strict=True)):
        read = written = reported = 0.0
        calls = 0
        unpriced = False
        for case in cases:
            if not (played := sum(counts[case.id, side] for side in spender.sides)):
                continue
            if seen := past.get(case.id, {}).get(spender.role):
                usage = pick(seen, key=lambda usage: (usage.tokens, usage.known_cost))
            else:
                usage = _guess(case, spender, end) if spender.model else Usage()
            scale = played * (margin if seen else 1)
            read, written = read + usage.input_tokens * scale, written + usage.output_tokens * scale
            reported, calls = reported + usage.known_cost * scale, calls + usage.calls * played
            unpriced = unpriced or not seen or usage.cost is None
        cost = None if unpriced else reported
        if spender.model and not calls:
            cost = 0.0
        elif spender.model:  # priced call by call, as some models cost more past a length of prompt
            each = prices.cost(spender.model, round(read / calls), round(written / calls), base_url=spender.base_url)
            cost = cost if each is None else each * calls
        ends.append(Usage.of_call(round(read), round(written), cost))
    return Estimate(spender, *ends)


def _guess(case: Case, spender: Spender, end: int) -> Usage:
    """Guess what one trial uses, for the low end of the estimate (0) or the high end (1)."""
    size = _SIZES[end]
    simulated, simulator_calls = _simulated(case, end)
    turns = len(case.turns) + simulated
    said = sum(rough_tokens(turn.user) for turn in case.turns) + simulated * size.user + turns * size.reply
    rounds = size.tool_rounds if spender.has_tools else 0
    whole = said + turns * rounds * size.tool_round
    if spender.role == "agent":
        calls = turns * (1 + rounds)
        return Usage(
            calls * (spender.prompt_tokens + whole // 2), turns * size.reply + (calls - turns) * 40, calls=calls
        )
    if spender.role == "simulator":
        each = _SIMULATOR_PROMPT + rough_tokens(case.script or "") + said // 2
        return Usage(simulator_calls * each, simulator_calls * size.user, calls=simulator_calls)
    texts = [json.dumps(check.value) for _, check in case.all_checks() if check.needs_judge]
    calls = len(texts) + bool(case.rubric)
    if case.rubric:
        texts += [criterion.text for criterion in case.rubric.criteria] + list(case.rubric.critical_failures)
    read = calls * (_JUDGE_PROMPT + whole) + sum(map(rough_tokens, texts))
    return Usage(read, len(texts) * size.criterion, calls=calls)


def _simulated(case: Case, end: int) -> tuple[int, int]:
    """The simulated user's turns, and its calls to a model."""
    if case.script is None:
        return 0, 0
    from gate.cases.script import read_script

    script, most = read_script(case.script), case.limits.simulated_turns
    if script.steps is None:
        return (most, most) if end else (2, 2)
    conditions = sum(step.condition is not None for step in script.steps)
    calls = conditions + sum(step.line is None for step in script.steps)
    return (
        (min(most, len(script.steps) + 2 * conditions), calls + 3 * conditions) if end else (script.fewest_turns, calls)
    )


def _usage_in_history(subjects: Sequence[SelectedCase]) -> PastUsage:
    """What main's agent spent in its stored trials."""
    past: PastUsage = {}
    for subject in subjects:
        if usages := [Usage.of_call(it.tokens or 0, 0, it.cost) for it in subject.history if it.tokens or it.cost]:
            past[subject.id] = {"agent": usages}
    return past


def _past_usage(project_folder: Path, name: str, case_ids: Collection[str]) -> PastUsage:
    """Each case's figures come from the latest run that played it. No more than _BYTES_READ are read in all."""
    past: PastUsage = {}
    room = _BYTES_READ
    for folder in reversed(stored_folders(project_folder)[-_RUNS_READ:]):
        found: PastUsage = defaultdict(lambda: defaultdict(list))
        offset = 0
        for offset, trial in _paid_trials(folder, name):
            if offset >= room:
                break
            if trial.case_id in case_ids and trial.outcome in (Outcome.PASSED, Outcome.FAILED):
                for role, usage in trial.spend.items():
                    if usage.tokens > 0 or usage.known_cost > 0:
                        found[trial.case_id][role].append(usage)
        past, room = found | past, room - offset
        if room <= 0 or len(past) == len(case_ids):
            break
    return dict(past)


def _paid_trials(folder: Path, name: str) -> Iterator[tuple[int, Trial]]:
    """The trials of a run of this config that spent anything. A damaged run gives those before the damage."""
    with contextlib.suppress(OSError, InputError):
        run = load_run(folder)
        if run.name == name and run.spend:
            with Journal(folder) as journal:
                yield from journal
