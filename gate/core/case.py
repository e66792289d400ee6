"""A case: one conversation to test, and what counts as good. Every format is read into this."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from gate.core.check import Check
from gate.core.codec import digest
from gate.core.errors import Problem
from gate.core.text import fill
from gate.core.user_code import Hooks, NamedFile, UserFunction


@dataclass(frozen=True, slots=True)
class Turn:
    user: str
    checks: tuple[Check, ...] = ()
    metadata: dict[str, Any] = field(default_factory=dict)
    human_delay_ms: float = 0  # recorded, never waited for and never part of latency
    ordered: bool = False  # event checks must match in the order written


@dataclass(frozen=True, slots=True)
class Criterion:
    text: str
    weight: float


@dataclass(frozen=True, slots=True)
class Rubric:
    """Weights sum to 1. A rubric may hold critical failures alone."""

    criteria: tuple[Criterion, ...] = ()
    critical_failures: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Mock:
    tool: str
    when: dict[str, Any] = field(default_factory=dict)
    returns: Any = None
    error: str | None = None
    later: tuple["Mock", ...] = ()  # the answers to the second and further calls of a conversation; the last repeats

    def answer(self, earlier_calls: int) -> "Mock":
        return (self, *self.later)[min(earlier_calls, len(self.later))]

    def filled(self, variables: Mapping[str, Any], *, as_data: bool = False) -> "Mock":
        when, returns = fill([self.when, self.returns], variables, as_data=as_data)
        later = tuple(mock.filled(variables, as_data=as_data) for mock in self.later)
        return Mock(self.tool, when, returns, fill(self.error, variables), later)

    def fingerprint(self) -> dict[str, Any]:
        """Stored fingerprints hash this, so a part that is added must be left out where it is empty."""
        return {name: part for name, part in asdict(self).items() if name != "later" or part}


@dataclass(frozen=True, slots=True)
class CaseLimits:
    """A limit that is None comes from gate.yaml."""

    max_messages: int | None = None
    max_cost: float | None = None
    max_turns: int | None = None

    @property
    def simulated_turns(self) -> int:
        """The most turns that the simulated user may take."""
        return self.max_turns or 12


@dataclass(frozen=True, slots=True)
class LoadShape:
    """Marks a case as a load test: conversations at once, and how many each user plays."""

    users: int = 1
    requests: int = 1


@dataclass(frozen=True, slots=True, kw_only=True)
class Case:
    """Discovery sets `id` and `suite` after a reader has built the case. Variables are already filled in."""

    name: str
    file: str  # relative to gate.yaml, with forward slashes
    line: int
    format: str
    id: str = ""
    suite: str = ""
    description: str = ""
    tags: tuple[str, ...] = ()
    enabled: bool = True
    critical: bool | None = None  # None inherits the suite's value
    known_failure: str = ""  # why it fails for now
    watch: tuple[str, ...] | None = None
    depends_on: tuple[str, ...] = ()  # suite and fixture files, relative like `file`; changing one selects the case
    variables: dict[str, Any] = field(default_factory=dict)
    metadata: dict[str, Any] = field(default_factory=dict)  # sent with every message; a turn's metadata overrides it
    mocks: tuple[Mock, ...] = ()
    mock_all: bool = False
    limits: CaseLimits = CaseLimits()
    threshold: float | None = None
    turns: tuple[Turn, ...] = ()
    script: str | None = None  # played by the simulated user after `turns`
    checks: tuple[Check, ...] = ()  # over the whole conversation
    rubric: Rubric | None = None
    setup: dict[str, Any] = field(default_factory=dict)  # what only one adapter can apply, such as Rasa's fixtures
    load: LoadShape | None = None
    hooks: Hooks = field(default_factory=Hooks)  # those of gate.yaml, in the commit that the case was read from
    from_hook: tuple[str, ...] = ()  # the placeholders of a `for_each` case that only `before_trial` can fill
    unset: tuple[Problem, ...] = ()  # variables that must be set before it is played
    skipped: bool = False  # it expects nothing, so it is off, and cannot be run even by name
    guesses: tuple[str, ...] = field(default=(), compare=False)  # what the reader assumed, for `gate list --verbose`

    def all_checks(self) -> Iterator[tuple[int | None, Check]]:
        """Each check with the index of its turn, or None for one over the whole conversation."""
        for index, turn in enumerate(self.turns):
            for check in turn.checks:
                yield index, check
        for check in self.checks:
            yield None, check

    def map_checks(self, change: Callable[[Check], Check]) -> "Case":
        turns = tuple(replace(turn, checks=tuple(map(change, turn.checks))) for turn in self.turns)
        return replace(self, turns=turns, checks=tuple(map(change, self.checks)))

    def function_calls(self) -> Iterator[tuple[UserFunction, dict[str, Any]]]:
        """The user's functions that a trial calls, hooks included, with their keyword arguments."""
        yield from ((hook, {}) for hook in self.hooks.functions.values())
        yield from (call for _, check in self.all_checks() for call in check.calls)

    @property
    def named_files(self) -> list[NamedFile]:
        """The files of its hooks and checks."""
        of_hooks = (hook.file for hook in self.hooks.functions.values() if hook.file)
        return [*of_hooks, *(file for _, check in self.all_checks() for file in check.files)]

    @property
    def tests_something(self) -> bool:
        return self.rubric is not None or any(self.all_checks())

    @property
    def asks_for_something(self) -> bool:
        """False for a case that only forbids things."""
        has_criteria = bool(self.rubric and self.rubric.criteria)
        return has_criteria or not all(check.only_forbids for _, check in self.all_checks())

    @property
    def needs_judge(self) -> bool:
        return self.rubric is not None or any(check.needs_judge for _, check in self.all_checks())

    def fingerprint(self) -> str:
        """Changes when the case is edited, and not when it is moved, renamed or tagged."""
        parts = {
            "turns": [[turn.user, turn.metadata, turn.ordered] for turn in self.turns],
            "script": self.script,
            "checks": sorted(digest([turn, check.kind, check.value]) for turn, check in self.all_checks()),
            "rubric": self.rubric and asdict(self.rubric),
            "threshold": self.threshold,
            "variables": self.variables,
            "metadata": self.metadata,
            "mocks": [mock.fingerprint() for mock in self.mocks],
            "mock_all": self.mock_all,
            "setup": self.setup,
            "hooks": self.hooks.fingerprint(),
            "files": sorted({file.digest for _, check in self.all_checks() for file in check.files}),
        }
        # Empty parts are left out, so that a part added later keeps the fingerprints in stored baselines valid.
        return digest({name: part for name, part in parts.items() if part})
