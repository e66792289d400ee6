"""Reads the agent's generations, whose input and output are messages of OpenAI's chat API."""

from bisect import bisect_right
from typing import Any

from gate.core.json_data import dig, items
from gate.core.reply import text_of
from gate.core.transcript import Generation
from gate.core.trial import Trial
from gate.llm.dialects import ToolRequest, tool_request


def agent_generations(trial: Trial) -> list[Generation]:
    """The agent's own model calls, in the order in which they began."""
    return sorted((it for it in trial.generations if it.role == "agent"), key=lambda it: it.started)


def generations_by_turn(trial: Trial) -> list[list[Generation]]:
    """A call that the agent made before the first message counts towards the first turn."""
    starts = [exchange.started for exchange in trial.transcript.exchanges]
    turns: list[list[Generation]] = [[] for _ in starts]
    for generation in agent_generations(trial) if turns else ():
        turns[max(0, bisect_right(starts, generation.started) - 1)].append(generation)
    return turns


def texts_of(messages: Any, role: str) -> list[str]:
    return [text_of(message.get("content")) for message in items(messages) if dig(message, "role") == role]


def system_prompt(generation: Generation) -> str:
    return "\n".join(texts_of(generation.input, "system"))


def written_text(generation: Generation) -> str:
    output = generation.output
    return output if isinstance(output, str) else "\n".join(texts_of(output, "assistant"))


def requested_calls(generation: Generation) -> list[ToolRequest]:
    calls = (call for message in items(generation.output) for call in items(dig(message, "tool_calls")))
    return [tool_request(call["id"], call["function"]) for call in calls]


def new_results(generation: Generation) -> list[tuple[str, str]]:
    """The call's id and the result, for the latest round of tool calls that the model was shown."""
    results: list[tuple[str, str]] = []
    for message in items(generation.input):
        if dig(message, "tool_calls"):
            results.clear()
        elif dig(message, "role") == "tool":
            results.append((message["tool_call_id"], message["content"]))
    return results
