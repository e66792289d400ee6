"""The keys of gate.yaml."""

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from gate.config.columns import Columns
from gate.config.insights import CoverageSettings, ScorecardSettings
from gate.config.langfuse import LangfuseSettings
from gate.config.load import LoadSettings
from gate.config.models import Price
from gate.config.rasa import RasaFiles
from gate.config.validation import (
    Command,
    Count,
    Data,
    DataMap,
    FunctionName,
    Many,
    Model,
    Pattern,
    Positive,
    Share,
    Text,
)
from gate.core.case import Mock
from gate.core.managed import DATASET_PREFIX


def _glob(glob: str) -> str:
    if glob.startswith("../") or glob.strip() in ("", "!") or glob.endswith("\\"):
        raise ValueError(f'"{glob}" can match no path; write it from the root of the repository, like agent/**')
    return "/**" if glob in (".", "./") else glob.removeprefix(".") if glob.startswith("./") else glob


def _inside(path: str) -> str:
    if path.startswith("~") or path.strip("./ ") == "":
        raise ValueError(f'"{path}" cannot be borrowed; name a file or folder inside the repository, like data/index')
    return path


Globs = Many[Annotated[Text, AfterValidator(_glob)]]
Increase = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class MockAnswer(Model):
    returns: Data = None
    error: Text | None = None

    verbatim = frozenset({"returns"})

    @model_validator(mode="after")
    def _one_answer(self) -> Self:
        if len(self.model_fields_set) != 1:
            raise ValueError("each item of `sequence` is one answer; give it either `returns` or `error`")
        return self


class MockRule(Model):
    tool: Text
    when: DataMap = Field(default_factory=dict)
    returns: Data = None
    error: Text | None = None
    sequence: Many[MockAnswer] | None = Field(None, min_length=1, description="An answer a call. The last repeats.")

    verbatim = frozenset({"returns"})

    @model_validator(mode="after")
    def _one_answer(self) -> Self:
        if len(self.model_fields_set & {"returns", "error", "sequence"}) != 1:
            cause = f'the mock of "{self.tool}" needs one answer'
            raise ValueError(f"{cause}; give it either `returns` or `error`, or a `sequence` of them")
        return self

    def to_mock(self) -> Mock:
        answers: Sequence[MockAnswer | MockRule] = self.sequence or [self]
        first, *later = (Mock(self.tool, self.when, answer.returns, answer.error) for answer in answers)
        return replace(first, later=tuple(later))


class Policy(Model):
    case_threshold: Share = Field(0.8, description="The rubric score that a trial needs.")
    min_score: Share | None = Field(None, description="A floor on the mean score.")
    min_pass_rate: Share | None = Field(None, description="A floor on the share of trials that pass.")
    false_block_rate: Annotated[float, Field(ge=1e-9, lt=1)] = Field(
        0.01, description="The largest share of runs in which an unchanged agent is called worse."
    )
    max_score_drop: Share = Field(
        0.02, description="A proven drop across all cases blocks only if it is larger than this."
    )
    max_errors: Annotated[int, Field(ge=0)] = Field(0, description="How many cases may end in error.")
    weakened_tests: Literal["report", "block"] = Field(
        "report", description="`block` makes a weakened test block the run."
    )
    look: Literal["quick", "close"] | None = Field(
        None, description="`close` finds smaller falls than `quick`. Default: `close` for up to 20 cases."
    )
    max_cost_increase: Increase | None = Field(
        None, description="Blocks a proven rise in the agent's cost above this. 0.5 means 50%."
    )
    max_latency_increase: Increase | None = Field(
        None, description="Blocks a proven rise in its mean latency above this."
    )

    def looser_than(self, other: "Policy") -> list[str]:
        """The keys on which this policy is less strict than the other."""
        mine, theirs = self._strictness(), other._strictness()
        return [key for key in mine if mine[key] < theirs[key]]

    def tightened(self, changes: dict[str, Any]) -> "Policy":
        """A copy with only those changes applied that make it stricter."""
        wanted = Policy.model_validate(self.model_dump() | changes)
        return self.model_copy(update={key: getattr(wanted, key) for key in self.looser_than(wanted)})

    def _strictness(self) -> dict[str, float]:
        return {
            "case_threshold": self.case_threshold,
            "min_score": -1 if self.min_score is None else self.min_score,
            "min_pass_rate": -1 if self.min_pass_rate is None else self.min_pass_rate,
            "false_block_rate": self.false_block_rate,  # a smaller one asks for more proof of a regression
            "max_score_drop": -self.max_score_drop,
            "max_errors": -self.max_errors,
            "weakened_tests": self.weakened_tests == "block",
            "look": ["quick", None, "close"].index(self.look),
            "max_cost_increase": -math.inf if self.max_cost_increase is None else -self.max_cost_increase,
            "max_latency_increase": -math.inf if self.max_latency_increase is None else -self.max_latency_increase,
        }


class Limits(Model):
    concurrency: Annotated[int, Field(ge=1, le=1024)] = Field(8, description="Trials at once, on both sides together.")
    timeout: Positive = Field(120, description="Seconds for one whole reply.")
    max_messages: Annotated[int, Field(ge=2)] = Field(
        40, description="Messages of user and agent in a trial. The default stretches to fit a case's turns."
    )
    max_cost: Positive | None = Field(None, description="Dollars for one trial, including the judge and the simulator.")
    max_run_cost: Positive | None = Field(None, description="Dollars for the run.")
    max_trials: Count | None = Field(
        None,
        description="No extra trial is played past this many. Default: 60 a case up to 600, and at least 12 a case.",
    )


class HookSettings(Model):
    before_trial: FunctionName | None = Field(None, description="Sets up a trial, and may return variables.")
    after_trial: FunctionName | None = Field(None, description="Cleans up after the checks, whatever happened.")


class HistorySettings(Model):
    dir: Text = Field(".gate/history", description="The folder that holds main's outcomes and recordings.")

    def path_from(self, folder: Path) -> Path:
        """`dir` as an absolute path, given the folder of gate.yaml."""
        return Path(os.path.abspath(folder / os.path.expanduser(self.dir)))


class BaselineSettings(Model):
    agent: dict[str, Any] | None = Field(None, description="Main's agent, as keys that override those of `agent`.")
    file: Text | None = Field(None, description="A record from `gate baseline`.")
    borrow: Many[Annotated[Text, AfterValidator(_inside)]] = Field(
        [], description="Untracked paths or globs for the copy of main."
    )
    setup: Command | None = Field(None, description="A shell command that prepares the copy.")
    setup_timeout: Positive = Field(900, description="Seconds for `setup`, and for each step of building the copy.")
    repeat: Count = Field(5, description="Trials of each case that `gate baseline` records.")


class Settings(Model):
    """The agent and model blocks are raw here. Config has them merged and validated."""

    name: Text | None = Field(
        None, description="Names the comment, the history and the Langfuse dataset. Default: the folder."
    )
    cases: Many[Text] = Field(
        ["cases"], min_length=1, description="Files, folders, globs or `langfuse:DATASET`. `!path` leaves files out."
    )
    columns: Columns = Field({}, description="Maps your names for the columns of sheets and golden sets to gate's.")
    env_file: Many[Text] = Field([], description="Files of variables. The real environment wins.")
    watch: Globs | None = Field(
        None, description="Paths that can affect the agent, as .gitignore patterns from the repository's root."
    )
    ignore: Globs = Field(default_factory=list, description="Paths that cannot affect the agent.")
    agent: dict[str, Any] = Field(description="The draft.")
    baseline: BaselineSettings = Field(default_factory=lambda: BaselineSettings())
    targets: dict[str, dict[str, Any]] = Field(
        default_factory=dict, description="Named sets of keys that override those of `agent`, for --target."
    )
    judge: dict[str, Any] | None = Field(None, description="The model that scores rubrics.")
    simulator: dict[str, Any] | None = Field(
        None, description="The model that plays users, as keys that override the judge's."
    )
    mocks: Many[MockRule] = Field(default_factory=list, description="Mocks for every case.")
    mock_all: bool = Field(False, description="Whether to answer every tool call that has no mock.")
    hooks: HookSettings = Field(default_factory=lambda: HookSettings())
    policy: Policy = Field(default_factory=lambda: Policy())
    limits: Limits = Field(default_factory=lambda: Limits())
    history: HistorySettings = Field(default_factory=lambda: HistorySettings())
    prices: dict[str, Price] = Field(default_factory=dict, description="Dollars a million tokens, by model.")
    mask: Many[Pattern] = Field([], description="Regular expressions to hide in every output.")
    langfuse: LangfuseSettings = Field(default_factory=LangfuseSettings)
    load: LoadSettings = Field(default_factory=LoadSettings)
    rasa: RasaFiles = Field(default_factory=RasaFiles)
    coverage: CoverageSettings = Field(default_factory=CoverageSettings)
    scorecard: ScorecardSettings = Field(default_factory=ScorecardSettings)

    @property
    def case_paths(self) -> list[str]:
        """The entries of `cases` that are not datasets."""
        return [entry for entry in self.cases if not entry.startswith(DATASET_PREFIX)]

    def mocks_of(self, tool: str) -> list[Mock]:
        return [rule.to_mock() for rule in self.mocks if rule.tool == tool]
