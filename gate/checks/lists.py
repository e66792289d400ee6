"""Base classes for checks whose value is a list, of which all items or any one item must hold."""

from collections.abc import Sequence
from typing import Annotated, Generic, Self, TypeVar

from pydantic import Field

from gate.config.validation import Many
from gate.core.check import Check

T = TypeVar("T")

OneOrMore = Annotated[Many[T], Field(min_length=1)]


class ListCheck(Check, Generic[T]):
    value: list[T]

    def item_implies(self, new: T, old: T) -> bool:
        """Whether every conversation that satisfies the item `new` also satisfies `old`."""
        return new == old


class AllOf(ListCheck[T]):
    """Removing an item weakens the check."""

    def lost_in(self, others: Sequence[Self]) -> list[T] | None:
        kept = [item for other in others for item in other.value]
        return [old for old in self.value if not any(self.item_implies(new, old) for new in kept)] or None


class AnyOf(ListCheck[T]):
    """Adding an item weakens the check."""

    any_of = True

    def is_implied_by(self, other: Self) -> bool:
        return all(any(self.item_implies(new, old) for old in self.value) for new in other.value)
