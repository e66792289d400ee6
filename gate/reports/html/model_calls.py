"""The agent's model calls as the page shows them. The conversation that each of them repeats is left out."""

from typing import Any

from gate.core.codec import digest
from gate.core.spend import describe_cost
from gate.core.text import clip
from gate.core.transcript import Generation
from gate.reports.load_wording import millis
from gate.transcripts.model_calls import requested_calls, system_prompt, written_text

RepeatedParts = dict[str, Any]
"""System prompts, lists of tools and settings, by a hash. The page holds each once."""

_LONGEST_TEXT = 500  # the turn shows the reply and each tool's arguments in full


def model_call(generation: Generation, repeated: RepeatedParts, *, replayed: bool) -> dict[str, Any]:
    """Adds to `repeated` the parts to which the call refers."""
    usage = generation.usage
    tokens = usage.tokens and f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out"
    cost = "replayed at no cost" if replayed else usage.tokens and describe_cost(usage)
    optional = {
        "model": generation.model,
        "time": not replayed and millis((generation.ended - generation.started) * 1000),
        "spent": ", ".join(text for text in (tokens, cost) if text),
        "error": generation.error,
        "text": clip(written_text(generation), _LONGEST_TEXT),
        "asked": [(call.name, clip(call.arguments, _LONGEST_TEXT)) for call in requested_calls(generation)],
    }
    parts = {"prompt": system_prompt(generation), "tools": generation.tools, "settings": generation.settings}
    for name, part in parts.items():
        if part:
            optional[name] = key = digest(part)
            repeated[key] = part
    return {name: value for name, value in optional.items() if value}
