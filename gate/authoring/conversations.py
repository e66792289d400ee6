"""Turns a conversation that happened into a native case, as data, that the same conversation passes."""

import json
from collections.abc import Sequence
from enum import StrEnum
from typing import Any

from gate.authoring.keywords import key_words
from gate.core.errors import refuse
from gate.core.matching import matches
from gate.core.secrets import MASK
from gate.core.text import one_line
from gate.core.transcript import Exchange, Reply, ToolCall, Transcript

_PROSE_WORDS = 8  # a model words an argument of this length differently each time
_SHORT_CONVERSATION = 20  # messages; a longer one gets a limit of its own


class Replies(StrEnum):
    """How the text of a reply is checked."""

    WORDS = "words"
    EXACT = "exact"
    SEMANTIC = "semantic"  # needs a judge


def case_from_transcript(
    name: str,
    transcript: Transcript,
    *,
    description: str = "",
    tags: Sequence[str] = (),
    mocks: bool = True,
    replies: Replies = Replies.WORDS,
    every_reply: bool = False,
) -> dict[str, Any]:
    """The user's turns, with the tool calls as checks and their results as mocks.

    Mask the transcript first: what is masked is left out of the checks, since no agent would repeat it.
    Pass `mocks=False` for an agent that cannot apply them. The replies are checked where no tool was called, or
    with `every_reply`. Raises InputError where no user message was answered.
    """
    exchanges = [exchange for exchange in transcript.exchanges if exchange.user.strip()]
    while exchanges and exchanges[-1].reply is None:
        exchanges.pop()
    if not exchanges:
        raise refuse(f'"{one_line(name, 80)}" holds no user message that was answered', "a case needs at least one")
    calls = Transcript(exchanges).tool_calls()
    expects = [_behaviour(exchange.reply) if exchange.reply else {} for exchange in exchanges]
    if every_reply or not calls:
        for expect, exchange in zip(expects, exchanges, strict=True):
            expect |= _wording(exchange, replies)
    if not any(expects):
        expects[-1] = _whole_reply(exchanges[-1])

    rules = _mocks(calls) if mocks else []
    messages = 2 * (len(exchanges) + len(calls))
    case = {
        "name": one_line(name, 300) or "conversation",
        "description": description,
        "tags": list(tags),
        "limits": {"max_messages": 2 * messages} if messages > _SHORT_CONVERSATION else None,
        "turns": [
            _filled({"user": exchange.user, "human_delay_ms": round(exchange.human_delay_ms), "expect": expect})
            for exchange, expect in zip(exchanges, expects, strict=True)
        ],
        # A call that strays from the recording then fails its check, and reaches no real tool.
        "mock_all": bool(rules) and all(map(_was_answered, calls)),
        "mocks": rules,
    }
    return _filled(case)


def changing_tools(transcript: Transcript) -> list[str]:
    """The tools that answered the same call in two ways. A mock can only give the first answer."""
    first: dict[str, tuple[Any, str | None]] = {}
    changing = (
        call.name
        for call in filter(_was_answered, transcript.tool_calls())
        if first.setdefault(_key(call.name, call.arguments), (call.result, call.error)) != (call.result, call.error)
    )
    return list(dict.fromkeys(changing))


def _behaviour(reply: Reply) -> dict[str, Any]:
    wanted = [_filled({"name": call.name, "arguments": _stable(call.arguments)}) for call in reply.tool_calls or ()]
    distinct = {_key(tool["name"], tool.get("arguments")): tool for tool in wanted}.values()
    order = list(dict.fromkeys(tool["name"] for tool in wanted))
    return _filled(
        {
            "intent": reply.intent,
            "tool_called": [tool if "arguments" in tool else tool["name"] for tool in distinct],
            "tool_order": order if len(order) > 1 else None,
        }
    )


def _wording(exchange: Exchange, replies: Replies) -> dict[str, Any]:
    text = exchange.reply.text.strip() if exchange.reply else ""
    if not text:
        return {}
    if replies is Replies.SEMANTIC:
        return {"semantic": text}
    if replies is Replies.EXACT:
        return _whole_reply(exchange)
    return _filled({"contains": key_words(text, exchange.user)})


def _whole_reply(exchange: Exchange) -> dict[str, Any]:
    text = exchange.reply.text.strip() if exchange.reply else ""
    around = [part.strip() for part in text.split(MASK) if part.strip()]
    return {"contains": around} if MASK in text and around else {"equals": text}


def _mocks(calls: list[ToolCall]) -> list[dict[str, Any]]:
    rules: dict[str, dict[str, Any]] = {}
    for call in filter(_was_answered, calls):
        answer = {"error": call.error} if call.error else {"returns": call.result}
        # Prose is matched only where nothing else tells two calls with different results apart.
        for when in (_stable(call.arguments), _stable(call.arguments, prose=True)):
            rule = _filled({"tool": call.name, "when": when}) | answer
            if rules.setdefault(_key(call.name, when), rule) == rule:
                break
    ordered: list[dict[str, Any]] = []
    for rule in rules.values():  # the first match wins, so a rule goes before any that would hide it
        ordered.insert(next((at for at, other in enumerate(ordered) if _hides(other, rule)), len(ordered)), rule)
    return ordered


def _hides(above: dict[str, Any], rule: dict[str, Any]) -> bool:
    return bool(above["tool"] == rule["tool"]) and matches(above.get("when", {}), rule.get("when", {}))


def _stable(arguments: Any, *, prose: bool = False) -> dict[str, Any]:
    """The arguments that the agent can be expected to give again."""
    if not isinstance(arguments, dict):
        return {}
    return {
        key: _stable(value, prose=prose) if isinstance(value, dict) else value
        for key, value in arguments.items()
        if MASK not in key and (isinstance(value, dict) or _repeats(value, prose))
    }


def _repeats(value: Any, prose: bool) -> bool:
    if isinstance(value, str):
        return MASK not in value and (prose or len(value.split()) < _PROSE_WORDS)
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return all(_repeats(part, prose) for part in parts)


def _was_answered(call: ToolCall) -> bool:
    return call.result is not None or bool(call.error)


def _key(name: str, arguments: Any) -> str:
    return json.dumps([name, arguments], sort_keys=True, default=str)


def _filled(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value}
