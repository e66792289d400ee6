"""Asks Langfuse once for each prompt and dataset, so that a run plays one version of each from start to end."""

from collections.abc import Callable
from dataclasses import dataclass, field

from gate.config.agents import AgentSettings
from gate.config.loader import Config
from gate.core.errors import InputError
from gate.core.managed import Dataset, ManagedPrompt, ManagedSource
from gate.core.run import Run

OpenSource = Callable[[Config], ManagedSource]
"""Gives the Langfuse project that a config's environment names. It is handed in by `gate.integrations`."""


@dataclass(slots=True)
class Pins:
    source: ManagedSource
    datasets: dict[str, Dataset] = field(default_factory=dict)
    _prompts: dict[tuple[str, str | None, int | None], ManagedPrompt] = field(default_factory=dict)
    _versions: dict[tuple[str, str | None], int] = field(default_factory=dict)  # by name and label
    _moments: dict[str, str] = field(default_factory=dict)

    def keep_those_of(self, run: Run) -> None:
        """Go on with the versions that this run began with, wherever the labels are now."""
        self._versions = {(it.name, it.label): it.version for it in run.prompts.values() if it.label}
        self._moments = {it.name: it.at for it in run.datasets}

    def dataset(self, name: str) -> Dataset:
        if name not in self.datasets:
            self.datasets[name] = self.source.dataset(name, self._moments.get(name))
        return self.datasets[name]

    def agent(self, agent: AgentSettings, config: Config) -> AgentSettings:
        """The agent with its managed prompt, if it names one. An error points at that place in `config`."""
        if (wanted := agent.definition.prompt_reference) is None:
            return agent
        name, label = wanted.langfuse, wanted.label
        key = name, label, wanted.version or self._versions.get((name, label))
        try:
            if key not in self._prompts:
                self._prompts[key] = self.source.prompt(*key)
            return agent.with_managed_prompt(self._prompts[key])
        except InputError as error:
            is_baseline = config.baseline_agent and config.baseline_agent.value is agent
            path = ("baseline", "agent", "prompt") if is_baseline else ("agent", "prompt")
            raise error.at(config.file, config.problem(path, "", "").line) from error
