"""Rasa's assertions on slots and on memory."""

from typing import Any, ClassVar

from pydantic import model_validator

from gate.checks.lists import OneOrMore
from gate.checks.rasa.events import EventCheck, EventWindow, literal
from gate.checks.rasa.shapes import StepMode, as_data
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

    def _window(self, scope: Scope) -> EventWindow:
        return EventWindow(self, scope, with_opening=True, step=self.value[0].get("step"))

    def _writes(self, window: EventWindow, name: str) -> Writes:
        if self.store == "slot":
            return {at: event.get("value") for at, event in window.of("slot").items() if event.get("name") == name}
        return {
            at: event.get("value") if event["event"] == "memory_set" else None
            for at, event in window.of("memory_set", "memory_cleared").items()
            if event.get("key") == name
        }

    @property
    def _expected(self) -> list[str]:
        return [
            f"{self.label}: {entry['name']}" + (f" = {literal(entry['value'])}" if "value" in entry else "")
            for entry in self.value
        ]


class SlotWasSet(WriteCheck):
    kind = "slot_was_set"
    shape = _listed(Slot)
    store, label = "slot", "slot"

    def run(self, scope: Scope) -> CheckResult:
        window = self._window(scope)
        last = None
        for entry in self.value:
            writes = self._writes(window, entry["name"])
            if self.store == "memory":
                writes = {at: value for at, value in writes.items() if value is not None}
            if (last := _first_match(entry, writes)) is None:
                how = f"set to {literal(writes[max(writes)])}, not {literal(entry['value'])}" if writes else "not set"
                return window.failed(self._expected, f"the {self.store} {entry['name']} was {how}")
        return window.passed(self._expected, last)


class SlotWasNotSet(WriteCheck):
    """As a step, any write fails it. As an assertion, only the last write counts, and a reset to null passes."""

    kind = "slot_was_not_set"
    shape = _listed(Slot)
    store, label = "slot", "no slot"

    def run(self, scope: Scope) -> CheckResult:
        window = self._window(scope)
        last = None
        for entry in self.value:
            if (writes := self._writes(window, entry["name"])) and not self.value[0].get("step"):
                last = max(writes)
                writes = {last: writes[last]} if writes[last] is not None or "value" in entry else {}
            if (at := _first_match(entry, writes)) is not None:
                failure = f"the {self.store} {entry['name']} was set to {literal(writes[at])}"
                return window.failed(self._expected, failure)
        return window.passed(self._expected, last)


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

    def run(self, scope: Scope) -> CheckResult:
        window = self._window(scope)
        last = None
        for entry in self.value:
            if (last := _first_match({"value": None}, self._writes(window, entry["name"]))) is None:
                return window.failed(self._expected, f"the memory {entry['name']} was not cleared")
        return window.passed(self._expected, last)


def _first_match(entry: Entry, writes: Writes) -> int | None:
    return next((at for at, value in writes.items() if "value" not in entry or value == entry["value"]), None)
