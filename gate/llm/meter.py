"""Prices model calls, counts what a trial spends, and enforces the cost limits."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from gate.config.models import Price
from gate.core.errors import FaultKind, Role, TrialError
from gate.core.spend import Spend, Usage, add_spend, dollars, total
from gate.core.transcript import Generation

CHARACTERS_A_TOKEN = 4


def rough_tokens(text: str) -> int:
    """Estimates a token count. It counts bytes, because non-Latin scripts take more tokens for each letter."""
    return -(-len(text.encode(errors="replace")) // CHARACTERS_A_TOKEN)


class Prices:
    """What a call costs: the price in gate.yaml, or else the one that genai-prices knows."""

    def __init__(self, own: Mapping[str, Price]) -> None:
        self._own = own
        self.loading_ms = 0.0  # time spent loading the price list, which must not count as the agent's latency

    def knows(self, model: str, base_url: str | None = None) -> bool:
        return self.cost(model, 1, 1, base_url=base_url) is not None

    def cost(
        self, model: str, input_tokens: int, output_tokens: int, cached_tokens: int = 0, base_url: str | None = None
    ) -> float | None:
        """Dollars, or None where the price or the tokens are unknown. Cached tokens are part of the input."""
        cached_tokens = min(cached_tokens, input_tokens)
        price = self._own.get(model)
        if not input_tokens and not output_tokens:
            return 0.0 if price and not price.input and not price.output else None
        if price:
            return _multiply(price, input_tokens, output_tokens, cached_tokens)
        started = time.perf_counter()
        listed = _listed(model, base_url)
        self.loading_ms += (time.perf_counter() - started) * 1000
        if listed is None:
            return None
        if isinstance(listed, Price):
            return _multiply(listed, input_tokens, output_tokens, cached_tokens)
        from genai_prices import Usage

        usage = Usage(input_tokens=input_tokens, output_tokens=output_tokens, cache_read_tokens=cached_tokens or None)
        return float(listed.model.calc_price(usage, listed.provider).total_price)


def _multiply(price: Price, input_tokens: int, output_tokens: int, cached_tokens: int) -> float:
    cached = cached_tokens * (price.input if price.cached_input is None else price.cached_input)
    return ((input_tokens - cached_tokens) * price.input + cached + output_tokens * price.output) / 1e6


def _flat(found: Any) -> Price | None:
    """The model's rates, or None if they vary with the hour or the prompt's length. Flat rates are quicker to apply."""
    from genai_prices import Usage

    def rate(size: int, parts: tuple[str, ...]) -> float:
        usage = Usage(**dict.fromkeys(parts, size))
        return round(float(found.model.calc_price(usage, found.provider).total_price) * 1e6 / size, 9)

    kinds = (("input_tokens",), ("output_tokens",), ("input_tokens", "cache_read_tokens"))
    short, long = ([rate(size, kind) for kind in kinds] for size in (1000, 10_000_000))
    if short != long or isinstance(found.model.prices, list):
        return None
    return Price(input=short[0], output=short[1], cached_input=short[2])


@cache
def _listed(model: str, base_url: str | None) -> Any:
    """The listed price of the provider at that address, or else that of the model's maker."""
    from genai_prices import Usage, calc_price

    for name, url in ((model, base_url), (model, None), (model.rpartition("/")[2], None)):
        try:
            found = calc_price(Usage(input_tokens=1000, output_tokens=1000), name, provider_api_url=url)
        except LookupError:
            continue
        if found.total_price:  # an entry with no figures is not a free model
            return _flat(found) or found
    return None


@dataclass(slots=True)
class Budget:
    """The cost limit of a whole run and what it has spent, in dollars."""

    limit: float | None = None
    spent: float = 0.0

    def admit(self) -> None:
        if self.limit is not None and self.spent >= self.limit:
            message = f"the run reached its limit of {dollars(self.limit)}; raise limits.max_run_cost"
            raise TrialError(FaultKind.MAX_RUN_COST, message)


@dataclass(slots=True)
class Meter:
    """One trial's spending. Call `admit` before each paid call: it raises TrialError if a limit is reached."""

    prices: Prices
    budget: Budget = field(default_factory=Budget)
    max_cost: float | None = None
    spend: Spend = field(default_factory=dict)
    generations: list[Generation] = field(default_factory=list)

    @property
    def limited(self) -> bool:
        return self.max_cost is not None or self.budget.limit is not None

    def admit(self) -> None:
        self.check()
        self.budget.admit()

    def check(self) -> None:
        if self.max_cost is not None and (spent := total(self.spend.values()).known_cost) > self.max_cost + 1e-12:
            message = f"the trial cost {dollars(spent)}, over its limit of {dollars(self.max_cost)}; raise max_cost"
            raise TrialError(FaultKind.MAX_COST, message)

    def charge(self, role: Role, usage: Usage) -> None:
        add_spend(self.spend, {role: usage})
        self.budget.spent += usage.known_cost

    def record(self, generation: Generation) -> None:
        self.generations.append(generation)
        self.charge(generation.role, generation.usage)
