"""Finds gate.yaml and reads it into a Config."""

import os
from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from gate.config.agents import PORT, AgentSettings, AgentTypes, Runtime
from gate.config.env_files import parse_variables
from gate.config.environment import Deferred, Expander
from gate.config.models import ModelSettings, default_url
from gate.config.settings import Settings
from gate.config.validation import Many, Model, Text, validate, validate_as
from gate.config.yaml_tree import Map, is_null, locate, parse, problem_at
from gate.core.errors import InputError, Problem, raise_any, refuse
from gate.core.secret_values import secrets_in_variable
from gate.core.secrets import Redactor
from gate.core.text import did_you_mean

M = TypeVar("M", bound=Model)
ReadEnvFiles = Callable[[list[str]], Iterable[tuple[str, str]]]
"""Takes the paths under `env_file`. Gives each file that exists, as its name for messages and its text."""

NAMES = ("gate.yaml", "gate.yml")
# An unset variable in one of these blocks is an error only when a run uses the block.
_DEFERRED_BLOCKS = ("agent", "baseline", "targets", "judge", "simulator")


@dataclass(frozen=True, slots=True)
class Config:
    path: Path
    file: str  # the path as messages show it
    tree: Map  # as typed, with no variable expanded
    settings: Settings
    draft: Deferred[AgentSettings]
    targets: dict[str, Deferred[AgentSettings]]
    baseline_agent: Deferred[AgentSettings] | None
    judge: Deferred[ModelSettings] | None
    simulator: Deferred[ModelSettings] | None
    env: Mapping[str, str]
    redactor: Redactor
    warnings: tuple[str, ...] = ()  # from reading the file

    @property
    def folder(self) -> Path:
        return self.path.parent

    def agent(self, target: str | None = None) -> Deferred[AgentSettings]:
        if target is None:
            return self.draft
        if target not in self.targets:
            remedy = did_you_mean(target, self.targets) if self.targets else "add it under `targets`"
            raise InputError(self.problem(("targets",), f'there is no target "{target}"', remedy))
        return self.targets[target]

    def owns(self, file: Path, folder: Path | None = None) -> bool:
        """Whether the file is this config or one that it names. Such a file is not read as a case file."""
        names = (self.path.name, self.settings.baseline.file, self.draft.value.definition.tools_file)
        return any(str(file) == os.path.abspath((folder or self.folder) / name) for name in names if name)

    def problem(self, path: tuple[str, ...], cause: str, remedy: str) -> Problem:
        return problem_at(self.file, self.tree, path, cause, remedy)


def find_config(given: Path | None = None) -> Path | None:
    """The given file, or the config in the given folder. By default, the nearest one up to the repository's root."""
    if given is not None:
        found = next((given / name for name in NAMES if (given / name).is_file()), given)
        if not found.is_file():
            raise refuse("there is no such config file", "check --config, or run `gate init`", str(given))
        return found.parent.resolve() / found.name
    here = Path.cwd()
    for folder in (here, *here.parents):
        for name in NAMES:
            if (folder / name).is_file():
                return folder / name
        if (folder / ".git").exists():
            break
    return None


def require_config(given: Path | None = None) -> Path:
    if path := find_config(given):
        return path
    raise refuse("there is no gate.yaml here", "run `gate init` to write one, or point at it with --config")


def build_config(
    text: str,
    path: Path,
    file: str,
    env: Mapping[str, str],
    redactor: Redactor,
    agent_types: AgentTypes,
    read_env_files: ReadEnvFiles,
    judge_model: str | None = None,
) -> Config:
    """Parses and validates the text of gate.yaml, and adds the secrets in it to `redactor`."""
    tree = parse(text, file)
    if not isinstance(tree, Map):
        raise refuse("holds no settings", "give it at least an `agent` block; `gate init` writes one", file, 1)
    env = _with_env_files(tree, file, env, redactor, read_env_files)
    expander = Expander(env, file)
    expanded = expander.expand(tree).value
    redactor.add(expander.secrets)
    blocks = _BlockValidator(expander, file, agent_types)
    try:
        settings = validate(Settings, expanded, file)
    except InputError as error:
        if isinstance(tree.get("agent"), Map):
            blocks.agent(tree["agent"])
        raise InputError(*sorted([*error.problems, *blocks.problems], key=lambda at: at.line or 0)) from error
    redactor.add_patterns(settings.mask)
    redactor.add(settings.rasa.secrets(env))

    def agent_with(changes: Map) -> Deferred[AgentSettings] | None:
        return blocks.agent(_merge_agent(tree["agent"], changes, agent_types))

    draft = blocks.agent(tree["agent"])
    targets = {name: target for name in settings.targets if (target := agent_with(tree["targets"][name]))}
    baseline = None if settings.baseline.agent is None else agent_with(tree["baseline"]["agent"])
    judge_block, simulator_block = _model_blocks(tree, settings, agent_types, judge_model, env)
    judge = blocks.model(judge_block) if judge_block else None
    simulator = blocks.model(simulator_block) if simulator_block else None
    for key in tree:
        if key not in _DEFERRED_BLOCKS:
            blocks.problems += expander.expand(_only(tree, [key])).unset
    raise_any(blocks.problems)
    assert draft is not None
    return Config(path, file, tree, settings, draft, targets, baseline, judge, simulator, env, redactor)


def _with_env_files(
    tree: Map, file: str, env: Mapping[str, str], redactor: Redactor, read: ReadEnvFiles
) -> Mapping[str, str]:
    """The real environment wins over the files, and a later file over an earlier one."""
    named = Expander(env, file).expand(_only(tree, ["env_file"])).value
    names = [] if is_null(named.get("env_file")) else validate_as(Many[Text], named, file, ["env_file"])
    variables: dict[str, str] = {}
    for shown, text in read(names):
        found = parse_variables(text, shown, {**variables, **env})
        redactor.add(it for name, value in found.items() for it in secrets_in_variable(name, value, by_shape=True))
        variables |= found
    return {**variables, **env} if variables else env


class _BlockValidator:
    """Validates the blocks of agents and models, and collects the problems of all of them."""

    def __init__(self, expander: Expander, file: str, agent_types: AgentTypes) -> None:
        self._agent_types = agent_types
        self._expander = expander
        self._file = file
        self.problems: list[Problem] = []

    def agent(self, block: Map) -> Deferred[AgentSettings] | None:
        kind = str(self._expander.expand(block).value.get("type", ""))
        if settings_class := self._agent_types.get(kind):
            return self._validate(settings_class, block)
        cause = f'unknown agent type "{kind}"' if kind else 'the agent has no "type"'
        remedy = did_you_mean(kind, self._agent_types)
        self.problems.append(problem_at(self._file, block, ["type"], cause, remedy))
        return None

    def model(self, block: Map) -> Deferred[ModelSettings] | None:
        return self._validate(ModelSettings, block)

    def _validate(self, model: type[M], block: Map) -> Deferred[M] | None:
        expanded = self._expander.expand(block)
        try:
            return Deferred(validate(model, expanded.value, self._file), expanded.unset)
        except InputError as error:
            self.problems += error.problems
            return None


def _only(block: Map, keys: Container[str]) -> Map:
    kept = Map(block.position)
    for key in block:
        if key in keys:
            kept[key], kept.positions[key] = block[key], block.positions[key]
    return kept


def _merge(block: Map, changes: Map) -> Map:
    merged = Map(changes.position)
    merged.update({**block, **changes})
    merged.positions = {**block.positions, **changes.positions}
    return merged


def _merge_agent(agent: Map, changes: Map, agent_types: AgentTypes) -> Map:
    """The agent of a target or of the baseline: `changes`, with those keys of `agent` that still apply."""
    keep = set(agent)
    if settings_class := agent_types.get(str(changes.get("type"))):
        keep &= set(settings_class.model_fields) - ({"proxy"} if settings_class.runtime is Runtime.SANDBOX else set())
    address = str(changes.get("url") or changes.get("base_url") or "")
    if address and PORT not in address and "start" not in changes:
        keep -= {"start", "ready", "proxy", "instances"}  # they describe the server at the other address
    return _merge(_only(agent, keep), changes)


def _model_blocks(
    tree: Map, settings: Settings, agent_types: AgentTypes, judge_model: str | None, env: Mapping[str, str]
) -> tuple[Map, Map]:
    """The blocks of the judge and the simulator, with what they inherit. An empty block means that there is none."""
    agent = tree["agent"]
    judge = Map(locate(tree, ["agent"])) if is_null(tree.get("judge")) else tree["judge"]
    if agent_types.get(str(agent.get("type")), AgentSettings).runtime is Runtime.SANDBOX:
        # The judge inherits the sandbox's model. It inherits the key only if it uses the same server.
        same_server = judge.get("base_url", agent.get("base_url")) == agent.get("base_url")
        inherited = ["model", "base_url", "api_key", "api", "headers"] if same_server else ["model"]
        if judge or judge_model or not is_null(agent.get("model")):  # a managed prompt never names the judge
            judge = _merge(_only(agent, inherited), judge)
    simulator = judge
    if judge_model:
        judge = _merge(judge, Map(judge.position))
        judge["model"], judge.positions["model"] = judge_model, judge.position
    if "model" not in simulator:  # otherwise --judge-model does not change who plays the user
        simulator = judge
    if not settings.simulator:
        return judge, simulator
    if _address(_merge(simulator, tree["simulator"]), env) != _address(simulator, env):
        simulator = _only(simulator, simulator.keys() - {"api_key", "headers"})  # they are the other server's
    return judge, _merge(simulator, tree["simulator"])


def _address(block: Map, env: Mapping[str, str]) -> str:
    url = Expander(env, "").expand(block).value.get("base_url")
    return (default_url(env) if is_null(url) else str(url)).rstrip("/")


def project_folder(config: Path | None) -> Path:
    """The folder of gate.yaml, or else the working directory: stored runs can be read without a config."""
    path = find_config(config)
    return path.parent if path else Path.cwd()
