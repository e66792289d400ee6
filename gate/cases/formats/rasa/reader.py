"""Reads one Rasa test file into cases."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from pydantic import Field

from gate.cases.formats.rasa import definitions
from gate.cases.formats.rasa.definitions import SharedDefinitions, TestFile, stub_key
from gate.cases.source import Source, read_each
from gate.checks.rasa.messages import Bot, Utter
from gate.checks.rasa.slots import SlotWasNotSet, SlotWasSet
from gate.checks.table import RASA_ASSERTIONS, check_class
from gate.config.validation import Many, Model, Path, Text, validate, validate_as
from gate.config.yaml_tree import is_null, locate, typed
from gate.core.case import Case, Turn
from gate.core.check import Check
from gate.core.errors import Problem
from gate.core.json_data import dig, items
from gate.core.text import did_you_mean

_MetadataLookup = Callable[[str, Path], dict[str, Any]]
"""Returns the metadata with a given name. The path is for the message if there is none."""

_CHECK_STEPS = {cls.kind: cls for cls in (Bot, Utter, SlotWasSet, SlotWasNotSet)}
_STEP_HINTS = {
    **dict.fromkeys(RASA_ASSERTIONS, 'it is an assertion, so list it under "assertions" in a user step'),
    "fixtures": 'it belongs beside "steps"',
}
_CASE_HINTS = dict.fromkeys(("user", *_CHECK_STEPS), 'it is a step, so list it under "steps"') | {
    "assertions": 'it belongs under a "user" step',
    "stub_custom_actions": 'it belongs beside "test_cases"; write case_name::action for one case',
    "name": 'a Rasa case is named by "test_case"',
}


class TestCase(Model):
    test_case: Text
    steps: list[Any] = Field(min_length=1)
    fixtures: Many[Text] = Field(default_factory=list)
    metadata: Text | None = None


class TestStep(Model):
    user: str | None = None
    metadata: Text | None = None
    assertions: list[Any] = Field(default_factory=list)
    assertion_order_enabled: bool = False
    bot: Text | None = None
    utter: Text | None = None
    slot_was_set: Any = None
    slot_was_not_set: Any = None

    verbatim = frozenset({"user", "bot"})


def read(document: Any, source: Source) -> list[Case]:
    _refuse_understanding_tests(document, source)
    reader = _TestFileReader(definitions.expand(document, source.context.env), source)
    return read_each(range(len(reader.file.test_cases)), lambda index: reader.case(("test_cases", index)))


def _refuse_understanding_tests(document: Any, source: Source) -> None:
    """Dialogue-understanding tests also use the key `test_cases`. One message refuses the whole file."""
    for number, case in enumerate(items(document["test_cases"])):
        for index, step in enumerate(items(dig(case, "steps"))):
            if isinstance(step, dict) and "commands" in step:
                cause = '"commands" makes this a dialogue-understanding test, which gate does not run'
                remedy = 'leave the file out with an entry "!path" under `cases` in gate.yaml'
                raise source.refuse(document, ("test_cases", number, "steps", index, "commands"), cause, remedy)


class _TestFileReader:
    def __init__(self, document: Any, source: Source) -> None:
        self._document = document
        self._source = source
        self._refuse = partial(source.refuse, document)
        self._shared: SharedDefinitions = source.context.shared.setdefault("rasa", SharedDefinitions(source.context))
        self.file = validate(TestFile, document, source.shown)
        self._inherited = self._shared.inherited(source.path.parent)
        self._fixtures = self._inherited.fixtures | definitions.fixtures_of(self.file.fixtures, document, source.shown)
        self._ranks = {name: rank for rank, name in enumerate(self._fixtures)}
        self._own_metadata = definitions.metadata_of(self.file)
        self._stubs = definitions.stubs_of(self.file)

    def case(self, path: Path) -> Case:
        source = self._source
        raw = validate(TestCase, self._document, source.shown, path, _CASE_HINTS)
        name = raw.test_case.strip()
        other_stubs, stub_files = self._shared.stubs_from_other_files.get(stub_key(name), ({}, ()))
        files = [*self._inherited.files, *stub_files]

        def metadata(key: str, at: Path) -> dict[str, Any]:
            if key in self._shared.metadata:
                values, file = self._shared.metadata[key]
                files.append(file)
                return values
            if key in self._own_metadata:
                return self._own_metadata[key]
            remedy = did_you_mean(key, self._shared.metadata, 'define it under "metadata" in a test file of this run')
            raise self._refuse(at, f'the metadata "{key}" is not defined', remedy)

        turns, checks = _StepReader(self._document, source, metadata).read(raw.steps, (*path, "steps"))
        setup = {
            "fixtures": self._slots(raw.fixtures, (*path, "fixtures")),
            "stubs": self._stubs.get(None, {}) | other_stubs | self._stubs.get(stub_key(name), {}),
        }
        case = Case(
            name=name,
            file=source.file,
            line=locate(self._document, path)[0],
            format="rasa",
            metadata=metadata(raw.metadata, (*path, "metadata")) if raw.metadata else {},
            depends_on=tuple(file for file in dict.fromkeys(files) if file != source.file),
            turns=turns,
            checks=checks,
            setup={key: part for key, part in setup.items() if part},
        )
        if not case.tests_something:
            remedy = "add a step such as `- utter: name`, or an assertion"
            raise self._refuse(path, f'the case "{name}" tests nothing', remedy)
        return replace(case, unset=unset) if (unset := self._unset(case)) else case

    def _slots(self, names: list[str], path: Path) -> list[dict[str, Any]]:
        """The slots that these fixtures set, in the order in which the fixtures are defined."""
        for index, name in enumerate(names):
            if name not in self._fixtures:
                cause = f'the fixture "{name}" is not defined'
                otherwise = 'define it under "fixtures", here or in a conftest.yml above'
                raise self._refuse((*path, index), cause, did_you_mean(name, self._fixtures, otherwise))
        return [
            {"name": slot, "value": value}
            for name in sorted(set(names), key=self._ranks.__getitem__)
            for slot, value in self._fixtures[name].items()
        ]

    def _unset(self, case: Case) -> tuple[Problem, ...]:
        env = self._source.context.env
        if all(value.strip("\r\n") for value in env.values()):
            return ()
        remedy = "export it, or map it under `env:` in the workflow (forks and Dependabot get no secrets)"
        return tuple(
            Problem(f"the variable {name} is not set", remedy, self._source.shown, case.line)
            for name in definitions.unset_in(repr((case.turns, case.checks, case.metadata, case.setup)), env)
        )


@dataclass(slots=True)
class _StepGroup:
    """A user step and the steps up to the next one. The first group of a case has no user step."""

    user: str = ""
    metadata: dict[str, Any] = field(default_factory=dict)
    ordered: bool = False
    assertions: list[Check] = field(default_factory=list)
    steps: list[Check] = field(default_factory=list)


class _StepReader:
    """Turns the steps of one case into turns with checks."""

    def __init__(self, document: Any, source: Source, metadata: _MetadataLookup) -> None:
        self._document = document
        self._shown = source.shown
        self._refuse = partial(source.refuse, document)
        self._metadata = metadata
        self._groups = [_StepGroup()]

    def read(self, steps: list[Any], path: Path) -> tuple[tuple[Turn, ...], tuple[Check, ...]]:
        """The turns, and the checks of a case that sends no message."""
        read_each(range(len(steps)), lambda index: self._step(steps[index], (*path, index)))
        if any("assertions" in step for step in steps):
            # In a case with assertions, Rasa does not score step checks, but it stops at one that fails. So a step
            # check matters only if a later turn has assertions. The others are dropped.
            for group in reversed(self._groups):
                group.steps = []
                if group.assertions:
                    break
        opening, *groups = self._groups
        turns: list[Turn] = []
        for group in groups:
            checks = (*(() if turns else opening.steps), *group.assertions, *group.steps)
            turns.append(Turn(group.user, checks, group.metadata, ordered=group.ordered))
        return tuple(turns), () if turns else tuple(opening.steps)

    def _step(self, node: Any, path: Path) -> None:
        if not isinstance(node, dict) or not node:
            raise self._refuse(path, "this is not a step", "write `- user: text`, with a space after the colon")
        step = validate(TestStep, self._document, self._shown, path, _STEP_HINTS)
        for key in ("assertions", "assertion_order_enabled", "metadata"):
            if key in node and step.user is None:
                raise self._refuse((*path, key), f'"{key}" has no user step', 'put it under "user", without a "-"')
        if "assertion_order_enabled" in node and "assertions" not in node:
            raise self._refuse(path, '"assertion_order_enabled" has nothing to order', 'add "assertions", or remove it')
        if user := (step.user or "").strip():
            metadata = self._metadata(step.metadata, (*path, "metadata")) if step.metadata else {}
            self._groups.append(_StepGroup(user, metadata, step.assertion_order_enabled))
        elif step.assertions:
            raise self._refuse(path, '"user" is empty, so nothing can be asserted', "give it the message to send")
        self._groups[-1].assertions += read_each(
            range(len(step.assertions)), lambda at: self._assertion(step.assertions[at], (*path, "assertions", at))
        )
        self._groups[-1].steps += self._step_checks(step, node, path)

    def _assertion(self, item: Any, path: Path) -> Check:
        if not isinstance(item, dict) or not item:
            raise self._refuse(path, "this is not an assertion", "write, for instance, `- action_executed: name`")
        kind = next(iter(item))  # Rasa reads only the first key of an item
        for key in item:
            if key not in RASA_ASSERTIONS:
                remedy = did_you_mean(key, RASA_ASSERTIONS)
                if key in (Bot.kind, Utter.kind):
                    remedy = "among assertions it is bot_uttered, with text_matches or utter_name"
                elif key != kind and is_null(item[kind]):
                    remedy = f'indent it further, under "{kind}"'
                raise self._refuse((*path, key), f'unknown assertion "{key}"', remedy)
        if is_null(item[kind]):
            raise self._refuse((*path, kind), f'"{kind}" is empty', "give it a value, or remove it")
        cls = check_class(kind)
        value = validate_as(cls.shape, self._document, self._shown, (*path, kind))
        return cls(value, locate(self._document, path)[0])

    def _step_checks(self, step: TestStep, node: dict[str, Any], path: Path) -> Iterator[Check]:
        where = "opening" if len(self._groups) == 1 else "turn"
        for kind in (key for key in node if key in _CHECK_STEPS):
            cls, value, at = _CHECK_STEPS[kind], getattr(step, kind), (*path, kind)
            if not value or (isinstance(value, str) and not value.strip()):
                raise self._refuse(at, f'"{kind}" is empty', "give it a value, and quote one that starts with #")
            if cls in (Bot, Utter):
                data = {"text" if cls is Bot else "name": value.strip()}
                yield cls(data | ({"step": where} if where == "opening" else {}), locate(self._document, at)[0])
            else:
                yield from self._slot_checks(cls, value, at, where)

    def _slot_checks(self, cls: type[Check], listed: Any, path: Path, where: str) -> Iterator[Check]:
        for index, item in enumerate(listed if isinstance(listed, list) else [listed]):
            at = (*path, index)
            if isinstance(item, list) or is_null(item) or not item:
                raise self._refuse(at, "this is not a slot", "write `- name` or `- name: value`")
            if isinstance(item, str):
                slots = [{"name": str(item)}]
            elif item.keys() == {"name", "value"}:
                raise self._refuse(at, "this is the form of an assertion", "in a step, write `- slot_name: value`")
            else:
                slots = [{"name": name, "value": value} for name, value in typed(item).items()]
            for slot in slots:
                yield cls([slot | {"step": where}], locate(self._document, at)[0])
