"""Tokens and dollars. An unknown price is None, never 0."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass

from gate.core import rounding
from gate.core.errors import Role


@dataclass(frozen=True, slots=True)
class Usage:
    input_tokens: int = 0
    output_tokens: int = 0
    known_cost: float = 0.0  # dollars, of the calls that have a price
    calls: int = 0
    unpriced_calls: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.known_cost + other.known_cost,
            self.calls + other.calls,
            self.unpriced_calls + other.unpriced_calls,
        )

    def __sub__(self, other: "Usage") -> "Usage":
        return self + Usage(*(-count for count in astuple(other)))

    @classmethod
    def of_call(cls, input_tokens: int, output_tokens: int, cost: float | None) -> "Usage":
        return cls(input_tokens, output_tokens, cost or 0.0, 1, int(cost is None))

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def cost(self) -> float | None:
        """None where a call had no price, or where nobody reported anything."""
        return self.known_cost if self.calls and not self.unpriced_calls else None


Spend = dict[Role, Usage]


def add_spend(total: Spend, more: Spend) -> None:
    for role, usage in more.items():
        total[role] = total.get(role, Usage()) + usage


def total(usages: Iterable[Usage]) -> Usage:
    return sum(usages, Usage())


def dollars(amount: float, limit: float | None = None) -> str:
    if 0 < amount < 0.0001 and limit is None:
        return "<$0.0001"
    return "$" + rounding.number(amount, 0, limit, places=4 if 0 < amount < 0.01 else 2)


def dollars_compared(one: float, other: float) -> tuple[str, str]:
    """Two amounts with the same decimal places. Small ones get four, as they often differ only there."""
    places = 4 if 0 < max(one, other) < 0.1 else 2
    return "$" + rounding.number(one, 0, places=places), "$" + rounding.number(other, 0, places=places)


def describe_cost(usage: Usage) -> str:
    if usage.cost is not None:
        return dollars(usage.cost)
    return f"{dollars(usage.known_cost)} + unknown" if usage.known_cost else "cost unknown"
