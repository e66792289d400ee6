"""What it means for a run that one side or both play a prompt from Langfuse."""

from collections.abc import Iterable, Iterator, Sequence

from gate.agents.prompt_template import guessed_variables, open_names, unfilled_variables
from gate.config.agents import AgentSettings
from gate.core.case import Case
from gate.core.managed import ManagedPrompt
from gate.core.text import count, quoted
from gate.core.trial import Side
from gate.runner.project import Project
from gate.store.plan import Plan


def prompt_change(project: Project, target: str | None) -> str | None:
    """A phrase that says how the two sides' prompts differ, if they do. No diff would show it."""
    main = project.base_config or project.config
    draft, baseline = project.config.agent(target), main.baseline_agent
    wanted = [side.value.definition.prompt_reference for side in (draft, baseline) if side]
    if not (baseline and all(wanted)) or wanted[0] == wanted[1]:
        return None
    sides = ((draft, project.config), (baseline, main))
    new, old = (project.pins.agent(side.require(), config).definition.managed_prompt for side, config in sides)
    assert new
    assert old
    return None if new.fingerprint() == old.fingerprint() else f"{new.version} is not {old.version}"


def note_prompts(plan: Plan, draft: AgentSettings, baseline: AgentSettings | None, cases: Sequence[Case]) -> None:
    """Name the versions in the run, and warn of what it cannot tell about them."""
    sides = {Side.DRAFT: draft, Side.BASELINE: baseline}
    prompts = {side: it for side, agent in sides.items() if agent and (it := agent.definition.managed_prompt)}
    if not prompts:
        return
    run = plan.run
    run.prompts = {side: prompt.version for side, prompt in prompts.items()}
    fingerprints = {"the prompts in Langfuse": " ".join(prompt.fingerprint() for prompt in prompts.values())}
    plan.inputs |= fingerprints
    plan.inputs_without_limits |= fingerprints
    new, old = prompts.get(Side.DRAFT), prompts.get(Side.BASELINE)
    if new:
        run.warnings += _unfilled(new, cases)
        if guessed := {name for case in cases for name in guessed_variables(new.parts, case)}:
            run.notices.append(f"{_braced(guessed)} of {new.version} is taken to stand for the user's message")
    if new and old and new.fingerprint() == old.fingerprint():
        run.notices.append(f"both sides play {new.version.name} version {new.version.version}")
    elif new and old:
        untested = list(_untested(new, old, cases))
        run.warnings += untested
        plan.prompt_is_tested = not untested


def _untested(new: ManagedPrompt, old: ManagedPrompt, cases: Sequence[Case]) -> Iterator[str]:
    """The differences between two versions that only the app which uses them could show."""
    differing = (key for key in sorted(new.config | old.config) if new.config.get(key) != old.config.get(key))
    if keys := [key for key in differing if any(key in it.config.keys() - it.used_config for it in (new, old))]:
        yield (
            f"the two versions of the prompt differ in {quoted(keys)} of their config, and that was not tested:"
            " gate.yaml sets the same key, or gate does not know what it means"
        )
    if names := {name for case in cases for name in open_names(new.parts, case) ^ open_names(old.parts, case)}:
        yield f"only one version of the prompt has {_braced(names)}, and gate cannot test if your app suits both"


def _braced(names: Iterable[str]) -> str:
    return ", ".join("{{" + name + "}}" for name in sorted(names))


def _unfilled(prompt: ManagedPrompt, cases: Sequence[Case]) -> Iterator[str]:
    missing = [names for case in cases if (names := unfilled_variables(prompt.parts, case))]
    if missing:
        shown = _braced(set().union(*missing))
        yield (
            f"{prompt.version} has {shown}, which the model is sent as it is in {count(len(missing), 'case')};"
            " give it a value under `variables`, or in the input of a dataset's item"
        )
