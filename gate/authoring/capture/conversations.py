"""Turns a recorded conversation into the data of a case that this conversation would pass."""

import json
import math
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal

from gate.authoring.writing import without_empty
from gate.checks.judged import Semantic
from gate.checks.rasa.flows import FlowStarted
from gate.checks.rasa.messages import BotUttered
from gate.checks.rasa.slots import SlotWasSet
from gate.checks.text import Contains, Equals, Intent
from gate.checks.tools import ToolCalled, ToolOrder
from gate.core.errors import refuse
from gate.core.json_data import Event, matches
from gate.core.text import MASK, as_text, one_line
from gate.core.transcript import Exchange, Reply, ToolCall, Transcript
from gate.transcripts.rasa_tracker import CALM_SLOTS, filled, name_at

Replies = Literal["words", "exact", "semantic"]  # how the text of a reply is checked

_TEXT_KINDS = (Contains.kind, Equals.kind, Semantic.kind)
_PROSE_WORDS = 8  # a model words an argument of this length differently each time
_SHORT_CONVERSATION = 20  # messages; a longer one gets a limit of its own
_MOST_KEY_WORDS = 3
# Random ids and clock readings, which no second conversation repeats.
_UNREPEATABLE = re.compile(r"[0-9a-f]{8}-[0-9a-f-]{27}|\b(?=\d*[a-f])[0-9a-f]{16,}|\d\d:\d\d:\d\d[.,]\d{3,}", re.I)
_CLOCK = re.compile(r"\d{10,}|\d:\d\d:\d\d")
_WORD = re.compile(r"\w+(?:[-:.,/@'’]\w+)*")
_UNIT = re.compile(r" [^\W\d]{3,20}\b|%")
_LIST_NUMBER = re.compile(r"^\s*\d+[.)]\s", re.M)
_FILLER = frozenset(
    """
    about absolutely after again also anything apologise apologize assist assistance because been before being
    certainly could course currently does doing else feel free from further glad good great happy have hello help here
    however information into just kindly know like look looks many more most much need only other over please provide
    really should some sorry such sure than thank thanks that their them then there these they this those today
    unfortunately very want welcome well were what when where which while will with would your yours
    """.split()  # noqa: SIM905
)


def case_from_transcript(
    name: str,
    transcript: Transcript,
    *,
    tags: Sequence[str] = (),
    mocks: bool = True,
    replies: Replies = "words",
    every_reply: bool = False,
    shows: Collection[str] = ("tools", "intent", "events"),
    expected: Mapping[int, list[str]] | None = None,
) -> dict[str, Any]:
    """The user's turns, with the tool calls as checks and their results as mocks.

    Mask the transcript first: what is masked is left out of the checks, since no agent would repeat it.
    `mocks` and `shows` are the abilities of the agent that will play the case. The replies are checked where no
    tool was called, or with `every_reply`. `expected` gives, by turn, texts that replace those checks.
    Raises InputError where no user message was answered.
    """
    exchanges = [exchange for exchange in transcript.exchanges if exchange.user.strip()]
    while exchanges and exchanges[-1].reply is None:
        exchanges.pop()
    if not exchanges:
        raise refuse(f'"{one_line(name, 80)}" holds no user message that was answered', "a case needs at least one")
    calls = [call for call in Transcript(exchanges).tool_calls() if call.name]
    known = as_text([exchange.user for exchange in exchanges] + [call.result for call in calls if mocks])
    expects = [_behaviour_checks(exchange.reply, shows, known) if exchange.reply else {} for exchange in exchanges]
    if every_reply or not (calls and "tools" in shows):
        for expect, exchange in zip(expects, exchanges, strict=True):
            if replies == "exact" or BotUttered.kind not in expect:  # a check on the name is enough
                expect |= _text_checks(exchange, replies)
    if not any(expects):
        expects[-1] = _exact_text_check(Transcript(exchanges).replies()[-1].text.strip())
    for turn, texts in (expected or {}).items():
        kept = {kind: value for kind, value in expects[turn].items() if kind not in _TEXT_KINDS}
        expects[turn] = kept | {Contains.kind: texts}

    turns = [
        {"user": exchange.user, "human_delay_ms": round(exchange.human_delay_ms), "expect": _as_expect_block(expect)}
        for exchange, expect in zip(exchanges, expects, strict=True)
    ]
    rules = _mocks(calls, known) if mocks else []
    messages = 2 * (len(exchanges) + len(calls))
    case = {
        "name": one_line(name, 300) or "conversation",
        "tags": list(tags),
        "limits": {"max_messages": 2 * messages} if messages > _SHORT_CONVERSATION else None,
        "turns": [without_empty(turn) for turn in turns],
        # A call that differs from the recording then fails its check, and never reaches a real tool.
        "mock_all": bool(rules) and all(map(was_answered, calls)),
        "mocks": rules,
    }
    return without_empty(case)


def changing_tools(transcript: Transcript) -> list[str]:
    """The tools that answered the same call in two ways. A mock can only give the first answer."""
    first: dict[str, tuple[Any, str | None]] = {}
    changing = (
        call.name
        for call in filter(was_answered, transcript.tool_calls())
        if first.setdefault(_key(call.name, call.arguments), (call.result, call.error)) != (call.result, call.error)
    )
    return list(dict.fromkeys(changing))


def _behaviour_checks(reply: Reply, shows: Collection[str], known: str) -> dict[str, Any]:
    calls = [call for call in reply.tool_calls or () if call.name and "tools" in shows]
    wanted = [
        without_empty({"name": call.name, "arguments": _stable_arguments(call.arguments, known)}) for call in calls
    ]
    distinct = {_key(tool["name"], tool.get("arguments")): tool for tool in wanted}.values()
    order = list(dict.fromkeys(tool["name"] for tool in wanted))
    checks = {
        Intent.kind: reply.intent if "intent" in shows else None,
        ToolCalled.kind: [tool if "arguments" in tool else tool["name"] for tool in distinct],
        ToolOrder.kind: order if len(order) > 1 else None,
    }
    if reply.events and "events" in shows:
        checks |= _event_checks(reply.events, known)
    return without_empty(checks)


def _event_checks(events: list[Event], known: str) -> dict[str, Any]:
    """Checks on the bot's flows, slots and responses, but not Rasa's own. A tuple holds several checks of one kind."""

    def named(kind: str, *path: str) -> list[str]:
        names = (name_at(event, *path) for event in events if event.get("event") == kind)
        return list(dict.fromkeys(filter(None, names)))

    slots = {
        name: event.get("value")
        for event in events
        if event.get("event") == "slot" and (name := name_at(event, "name"))
    }
    return {
        FlowStarted.kind: tuple(flow for flow in named("flow_started", "flow_id") if not flow.startswith("pattern_")),
        SlotWasSet.kind: [
            {"name": name} | ({"value": value} if _is_repeatable(value, known) else {})
            for name, value in filled(slots).items()
            if name not in CALM_SLOTS
        ],
        BotUttered.kind: tuple({"utter_name": name} for name in named("bot", "metadata", "utter_action")),
    }


def _text_checks(exchange: Exchange, replies: Replies) -> dict[str, Any]:
    text = exchange.reply.text.strip() if exchange.reply else ""
    if not text:
        return {}
    if replies == "semantic":
        return {Semantic.kind: text}
    if replies == "exact":
        return _exact_text_check(text)
    return without_empty({Contains.kind: key_words(text, exchange.user)})


def key_words(reply: str, question: str) -> list[str]:
    """The few words of a reply that another wording of the same answer is likely to keep.

    Prefers figures and codes, then names, then long words. Words that the user said are left out.
    """
    asked = {word.casefold() for word in _WORD.findall(question)}
    text = _LIST_NUMBER.sub(". ", reply.replace(MASK, "\n"))
    ranks: dict[str, tuple[int, int, int, str]] = {}
    for found in _WORD.finditer(text):
        word, folded = found[0], found[0].casefold()
        if folded in asked or folded in _FILLER or {"'", "’"} & set(word):
            continue
        if len(word) > 40 or _UNREPEATABLE.search(word) or _CLOCK.search(word):
            continue
        before = text[max(0, found.start() - 20) : found.start()].rstrip(" *_\"'(")[-1:]
        if any(map(str.isdigit, word)):
            unit = _UNIT.match(text, found.end()) if len(word) < 3 else None  # "5" alone is in too many replies
            ranks.setdefault(folded, (0, 0, found.start(), word + (unit[0] if unit else "")))
        elif len(word) > 2 and word[0].isupper() and before not in ".!?:\n":
            ranks.setdefault(folded, (1, 0, found.start(), word))
        elif len(word) > 3:
            ranks.setdefault(folded, (2, -len(word), found.start(), word))
    ranked = sorted(ranks.values())
    facts = sum(rank[0] < 2 for rank in ranked)
    return [rank[3] for rank in sorted(ranked[: min(_MOST_KEY_WORDS, max(facts, 2))], key=lambda rank: rank[2])]


def _exact_text_check(text: str) -> dict[str, Any]:
    around = [part.strip() for part in text.split(MASK) if part.strip()]
    return {Contains.kind: around} if MASK in text and around else {Equals.kind: text}


def _mocks(calls: list[ToolCall], known: str) -> list[dict[str, Any]]:
    rules: dict[str, dict[str, Any]] = {}
    for call in filter(was_answered, calls):
        answer = {"error": call.error} if call.error else {"returns": call.result}
        # Prose is matched only where nothing else tells two calls with different results apart.
        for when in (_stable_arguments(call.arguments, known), _stable_arguments(call.arguments, known, prose=True)):
            rule = without_empty({"tool": call.name, "when": when}) | answer
            if rules.setdefault(_key(call.name, when), rule) == rule:
                break
    ordered: list[dict[str, Any]] = []
    for rule in rules.values():  # the first match wins, so a rule goes before any that would hide it
        ordered.insert(next((at for at, other in enumerate(ordered) if _shadows(other, rule)), len(ordered)), rule)
    return ordered


def _shadows(above: dict[str, Any], rule: dict[str, Any]) -> bool:
    return bool(above["tool"] == rule["tool"]) and matches(above.get("when", {}), rule.get("when", {}))


def _stable_arguments(arguments: Any, known: str, *, prose: bool = False) -> dict[str, Any]:
    """The arguments that the agent can be expected to give again. `known` is the text that it will see again."""
    if not isinstance(arguments, dict):
        return {}
    return {
        key: _stable_arguments(value, known, prose=prose) if isinstance(value, dict) else value
        for key, value in arguments.items()
        if MASK not in key and (isinstance(value, dict) or _is_repeatable(value, known, prose))
    }


def _is_repeatable(value: Any, known: str, prose: bool = False) -> bool:
    if isinstance(value, str):
        made_up = any(found[0] not in known for found in _UNREPEATABLE.finditer(value))
        return MASK not in value and not made_up and (prose or len(value.split()) < _PROSE_WORDS)
    if isinstance(value, float):
        return math.isfinite(value)
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return all(_is_repeatable(part, known, prose) for part in parts)


def was_answered(call: ToolCall) -> bool:
    return call.result is not None or bool(call.error)


def _key(name: str, arguments: Any) -> str:
    return json.dumps([name, arguments], sort_keys=True, default=str)


def _as_expect_block(expect: dict[str, Any]) -> dict[str, Any] | list[dict[str, Any]]:
    """A tuple stands for several checks of one kind. If there is one, the block has to be a list."""
    checks = []
    for kind, values in expect.items():
        checks += [{kind: value} for value in values] if isinstance(values, tuple) else [{kind: values}]
    return checks if len(checks) > len(expect) else {kind: check[kind] for check in checks for kind in check}
