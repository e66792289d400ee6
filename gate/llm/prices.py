"""What a model call costs: by the price in gate.yaml, or else by the one that genai-prices knows."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from gate.config.models import Price
from gate.core.spend import Usage
from gate.llm.usage import Tokens, detailed_tokens, has_details, plain_tokens

_FLAT_KINDS = {"input_tokens", "output_tokens", "cache_read_tokens"}


class Prices:
    def __init__(self, own: Mapping[str, Price]) -> None:
        self._own = own
        self.loading_ms = 0.0  # time spent loading the price list, which must not count as the agent's latency

    def knows(self, model: str, base_url: str | None = None) -> bool:
        return self.cost(model, 1, 1, base_url=base_url) is not None

    def cost(
        self, model: str, input_tokens: int, output_tokens: int, cached_tokens: int = 0, base_url: str | None = None
    ) -> float | None:
        """Dollars, or None where the price or the tokens are unknown. Cached tokens are part of the input."""
        counts = {"input_tokens": input_tokens, "output_tokens": output_tokens, "cached_tokens": cached_tokens}
        return self.usage_of(model, counts, base_url).cost

    def usage_of(self, model: str | None, reported: Any, base_url: str | None = None) -> Usage:
        """The tokens and the cost of one call, from the `usage` that came with it."""
        reported = reported if isinstance(reported, dict) else {}
        own, detailed, tokens = self._own.get(model or ""), has_details(reported), plain_tokens(reported)
        started = time.perf_counter()
        listed = _listed(model, base_url) if model and (detailed or (tokens and not own)) else None
        if detailed:
            tokens = detailed_tokens(reported, listed.provider.id if listed else None)
        self.loading_ms += (time.perf_counter() - started) * 1000
        if own:
            cost = _multiply(own, tokens) if tokens or not (own.input or own.output) else None
        else:
            cost = listed.cost(tokens) if listed and tokens else None
        return Usage.of_call(tokens.get("input_tokens", 0), tokens.get("output_tokens", 0), cost)


def _multiply(price: Price, tokens: Tokens) -> float:
    uncached = tokens.get("input_tokens", 0)
    cost = tokens.get("output_tokens", 0) * price.output
    for kind, rate in (("cache_read_tokens", price.cached_input), ("cache_write_tokens", price.cache_write)):
        count = min(tokens.get(kind, 0), uncached)
        uncached -= count
        cost += count * (price.input if rate is None else rate)
    return (cost + uncached * price.input) / 1e6


@dataclass(slots=True)
class _ListedPrice:
    """A model and its provider in genai-prices."""

    model: Any
    provider: Any
    flat: Price | None = None  # rates that vary with neither the hour nor the prompt's length are quicker to apply

    def __post_init__(self) -> None:
        kinds = (("input_tokens",), ("output_tokens",), ("input_tokens", "cache_read_tokens"))
        short, long = (
            [round(self._calculate(dict.fromkeys(kind, size)) * 1e6 / size, 9) for kind in kinds]
            for size in (1000, 10_000_000)
        )
        if short == long and not isinstance(self.model.prices, list):
            self.flat = Price(input=short[0], output=short[1], cached_input=short[2])

    def cost(self, tokens: Tokens) -> float:
        if self.flat and tokens.keys() <= _FLAT_KINDS:
            return _multiply(self.flat, tokens)
        try:
            return self._calculate(tokens)
        except ValueError:  # the parts contradict the totals
            return self._calculate({kind: tokens.get(kind, 0) for kind in ("input_tokens", "output_tokens")})

    def _calculate(self, tokens: Tokens) -> float:
        import genai_prices

        return float(self.model.calc_price(genai_prices.Usage(**tokens), self.provider).total_price)


@cache
def _listed(model: str, base_url: str | None) -> _ListedPrice | None:
    """The listed price of the provider at that address, or else that of the model's maker."""
    import genai_prices

    sample = genai_prices.Usage(input_tokens=1000, output_tokens=1000)
    for name, url in ((model, base_url), (model, None), (model.rpartition("/")[2], None)):
        try:
            found = genai_prices.calc_price(sample, name, provider_api_url=url)
        except LookupError:
            continue
        if found.total_price:  # an entry with no figures is not a free model
            return _ListedPrice(found.model, found.provider)
    return None
