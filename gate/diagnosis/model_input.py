"""What the model was given in a trial, for telling which parts of that a change touched."""

from typing import NamedTuple

from gate.core.text import as_text
from gate.core.trial import Trial
from gate.diagnosis.clues import searches
from gate.transcripts.model_calls import agent_generations, system_prompt


class ModelInput(NamedTuple):
    """Each part holds its versions over the trial's model calls. All are empty if the calls were not seen."""

    system_prompts: frozenset[str]
    search_tools: frozenset[str]
    other_tools: frozenset[str]
    settings: frozenset[str]  # with the model

    @classmethod
    def of(cls, trial: Trial) -> "ModelInput":
        calls = agent_generations(trial)
        tools = [tool for call in calls for tool in call.tools]
        return cls(
            frozenset(map(system_prompt, calls)),
            frozenset(as_text(tool) for tool in tools if searches(tool["name"])),
            frozenset(as_text(tool) for tool in tools if not searches(tool["name"])),
            frozenset(as_text([call.model, call.settings]) for call in calls),
        )

    def differs_in(self, other: "ModelInput") -> set[str]:
        """The names of the parts that differ."""
        return {name for name, own, theirs in zip(self._fields, self, other, strict=True) if own != theirs}
