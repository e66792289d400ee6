"""Finds gate.yaml and reads it into a Config."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gate.config.agents import PORT, AgentSettings
from gate.config.environment import Deferred, Expander
from gate.config.models import ModelSettings
from gate.config.settings import AGENT_TYPES, Settings
from gate.config.text_file import read_text
from gate.config.validation import validate
from gate.config.yaml_tree import Map, is_null, locate, parse, problem_at
from gate.core.errors import InputError, Problem, raise_any, refuse
from gate.core.secrets import Redactor
from gate.core.text import did_you_mean

NAMES = ("gate.yaml", "gate.yml")
_LAID_OVER = ("agent", "baseline", "targets", "judge", "simulator")


@dataclass(frozen=True, slots=True)
class Config:
    path: Path
    file: str  # what messages call it
    tree: Map  # as typed, with no variable expanded
    settings: Settings
    draft: Deferred[AgentSettings]
    targets: dict[str, Deferred[AgentSettings]]
    baseline_agent: Deferred[AgentSettings] | None
    judge: Deferred[ModelSettings] | None
    simulator: Deferred[ModelSettings] | None
    env: Mapping[str, str]
    redactor: Redactor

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
        """Whether a file is this config or one that it names, and so no case file."""
        names = (self.path.name, self.settings.baseline.file, getattr(self.draft.value, "tools", None))
        return any(str(file) == os.path.abspath((folder or self.folder) / name) for name in names if name)

    def problem(self, path: tuple[str, ...], cause: str, remedy: str) -> Problem:
        return problem_at(self.file, self.tree, path, cause, remedy)


def find_config(given: Path | None = None) -> Path | None:
    """The file or folder given; else the nearest gate.yaml from here up to the root of the repository."""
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


def load_config(path: Path, env: Mapping[str, str], redactor: Redactor, judge_model: str | None = None) -> Config:
    """Read the file, and teach `redactor` the secrets in it."""
    file = os.path.relpath(path)
    return parse_config(read_text(path, file), path, file, env, redactor, judge_model)


def parse_config(
    text: str, path: Path, file: str, env: Mapping[str, str], redactor: Redactor, judge_model: str | None = None
) -> Config:
    tree = parse(text, file)
    if not isinstance(tree, Map):
        raise refuse("holds no settings", "give it at least an `agent` block; `gate init` writes one", file, 1)
    expander = Expander(env, file)
    expanded = expander.expand(tree).value
    redactor.add(expander.secrets)
    blocks = _Blocks(expander, file)
    try:
        settings = validate(Settings, expanded, file)
    except InputError as error:
        if isinstance(tree.get("agent"), Map):
            blocks.agent(tree["agent"])
        raise InputError(*sorted([*error.problems, *blocks.problems], key=lambda at: at.line or 0)) from error
    redactor.add_patterns(settings.mask)
    redactor.add(settings.rasa.secrets(env))

    agent = tree["agent"]
    draft = blocks.agent(agent)
    targets = {name: blocks.agent(_lay_agent(agent, tree["targets"][name])) for name in settings.targets}
    baseline = None if settings.baseline.agent is None else blocks.agent(_lay_agent(agent, tree["baseline"]["agent"]))
    judge = _judge(tree, judge_model)
    unflagged = _judge(tree, None)  # --judge-model changes who judges, and not who plays the user
    simulator = unflagged if unflagged and "model" in unflagged else judge
    if settings.simulator:
        simulator = _lay(simulator or Map(), tree["simulator"])
    models = [block and blocks.model(block) for block in (judge, simulator)]
    for key in tree:
        if key not in _LAID_OVER:
            blocks.problems += expander.expand(_only(tree, [key])).unset
    raise_any(blocks.problems)
    assert draft is not None
    known = {name: target for name, target in targets.items() if target}
    return Config(
        path, file, tree, settings, draft, known, baseline, models[0] or None, models[1] or None, env, redactor
    )


class _Blocks:
    """Checks the blocks that are laid over each other, and gathers their problems."""

    def __init__(self, expander: Expander, file: str) -> None:
        self._expander = expander
        self._file = file
        self.problems: list[Problem] = []

    def agent(self, block: Map) -> Deferred[AgentSettings] | None:
        kind = str(self._expander.expand(block).value.get("type", ""))
        if kind in AGENT_TYPES:
            return self._check(AGENT_TYPES[kind], block)
        cause = f'unknown agent type "{kind}"' if kind else 'the agent has no "type"'
        self.problems.append(problem_at(self._file, block, ["type"], cause, did_you_mean(kind, AGENT_TYPES)))
        return None

    def model(self, block: Map) -> Deferred[ModelSettings] | None:
        return self._check(ModelSettings, block)

    def _check(self, model: Any, block: Map) -> Deferred[Any] | None:
        expanded = self._expander.expand(block)
        try:
            return Deferred(validate(model, expanded.value, self._file), expanded.unset)
        except InputError as error:
            self.problems += error.problems
            return None


def _only(block: Map, keys: Any) -> Map:
    kept = Map(block.position)
    for key in block:
        if key in keys:
            kept[key], kept.positions[key] = block[key], block.positions[key]
    return kept


def _lay(under: Map, over: Map) -> Map:
    merged = Map(over.position)
    merged.update({**under, **over})
    merged.positions = {**under.positions, **over.positions}
    return merged


def _lay_agent(agent: Map, over: Map) -> Map:
    keep = set(agent)
    if kind := AGENT_TYPES.get(str(over.get("type"))):
        keep &= set(kind.model_fields)
    address = str(over.get("url") or over.get("base_url") or "")
    if address and PORT not in address and "start" not in over:
        keep -= {"start", "ready"}  # they describe the server at the other address
    return _lay(_only(agent, keep), over)


def _judge(tree: Map, judge_model: str | None) -> Map | None:
    """The `judge` block. A `prompt` agent lends it the model and the server that it does not name itself."""
    judge = Map(locate(tree, ["agent"])) if is_null(tree.get("judge")) else tree["judge"]
    if tree["agent"].get("type") == "prompt":
        elsewhere = judge.get("base_url", tree["agent"].get("base_url")) != tree["agent"].get("base_url")
        judge = _lay(
            _only(tree["agent"], ["model"] if elsewhere else ["model", "base_url", "api_key", "api", "headers"]), judge
        )
    if judge_model:
        judge = _lay(judge, Map(judge.position))
        judge["model"], judge.positions["model"] = judge_model, judge.position
    return judge or None


def project_folder(config: Path | None) -> Path:
    """The folder of gate.yaml, or else the working directory: stored runs can be read without a config."""
    path = find_config(config)
    return path.parent if path else Path.cwd()
