"""What is known of the agents before a run plays: their models, their tools, and which of those are mocked."""

from dataclasses import dataclass, field

from gate.agents.prompt_files import read_prompt_and_tools
from gate.config.agents import Runtime
from gate.core.errors import InputError, raise_any
from gate.runner.declared_tools import declared_tools
from gate.runner.preflight import has_cost_limit, model_problems, our_models, prices_of
from gate.runner.prepare import RunSetup


@dataclass(slots=True)
class Preview:
    prompt: str = ""  # the draft's system prompt, where gate.yaml names it
    tools: str = ""  # a phrase that says whether the draft's tools are real or mocked
    warnings: list[str] = field(default_factory=list)


def preview_run(setup: RunSetup) -> Preview:
    """Also notes the models and the draft's tools in the run. Raises InputError for a baseline that cannot be asked."""
    preview = Preview()
    if not setup.cases:
        return preview
    run, draft, config = setup.plan.run, setup.draft, setup.project.config
    cases = list(setup.cases.values())
    if draft.is_sandbox:
        preview.prompt, tools = read_prompt_and_tools(draft.definition, setup.project.agent_context())
    else:
        try:
            tools = list(declared_tools(config).values())
        except InputError:  # they only explain a failure, so the run can do without them
            tools = []
            preview.warnings.append(
                "the report will lack the definitions in coverage.tool_files; `gate coverage` says why"
            )
    run.tools = [{"type": "function", "function": tool} for tool in tools]
    run.models |= {role: model.value.model for role, model, _ in our_models(cases, draft, setup.judge_config)}
    if draft.named_model:
        run.models["agent"] = draft.named_model.model
    baseline = setup.baseline.agent
    if baseline and baseline.is_sandbox and (model := baseline.named_model):
        prices = prices_of(config, setup.judge_config)
        raise_any(model_problems(model, "agent", config, prices, limited=has_cost_limit(config, cases)))
    preview.tools = _real_or_mocked(setup)
    if config.settings.mocks or config.settings.mock_all:
        sides = {"draft": draft, "baseline": baseline}
        able = {side: agent.abilities for side, agent in sides.items() if agent}
        if unmocked := " or the ".join(side for side, it in able.items() if not (it.mocks or it.refuses_shared_mocks)):
            warning = f"the mocks in {config.file} do not reach the {unmocked}: its tools are real"
            preview.warnings.append(warning)
            run.warnings.append(warning)
    return preview


def _real_or_mocked(setup: RunSetup) -> str:
    settings, draft = setup.project.config.settings, setup.draft
    if draft.is_sandbox:
        return "mocked, in a sandbox with only the agent's model and prompt"
    if not draft.abilities.mocks:
        return f"real, as this {draft.type} agent takes no mocks"
    in_cases = any(case.mocks or case.mock_all or "stubs" in case.setup for case in setup.cases.values())
    if draft.model_proxy and (settings.mocks or settings.mock_all or in_cases):
        return "mocked by the model proxy where a mock matches; the rest are real"
    if settings.mocks or settings.mock_all or in_cases:
        return "mocked where the agent asks for a mock and one matches; the rest are real"
    return "real, as no mock is set" if draft.runtime is Runtime.SERVER else ""
