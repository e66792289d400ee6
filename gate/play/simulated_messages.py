"""Rejects simulated messages that are out of character. Each ValueError is worded as feedback for the model."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from gate.core.words import word_count

END, SKIP = "[END]", "[SKIP]"

_END = re.compile(r"\[\s*END\s*\]|<END>|###\s*STOP\s*###", re.I)
_OWN_LABEL = re.compile(r"\A\W*(?:customer|user|client|me|you|message)\**\s*:\**\s*", re.I)
_LABEL = re.compile(r"^[^\w\n{\"]*+(\w[^:：\n.,!?。、，]{0,40}?)[*_\]]*\s?[:：](?![/()])(.*)", re.M)
_BRACKETED_LABEL = re.compile(r"^\W?\[([^\]\n]{1,40})]\W? (.+)", re.M)
_AGENT_ROLE = re.compile(
    r"\b(?:agent[eai]?|agen|ass?ist[ae]nt\w{0,2}|asystent|asistan|support|su?o?porte|(?:chat)?bot|ai|opera[td]\w{2,4}|"
    r"representati\w+|advis[eo]r|(?:customer|kunden) ?(?:service|dienst)|service client|conseill\w+|vende(?:dora?|ur)|"
    r"\w*(?:berater|mitarbeiter|verkäufer)\w*|atendente|asesora?|medewerker|konsultant\w*|"
    r"doradca|temsilci\w*|nhân viên|агент|оператор|"
    r"асс?истент|помощник|консультант|поддержка|бот|πράκτορας|βοηθός)\b|エージェント|オペレータ|アシスタント|サポート|担当者|"
    r"客服|助手|助理|代理|坐席|상담[원사]|에이전트|어시스턴트|وكيل|مساعد|موظف|נציג|סוכן|एजेंट|सहायक|เจ้าหน้าที่",
    re.I,
)
_AGENT_PHRASES = re.compile(
    r"\b(?:how|what) (?:can|may) I (?:help|assist|do for) ?(?:you|today|\?)|"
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
    is_second_try: bool = False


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
    if not rules.phrases and _is_a_loop(text, rules.said[::2]):
        raise ValueError("it repeats what the customer has already said; say something new")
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
    is_long = word_count(normalised) > (2 if text.endswith(("?", "？", "؟")) else 5)
    return is_long and normalised in map(_normalised, said[1::2]) and normalised not in map(_normalised, said[::2])


def _is_a_loop(text: str, own: Sequence[str]) -> bool:
    """The opening line may not come again, and a sentence only once more. A short answer may come four times."""
    normalised = _normalised(text) or text
    earlier = [_normalised(message) or message for message in own]
    most = 1 if earlier[:1] == [normalised] else 2 if word_count(normalised) > 3 else 4
    return earlier.count(normalised) >= most


def _check_labels(text: str, rules: MessageRules) -> None:
    """A label may name a speaker in any language, or be a word such as "Note:". In doubt, the model tries again."""
    for label, rest in _LABEL.findall(text) + _BRACKETED_LABEL.findall(text):
        words = label.split()
        # In "The agent said:" and "My support ticket:", the role in the middle is only mentioned.
        roles = _AGENT_ROLE.finditer(label.strip())
        if len(words) <= 3 and any(len(words) < 3 or role[0] != words[1] for role in roles):
            raise ValueError("it speaks the agent's part, and you are the customer")
        is_data = re.search(r"\d", label) or (re.search(r"[\d@]", rest) and word_count(rest) <= 4)
        if word_count(label) < 2 and not (rules.is_second_try or is_data):
            raise ValueError(f'it starts with the label "{label}:", where only the customer\'s words are wanted')


def _check(text: str, rules: MessageRules) -> None:
    normalised = _normalised(text)
    _check_labels(text, rules)
    if _is_echo(text, rules.said) or _AGENT_PHRASES.search(text):
        raise ValueError("it speaks the agent's part, and you are the customer")
    if SKIP not in text and _STAGE_DIRECTION.fullmatch(text) and text not in rules.script:
        raise ValueError("it describes the customer, where the customer's words are wanted")
    notes = (note for note in map(_normalised, rules.notes) if word_count(note) > 3)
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
