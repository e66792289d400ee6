"""The agent's model calls as the page shows them. The conversation that each of them repeats is left out."""

from typing import Any

from gate.core.codec import digest
from gate.core.spend import describe_cost
from gate.core.text import clip
from gate.core.transcript import Generation
from gate.core.trial import Purpose, Trial
from gate.transcripts.model_calls import generations_by_turn, requested_calls, system_prompt, written_text

RepeatedParts = dict[str, Any]
"""System prompts, lists of tools and settings, by a hash. The page holds each once."""

_LONGEST_TEXT = 500  # the turn shows the reply and each tool's arguments in full


def model_calls(trial: Trial, repeated: RepeatedParts) -> list[list[dict[str, Any]]]:
    """The calls of each turn. Adds to `repeated` the parts to which they refer."""
    replayed = trial.purpose is Purpose.REPLAY
    return [[_shown(call, repeated, replayed=replayed) for call in turn] for turn in generations_by_turn(trial)]


def _shown(generation: Generation, repeated: RepeatedParts, *, replayed: bool) -> dict[str, Any]:
    usage = generation.usage
    optional = {
        "model": generation.model,
        "tokens": usage.tokens and (usage.input_tokens, usage.output_tokens),
        "cost": "replayed at no cost" if replayed else usage.tokens and describe_cost(usage),
        "error": generation.error,
        "text": clip(written_text(generation), _LONGEST_TEXT),
        "asked": [(call.name, clip(call.arguments, _LONGEST_TEXT)) for call in requested_calls(generation)],
    }
    parts = {"prompt": system_prompt(generation), "tools": generation.tools, "settings": generation.settings}
    for name, part in parts.items():
        if part:
            optional[name] = key = digest(part)
            repeated[key] = part
    shown = {"ms": round((generation.ended - generation.started) * 1000, 1)}
    return shown | {name: value for name, value in optional.items() if value}
