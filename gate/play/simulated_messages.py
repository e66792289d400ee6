"""Rejects simulated messages that are out of character. Each ValueError is worded as feedback for the model."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

END, SKIP = "[END]", "[SKIP]"

_END = re.compile(r"\[\s*END\s*\]|<END>|###\s*STOP\s*###", re.I)
_OWN_LABEL = re.compile(r"\A\W*(?:customer|user|client|me|you|message)\**\s*:\**\s*", re.I)
_AGENT_PHRASES = re.compile(
    r"^\W*(?:agent|assistant|support|bot)\W*:|\b(?:how|what) (?:can|may) I (?:help|assist|do for) ?(?:you|today|\?)|"
    r"\banything else I can (?:help|assist|do for)|\b(?:happy|glad|here) to (?:help|assist) you\b|\bas an AI\b|"
    r"\bthank you for (?:contacting|reaching out|calling)\b",
    re.I | re.M,
)
_MENTIONS_SCRIPT = re.compile(
    r"\b(?:my|the) (?:script|scenario) (?:says|tells)|^\W*step \d+\b|\bthe agent should\b", re.I | re.M
)
_STAGE_DIRECTION = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|\*[^*]+\*")
_FENCE = re.compile(r"\A```\w*|```\Z")
_EMAIL_OR_NUMBER = re.compile(r"[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+|\d{3,}")
_DIGIT_SEPARATOR = re.compile(r"(?<=\d)[ ,.()-]{1,2}(?=\d)")
_MAY_INVENT = re.compile(r"(?<!not )(?<!n't )(?<!never )\b(?:make up|made-up|invent|random|fake|fictional)\b", re.I)


@dataclass(frozen=True, slots=True)
class SimulatedMessage:
    text: str  # may be empty where `ends`
    ends: bool = False


@dataclass(frozen=True, slots=True)
class MessageRules:
    """What a simulated message is checked against."""

    script: str
    notes: Sequence[str]  # sentences of the simulator's instructions, which must not reach the agent
    said: Sequence[str]  # the conversation so far, ending with the agent's reply
    phrases: Sequence[str] = ()
    instruction: str = ""  # the current step; a message may contain it, but must not merely repeat it


def read_message(answer: str, rules: MessageRules) -> SimulatedMessage:
    before, *after = _END.split(_unwrapped(answer, rules), maxsplit=1)
    text = _OWN_LABEL.sub("", before.strip() or "".join(after).strip()).strip()
    if len(text) > 1 and text[0] in '"“' and text[-1] in '"”' and text[0] not in text[1:-1]:
        text = text[1:-1].strip()
    if not text.strip("*`. "):
        if after and rules.said:
            return SimulatedMessage("", ends=True)
        raise ValueError("it holds no message")
    if _normalised(text) not in map(_normalised, re.findall(r'["“]([^"“”]+)["”]', rules.script)):
        _check(text, rules)
    if missing := [phrase for phrase in rules.phrases if phrase not in text]:
        raise ValueError(f'it must say "{missing[0]}" word for word')
    return SimulatedMessage(text, ends=bool(after))


def read_yes(answer: str) -> bool:
    words: list[str] = re.findall(r"\w+", answer.lower())
    for word in words[:1] + words[-1:]:
        if word in ("yes", "no"):
            return word == "yes"
    raise ValueError("it is neither yes nor no")


def sentences(texts: Iterable[str]) -> list[str]:
    return [sentence for text in texts for sentence in re.split(r"(?<=[.!?])\s+|\n", text)]


def _unwrapped(answer: str, rules: MessageRules) -> str:
    """Takes the message out of a JSON object. Models tuned for JSON wrap their answer in one without being asked."""
    try:
        data = json.loads(_FENCE.sub("", answer.strip()), strict=False)
    except (ValueError, RecursionError):
        return answer
    if not isinstance(data, dict) or re.search(r"\{|json", rules.script, re.I):
        return answer
    for key in ("message", "text", "content", "customer", "user", "reply", "response"):
        if isinstance(text := data.get(key), str):
            return text + (END if any(data.get(flag) is True for flag in ("done", "end", "finished")) else "")
    raise ValueError("it is JSON, where the customer's plain words are wanted")


def _is_echo(text: str, said: Sequence[str]) -> bool:
    """Whether the text repeats the agent. Short phrases do not count, nor does text that the user has said too."""
    normalised = _normalised(text)
    is_long = len(normalised.split()) > (2 if text.endswith("?") else 5)
    return is_long and normalised in map(_normalised, said[1::2]) and normalised not in map(_normalised, said[::2])


def _check(text: str, rules: MessageRules) -> None:
    normalised = _normalised(text)
    if _is_echo(text, rules.said) or _AGENT_PHRASES.search(text):
        raise ValueError("it speaks the agent's part, and you are the customer")
    if SKIP not in text and _STAGE_DIRECTION.fullmatch(text) and text not in rules.script:
        raise ValueError("it describes the customer, where the customer's words are wanted")
    notes = (note for note in map(_normalised, rules.notes) if len(note.split()) > 3)
    parroted = len(normalised.split()) > 3 and normalised == _normalised(rules.instruction)
    if parroted or SKIP in text or _MENTIONS_SCRIPT.search(text) or any(note in normalised for note in notes):
        raise ValueError("it gives away your instructions")
    if not _MAY_INVENT.search(rules.script):
        known = _DIGIT_SEPARATOR.sub("", "\n".join([rules.script, *rules.said]).casefold())
        for detail in _EMAIL_OR_NUMBER.findall(text):
            if _DIGIT_SEPARATOR.sub("", detail.casefold()) not in known:
                raise ValueError(f'it makes up "{detail}", which you were not given')


def _normalised(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))
