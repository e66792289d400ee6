"""What the rest of gate may know about an agent: the base class of every adapter's settings, with its traits."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import ClassVar, Self

from pydantic import Field, model_validator

from gate.config.langfuse import PromptReference
from gate.config.models import ModelSettings
from gate.config.proxy import ProxySettings, ProxySwitch
from gate.config.validation import Model
from gate.core.managed import ManagedPrompt

PORT = "{{port}}"
"""In the settings of a server that gate starts, this stands for a free port."""


class Runtime(Enum):
    """What runs the agent."""

    PROCESS = auto()  # a process for each open conversation; it gets mocks only if its code asks for them
    SERVER = auto()  # one server for all conversations
    SANDBOX = auto()  # gate calls the agent's model itself, and none of the agent's code runs


class Opening(Enum):
    """What opening a conversation does. A load test opens some in advance, if the agent would not notice."""

    CONTACTS_AGENT = auto()
    SILENT = auto()  # nothing is sent, and the agent is ready afterwards
    STARTS_PROCESS = auto()  # nothing is sent, but the first reply may have to wait for a process to start up


@dataclass(frozen=True, slots=True)
class Abilities:
    """What an agent can do with these settings. A case that needs more is refused before anything is played."""

    shows: frozenset[str] = frozenset({"tools", "intent", "events"})
    mocks: bool = False
    refuses_shared_mocks: bool = False  # without `mocks`, those of gate.yaml stop a case instead of being passed over
    mocks_actions_only: bool = False  # a mock can replace a Rasa action, but not a tool of a skill
    setup: frozenset[str] = frozenset()  # the keys of Case.setup that it applies
    remedies: Mapping[str, str] = field(default_factory=dict)  # advice, by "mocks", "shows" or a key of `setup`


@dataclass(frozen=True, slots=True)
class Definition:
    """Where the agent is defined, as far as its settings say. Paths are relative to the folder of gate.yaml."""

    prompt_file: str | None = None
    prompt_reference: PromptReference | None = None  # in place of a file
    managed_prompt: ManagedPrompt | None = None  # what that stands for, once a run has asked Langfuse
    tools_file: str | None = None
    flows_folder: str | None = None  # where its framework usually keeps flows; it may not exist
    python_function: str | None = None  # or the framework's agent, as module:name
    interpreter: str | None = None  # the Python for that function, where the settings name one
    command: str | None = None  # the shell command that starts it
    deployed_name: str | None = None  # its name on the service that hosts it


class AgentSettings(Model):
    """An `agent` block. Each adapter has a subclass, which adds its keys and overrides the traits that differ."""

    runtime: ClassVar[Runtime] = Runtime.PROCESS
    opening: ClassVar[Opening] = Opening.CONTACTS_AGENT

    type: str
    env: dict[str, str] = Field({}, description="Added to the environment of a process that gate starts.")
    proxy: ProxySwitch = Field(None, description="True to stand between an agent that gate starts and its model.")

    @model_validator(mode="after")
    def _can_be_proxied(self) -> Self:
        if self.model_proxy and self.is_sandbox:
            raise ValueError("gate calls this agent's model itself, so it needs no proxy; remove `proxy`")
        if self.model_proxy and not self.in_repo:
            raise ValueError("the proxy works only for an agent that gate starts; add `start`, or remove `proxy`")
        return self

    @property
    def model_proxy(self) -> ProxySettings | None:
        """The settings of the model proxy, if it is switched on."""
        return self.proxy if self.proxy and self.proxy.enabled else None

    @property
    def most_instances(self) -> float:
        """How many copies of the agent may run behind the proxy."""
        return math.inf

    @property
    def own_abilities(self) -> Abilities:
        """What the agent can do without the model proxy."""
        return Abilities()

    @property
    def abilities(self) -> Abilities:
        own = self.own_abilities
        if self.model_proxy:
            return replace(own, shows=own.shows | {"tools"}, mocks=True, mocks_actions_only=False)
        return own

    @property
    def definition(self) -> Definition:
        return Definition()

    @property
    def named_model(self) -> ModelSettings | None:
        """The model that these settings name, if any. A sandbox must have one."""
        return None

    @property
    def in_repo(self) -> bool:
        """Whether a copy of the base commit is enough to play the baseline."""
        return True

    @property
    def is_sandbox(self) -> bool:
        return self.runtime is Runtime.SANDBOX

    def without_mocks(self) -> Self:
        """The same agent, set up not to ask gate for mocks, and to reach its model directly."""
        return self.model_copy(update={"proxy": ProxySettings(enabled=False)})

    def with_prompt_file(self, file: str) -> Self:
        """The same agent with another prompt. Settings whose definition has a `prompt_file` must override this."""
        raise NotImplementedError

    def with_managed_prompt(self, prompt: ManagedPrompt) -> Self:
        """The agent, ready to play. Settings whose definition has a `prompt_reference` must override this."""
        raise NotImplementedError


AgentTypes = Mapping[str, type[AgentSettings]]
"""The settings class for each value of `type`."""
