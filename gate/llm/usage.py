"""Reads the tokens of a model call from the `usage` that came with it, in any provider's spelling.

Counts have the names that genai-prices gives them. `input_tokens` includes the tokens read from a cache or written to
it, and `output_tokens` includes reasoning.
"""

import contextlib
import math
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from gate.core.json_data import dig

Tokens = dict[str, int]

# Spellings that need no extractor: those of gate's plain protocol, which are also pydantic-ai's, and LangChain's.
_PLAIN = {
    "input_tokens": (("input_tokens",), ("prompt_tokens",), ("promptTokens",), ("input",)),
    "output_tokens": (("output_tokens",), ("completion_tokens",), ("completionTokens",), ("output",)),
    "cache_read_tokens": (("cache_read_tokens",), ("cached_tokens",), ("input_token_details", "cache_read")),
    "cache_write_tokens": (("cache_write_tokens",), ("input_token_details", "cache_creation")),
}
_TOTALS = {"input_tokens", "prompt_tokens", "input", "output_tokens", "completion_tokens", "output", "total_tokens"}
# A key that shows whose API a usage is from, and the provider and flavour of genai-prices' extractor for it.
_APIS = {
    "prompt_tokens": ("openai", "chat"),
    "cache_read_input_tokens": ("anthropic", "default"),
    "cache_creation_input_tokens": ("anthropic", "default"),
    "input_tokens": ("openai", "responses"),
    "promptTokenCount": ("google", "default"),
    "inputTokens": ("aws", "default"),
}


def amount(value: Any) -> float | None:
    """A count or a cost that somebody reported, or None if it is missing or absurd."""
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) and 0 <= number < 1e15 else None


def plain_tokens(usage: Mapping[str, Any]) -> Tokens:
    return {
        name: int(count)
        for name, paths in _PLAIN.items()
        for path in reversed(paths)
        if path[0] in usage and (count := amount(dig(usage, *path)))
    }


def has_details(usage: Mapping[str, Any]) -> bool:
    """Whether it counts more than input and output. If not, genai-prices, which is slow to load, has nothing to add."""
    details = (value for key, value in usage.items() if key not in _TOTALS and "token" in key.lower())
    return any(any(value.values()) if isinstance(value, dict) else value for value in details)


def detailed_tokens(usage: Mapping[str, Any], provider: str | None) -> Tokens:
    """What the API's extractor finds, corrected by that of the provider, which may count reasoning apart."""
    tokens = plain_tokens(usage)
    total = amount(usage.get("total_tokens")) or math.inf
    for number, extractor in enumerate(_extractors(usage, provider)):
        with contextlib.suppress(ValueError):
            _, found = extractor.extract({extractor.root: usage})
            counts = {name: int(count) for name, value in vars(found).items() if (count := amount(value))}
            # A gateway may already have added the reasoning that the provider counts apart.
            if number == 0 or counts.get("input_tokens", 0) + counts.get("output_tokens", 0) <= total:
                tokens |= counts
    return tokens


def _extractors(usage: Mapping[str, Any], provider: str | None) -> Iterator[Any]:
    if api := next((api for key, api in _APIS.items() if key in usage), None):
        known = _known_extractors()
        yield known[api]
        own = known.get((provider, api[1])) or known.get((provider, "default"))
        if own and provider != api[0] and own.root == known[api].root:
            yield own


@cache
def _known_extractors() -> dict[tuple[str | None, str], Any]:
    from genai_prices.data import providers

    return {(provider.id, found.api_flavor): found for provider in providers for found in provider.extractors or ()}
