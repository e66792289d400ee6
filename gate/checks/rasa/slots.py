"""Rasa's assertions on slots and on memory."""

from typing import Any, ClassVar

from pydantic import model_validator

from gate.checks.lists import OneOrMore
from gate.checks.rasa.events import EventCheck, EventWindow, StepMode, as_data, literal
from gate.config.validation import Data, Model, Text
from gate.config.yaml_tree import is_null
from gate.core.check import Scope
from gate.core.trial import CheckResult

Entry = dict[str, Any]
Writes = dict[int, object]  # the values written to one name, by the position of the event


class Slot(Model):
    name: Text
    value: Data = None
    step: StepMode | None = None

    verbatim = frozenset({"value"})


class Memory(Model):
    name: Text
    value: Data = None

    verbatim = frozenset({"value"})

    @model_validator(mode="before")
    @classmethod
    def _not_null(cls, data: object) -> object:
        if isinstance(data, dict) and "value" in data and is_null(data["value"]):
            raise ValueError('a memory value cannot be null; leave "value" out, or use memory_was_cleared')
        return data


class ClearedMemory(Model):
    name: Text


def _listed(model: type[Model]) -> Any:
    return OneOrMore[as_data(model, "name")]  # type: ignore[misc]


class WriteCheck(EventCheck):
    """Checks what was written to slots or to memory. Clearing memory counts as writing null."""

    value: list[Entry]
    store: ClassVar[str]  # "slot" or "memory"
    label: ClassVar[str]  # starts each expected line

    def run(self, scope: Scope) -> CheckResult:
        window = EventWindow(self, scope, with_opening=True, step=self.value[0].get("step"))
        expected = [
            f"{self.label}: {entry['name']}" + (f" = {literal(entry['value'])}" if "value" in entry else "")
            for entry in self.value
        ]
        last = None
        for entry in self.value:
            at, failure = self._test(entry, self._writes(window, entry["name"]))
            if failure:
                return window.failed(expected, f"the {self.store} {entry['name']} was {failure}")
            last = last if at is None else at
        return window.passed(expected, last)

    def _test(self, entry: Entry, writes: Writes) -> tuple[int | None, str]:
        """The position of the write that an ordered check goes on from, and what is wrong, or "" if nothing is."""
        raise NotImplementedError

    def _writes(self, window: EventWindow, name: str) -> Writes:
        if self.store == "slot":
            return {at: event.get("value") for at, event in window.of("slot").items() if event.get("name") == name}
        return {
            at: event.get("value") if event["event"] == "memory_set" else None
            for at, event in window.of("memory_set", "memory_cleared").items()
            if event.get("key") == name
        }


class SlotWasSet(WriteCheck):
    kind = "slot_was_set"
    shape = _listed(Slot)
    store, label = "slot", "slot"

    def _test(self, entry: Entry, writes: Writes) -> tuple[int | None, str]:
        if self.store == "memory":
            writes = {at: value for at, value in writes.items() if value is not None}
        if (at := _first_match(entry, writes)) is not None:
            return at, ""
        return None, f"set to {literal(writes[max(writes)])}, not {literal(entry['value'])}" if writes else "not set"


class SlotWasNotSet(WriteCheck):
    """As a step, any write fails it. As an assertion, only the last write counts, and a reset to null passes."""

    kind = "slot_was_not_set"
    only_forbids = True
    shape = _listed(Slot)
    store, label = "slot", "no slot"

    def _test(self, entry: Entry, writes: Writes) -> tuple[int | None, str]:
        last = None
        if writes and not self.value[0].get("step"):
            last = max(writes)
            writes = {last: writes[last]} if writes[last] is not None or "value" in entry else {}
        at = _first_match(entry, writes)
        return last, "" if at is None else f"set to {literal(writes[at])}"


class MemoryWasSet(SlotWasSet):
    kind = "memory_was_set"
    shape = _listed(Memory)
    store, label = "memory", "memory_set"


class MemoryWasNotSet(SlotWasNotSet):
    kind = "memory_was_not_set"
    shape = _listed(Memory)
    store, label = "memory", "no memory_set"


class MemoryWasCleared(WriteCheck):
    kind = "memory_was_cleared"
    shape = _listed(ClearedMemory)
    store, label = "memory", "memory_cleared"

    def _test(self, entry: Entry, writes: Writes) -> tuple[int | None, str]:
        at = _first_match({"value": None}, writes)
        return at, "not cleared" if at is None else ""


def _first_match(entry: Entry, writes: Writes) -> int | None:
    return next((at for at, value in writes.items() if "value" not in entry or value == entry["value"]), None)
