"""What is said before a run plays: its likely cost, and whose tools are real."""

import json
from typing import TYPE_CHECKING

from gate.agents.registry import abilities
from gate.cli.shell import shell
from gate.config.agents import AgentSettings, OpenAISettings, ServedSettings
from gate.config.models import ModelSettings, PromptSettings
from gate.core.errors import InputError, raise_any
from gate.core.spend import Usage, describe_cost, dollars, total
from gate.core.text import count
from gate.runner.preflight import model_problems, our_models, prices_of
from gate.runner.prepare import RunSetup

if TYPE_CHECKING:
    from gate.runner.estimate import Estimate


def announce(setup: RunSetup, *, asked: bool) -> None:
    """Also notes the models and the draft's tools in the run. `asked` is --estimate, after which nothing is played."""
    run, draft = setup.plan.run, setup.draft
    if not setup.cases:
        if asked:
            shell().out.line("Estimate: no case to play, so no tokens and no cost")
        return
    prompt = ""
    if isinstance(draft, PromptSettings):
        from gate.agents.prompt import read_prompt, read_tools

        site = setup.project.site()
        prompt = read_prompt(draft, site)
        run.tools = [{"type": "function", "function": tool} for tool in read_tools(draft, site)]
    elif setup.project.config.settings.coverage.tool_files:
        from gate.runner.declared_tools import declared_tools

        try:
            run.tools = [{"type": "function", "function": t} for t in declared_tools(setup.project.config).values()]
        except InputError:  # they only explain a failure, so the run can do without
            shell().warn("the report will lack the definitions in coverage.tool_files; `gate coverage` says why")
    for role, model, _ in our_models(list(setup.cases.values()), draft, setup.judge_config):
        run.models[role] = model.value.model
    if isinstance(draft, OpenAISettings):
        run.models["agent"] = draft.model
    _check_baseline(setup)
    _say_tools(setup)
    if run.models or asked:
        _say_estimate(setup, prompt)


def _check_baseline(setup: RunSetup) -> None:
    config, agent = setup.project.config, setup.baseline.agent
    if isinstance(agent, ModelSettings):
        limits = config.settings.limits
        limited = bool(limits.max_cost or limits.max_run_cost or any(c.limits.max_cost for c in setup.cases.values()))
        raise_any(model_problems(agent, "agent", config, prices_of(config, setup.judge_config), limited=limited))


def _say_tools(setup: RunSetup) -> None:
    settings, draft = setup.project.config.settings, setup.draft
    has_mocks = bool(settings.mocks or settings.mock_all)
    if isinstance(draft, PromptSettings):
        said = "mocked, in a sandbox with only the agent's model and prompt"
    elif not abilities(draft).mocks:
        said = f"real, as this {draft.type} agent takes no mocks"
    elif has_mocks or any(case.mocks or case.mock_all or "stubs" in case.setup for case in setup.cases.values()):
        said = "mocked where the agent asks for a mock and one matches; the rest are real"
    else:
        said = "real, as no mock is set" if isinstance(draft, ServedSettings) else ""
    if said:
        shell().out.line(f"Tools: {said}")
    sides: dict[str, AgentSettings | None] = {"draft": draft, "baseline": setup.baseline.agent}
    if has_mocks and (deaf := [side for side, agent in sides.items() if agent and not abilities(agent).mocks]):
        warning = (
            f"the mocks in {setup.project.config.file} do not reach the {' or the '.join(deaf)}: its tools are real"
        )
        shell().warn(warning)
        setup.plan.run.warnings.append(warning)


def _say_estimate(setup: RunSetup, prompt: str) -> None:
    from gate.llm.prices import rough_tokens
    from gate.runner.estimate import Party, estimate, read_history

    config, run, cases = setup.project.config, setup.plan.run, list(setup.cases.values())
    agents = [agent for agent in (setup.draft, setup.baseline.agent) if agent]
    size = rough_tokens(prompt + json.dumps(run.tools))
    has_tools = bool(run.tools) or not isinstance(setup.draft, PromptSettings)
    served = [(getattr(agent, "model", None), getattr(agent, "base_url", None)) for agent in agents]
    parties = [
        Party("agent", model, url, size, bool(run.tools), served.count((model, url)))
        for model, url in dict.fromkeys(served)
    ]
    parties += [
        Party(role, model.value.model, model.value.base_url, 0, has_tools, len(agents))
        for role, model, _ in our_models(cases, setup.draft, setup.judge_config)
        if role != "agent"
    ]
    history = read_history(config.folder, run.name, setup.cases)
    prices = prices_of(config, setup.judge_config)
    estimates = [estimate(cases, party, run.repeat, history, prices) for party in parties]

    out = shell().out
    basis = f"from earlier runs of {count(len(history), 'case')}" if history else "a guess until there are earlier runs"
    trials = count(len(cases) * run.repeat * len(agents), "trial")
    if not history and not any(party.model for party in parties):
        out.line(f"Estimate: {count(len(cases), 'case')}, {trials}; gate calls no model")
        return
    out.line(f"Estimate: {count(len(cases), 'case')}, {trials}, {_range(estimates)} ", (f"({basis})", "dim"))
    for found in estimates:
        name = found.party.model or "its own"
        counted = found.party.model or found.high.tokens or found.high.known_cost
        out.line((f"  {found.party.role:<10} {name}: {_range([found]) if counted else 'spending unknown'}", "dim"))
    if len(agents) > 1 or setup.baseline.records:
        out.line(("  A case that looks worse is played again, which adds to this.", "dim"))
    limit = config.settings.limits.max_run_cost
    if limit and total(found.low for found in estimates).known_cost > limit:
        shell().warn(f"this run will probably stop at limits.max_run_cost, {dollars(limit)}")


def _range(estimates: "list[Estimate]") -> str:
    low: Usage = total(found.low for found in estimates)
    high: Usage = total(found.high for found in estimates)
    cost = f"{dollars(low.known_cost)} to {describe_cost(high)}" if high.known_cost else describe_cost(high)
    return f"{low.tokens:,} to {high.tokens:,} tokens, {cost}"
