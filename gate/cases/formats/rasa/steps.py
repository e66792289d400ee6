"""Turns the steps of a Rasa test case into turns with checks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from gate.cases.formats.rasa.schema import TestStep
from gate.cases.source import Source
from gate.checks.rasa.messages import Bot, Utter
from gate.checks.rasa.slots import SlotWasNotSet, SlotWasSet
from gate.checks.table import RASA_ASSERTIONS, check_class
from gate.config.validation import Path, validate, validate_as
from gate.config.yaml_tree import is_null, locate, typed
from gate.core.case import Turn
from gate.core.check import Check
from gate.core.errors import InputError, Problem, raise_any
from gate.core.text import did_you_mean

MetadataLookup = Callable[[str, Path], dict[str, Any]]
"""Returns the metadata with a given name. The path is for the message if there is none."""

CHECK_STEPS = {cls.kind: cls for cls in (Bot, Utter, SlotWasSet, SlotWasNotSet)}
_HINTS = {
    **dict.fromkeys(RASA_ASSERTIONS, 'it is an assertion, so list it under "assertions" in a user step'),
    "fixtures": 'it belongs beside "steps"',
}


@dataclass(slots=True)
class _StepGroup:
    """A user step and the steps up to the next one. The first group of a case has no user step."""

    user: str = ""
    metadata: dict[str, Any] = field(default_factory=dict)
    ordered: bool = False
    assertions: list[Check] = field(default_factory=list)
    steps: list[Check] = field(default_factory=list)


class StepReader:
    def __init__(self, document: Any, source: Source, metadata: MetadataLookup) -> None:
        self._document = document
        self._source = source
        self._metadata = metadata
        self._groups = [_StepGroup()]
        self._has_assertions = False
        self._problems: list[Problem] = []

    def read(self, steps: list[Any], path: Path) -> tuple[tuple[Turn, ...], tuple[Check, ...]]:
        """The turns, and the checks of a case that sends no message."""
        for index, node in enumerate(steps):
            try:
                self._step(node, (*path, index))
            except InputError as error:
                self._problems += error.problems
        raise_any(self._problems)
        if self._has_assertions:
            # In a case with assertions, Rasa does not score step checks, but it stops at one that fails. So a step
            # check matters only if a later turn has assertions. The others are dropped.
            for group in reversed(self._groups):
                group.steps = []
                if group.assertions:
                    break
        opening, *groups = self._groups
        turns = tuple(
            Turn(
                group.user,
                (*(opening.steps if group is groups[0] else ()), *group.assertions, *group.steps),
                group.metadata,
                ordered=group.ordered,
            )
            for group in groups
        )
        return turns, () if turns else tuple(opening.steps)

    def _refuse(self, path: Path, cause: str, remedy: str) -> InputError:
        return self._source.refuse(self._document, path, cause, remedy)

    def _step(self, node: Any, path: Path) -> None:
        if not isinstance(node, dict) or not node:
            raise self._refuse(path, "this is not a step", "write `- user: text`, with a space after the colon")
        step = validate(TestStep, self._document, self._source.shown, path, _HINTS)
        for key in ("assertions", "assertion_order_enabled", "metadata"):
            if key in node and step.user is None:
                raise self._refuse((*path, key), f'"{key}" has no user step', 'put it under "user", without a "-"')
        if "assertion_order_enabled" in node and "assertions" not in node:
            raise self._refuse(path, '"assertion_order_enabled" has nothing to order', 'add "assertions", or remove it')
        self._has_assertions = self._has_assertions or "assertions" in node
        if user := (step.user or "").strip():
            metadata = self._metadata(step.metadata, (*path, "metadata")) if step.metadata else {}
            self._groups.append(_StepGroup(user, metadata, step.assertion_order_enabled))
        elif step.assertions:
            raise self._refuse(path, '"user" is empty, so nothing can be asserted', "give it the message to send")
        for index, item in enumerate(step.assertions):
            try:
                self._groups[-1].assertions.append(self._assertion(item, (*path, "assertions", index)))
            except InputError as error:
                self._problems += error.problems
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
        value = validate_as(cls.shape, self._document, self._source.shown, (*path, kind))
        return cls(value, locate(self._document, path)[0])

    def _step_checks(self, step: TestStep, node: dict[str, Any], path: Path) -> Iterator[Check]:
        where = "opening" if len(self._groups) == 1 else "turn"
        for kind in (key for key in node if key in CHECK_STEPS):
            cls, value, at = CHECK_STEPS[kind], getattr(step, kind), (*path, kind)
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
