"""Finds the cases that cannot be played with this agent and these models, before anything is paid for."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

from gate.cases.variables import unfilled_problem
from gate.config.agents import Abilities, AgentSettings
from gate.config.environment import Deferred
from gate.config.loader import Config
from gate.config.models import OPENAI, ModelSettings
from gate.core.case import Case
from gate.core.errors import Problem, Role
from gate.llm.prices import Prices

_THINGS = {"tools": "tool calls", "intent": "intents", "events": "events"}


def problems(cases: Sequence[Case], agent: AgentSettings, config: Config, judge_config: Config) -> list[Problem]:
    able = agent.abilities
    found = [
        Problem(
            f'the case "{case.name}" {cause}', remedy, os.path.relpath(config.folder / case.file), line or case.line
        )
        for case in cases
        for cause, remedy, line in _lacking(case, agent, able, judge_config)
    ]
    if cases and able.refuses_shared_mocks and not able.mocks and (config.settings.mocks or config.settings.mock_all):
        key = "mocks" if config.settings.mocks else "mock_all"
        found.append(config.problem((key,), f"this {agent.type} agent cannot apply `{key}`", able.remedies["mocks"]))
    found += [problem for case in cases for problem in case.unset]
    prices = prices_of(config, judge_config)
    for role, model, users in our_models(cases, agent, judge_config):
        limited = has_cost_limit(config, users)
        own = config if role == "agent" else replace(config, env=judge_config.env)
        found += model.unset or model_problems(model.value, role, own, prices, limited=limited)
    return found


def has_cost_limit(config: Config, cases: Sequence[Case]) -> bool:
    limits = config.settings.limits
    return bool(limits.max_cost or limits.max_run_cost or any(case.limits.max_cost for case in cases))


def prices_of(config: Config, judge_config: Config) -> Prices:
    """The prices of both configs: a change that swaps a model often removes the price of the old one."""
    return Prices(judge_config.settings.prices | config.settings.prices)


def our_models(
    cases: Sequence[Case], agent: AgentSettings, judge_config: Config
) -> Iterator[tuple[Role, Deferred[ModelSettings], Sequence[Case]]]:
    """Each model that gate itself would call, with the cases that need it."""
    if cases and agent.is_sandbox and (model := agent.named_model):
        yield "agent", Deferred(model), cases
    if judge_config.simulator and (scripted := [case for case in cases if case.script is not None]):
        yield "simulator", judge_config.simulator, scripted
    if judge_config.judge and (judged := [case for case in cases if case.needs_judge]):
        yield "judge", judge_config.judge, judged


def model_problems(model: ModelSettings, role: Role, config: Config, prices: Prices, *, limited: bool) -> list[Problem]:
    found = []
    if model.endpoint(config.env) == (OPENAI, None):
        remedy = "set OPENAI_API_KEY, or give `api_key`, or the `base_url` of another server"
        problem = config.problem((role,), f"there is no key for {model.model}", remedy)
        found.append(replace(problem, variable="OPENAI_API_KEY"))
    if limited and not prices.knows(model.model, model.base_url):
        cause = f'the price of "{model.model}" is unknown, so a cost limit cannot be kept'
        remedy = f"add `prices: {{{model.model}: {{input: 0.15, output: 0.60}}}}` with its dollars a million tokens"
        found.append(config.problem(("limits",), cause, remedy))
    return found


def _lacking(case: Case, agent: AgentSettings, able: Abilities, judge_config: Config) -> Iterator[tuple[str, str, int]]:
    if case.needs_judge and judge_config.judge is None:
        yield "needs a judge", "add `judge: {model: ...}` to gate.yaml", 0
    elif case.script is not None and judge_config.simulator is None:
        yield "needs a model to play its script", "add `judge` or `simulator` to gate.yaml", 0
    if case.script is not None:
        from gate.cases.script import read_script  # its patterns are slow to compile

        fewest, most = read_script(case.script).fewest_turns, case.limits.simulated_turns
        if fewest > most:
            yield f"has {fewest} things to say in {most} turns at most", f"add `limits: {{max_turns: {fewest}}}`", 0
        elif read_script(case.script).steps == () and not case.turns:
            yield "has a script in which the user says nothing", 'add a step such as: Say "Hello"', 0
    if (case.mocks or case.mock_all) and not able.mocks:
        remedy = able.remedies.get("mocks", "remove them, or see docs/reference/mocks.md")
        yield f"has mocks, which this {agent.type} agent cannot apply", remedy, 0
    for part in case.setup.keys() - able.setup:
        remedy = able.remedies.get(part, "remove them, or use a rasa agent")
        if case.format == "adk":
            remedy = "no agent type can; remove it, or leave the file out"
        yield f"has {part}, which this {agent.type} agent cannot apply", remedy, 0
    if not case.hooks.before_trial and any(check.unfilled for _, check in case.all_checks()):
        problem = unfilled_problem(case)
        assert problem
        yield f"cannot be checked: {problem.cause}", problem.remedy, problem.line or 0
    for _, check in case.all_checks():
        if (needed := check.needs) and needed not in able.shows:
            cause = f"checks {check.kind}, but this {agent.type} agent does not show {_THINGS[needed]}"
            remedy = able.remedies.get("shows", "use an agent that does")
            yield cause, check.not_shown_remedy or remedy, check.line
            return
