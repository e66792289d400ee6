"""Heuristics for diagnosis: which tools search, which words are facts, and where a fact came from."""

import json
import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Any

from gate.core.transcript import ToolCall

_SEARCHING = {"search", "retrieve", "retrieval", "retriever", "knowledge", "kb", "rag", "faq", "docs", "vector"}
_MAX_TEXT = 200_000  # characters that are searched; in a longer text, nothing is reported as absent

_DECLINES = (
    r"\b(do(es)? ?n[o'’]t|can ?n?[o'’]?t|could ?n[o'’]t|did ?n[o'’]t|unable to|not able to) "
    r"(know|have|find|say|tell|answer|help|see|contain|mention|cover|provide|share)\b"
    r"|\b(no|not any) (information|record|idea|notes?|results?|match(es)?)\b|\bnot (sure|found|in (the|my))\b"
)


def searches(tool: str) -> bool:
    return not _SEARCHING.isdisjoint(_name_parts(tool))


def declines(text: str) -> bool:
    """Whether an English text says that there is no answer."""
    return re.search(_DECLINES, text[:_MAX_TEXT], re.IGNORECASE) is not None


def facts(text: str, *, prose: bool = False) -> list[str]:
    """The numbers and names in a text. With `prose`, the first word of a sentence is not a name."""
    found = []
    for sentence in _sentences(text):
        for place, word in enumerate(re.findall(r"\w+(?:[.:,/-]\d+)*", sentence)):
            is_name = len(word) > 1 and word[0].isupper() and (place > 0 or not prose)
            if is_name or any(letter.isdigit() for letter in word):
                found.append(word)
    return found


def is_another_query(call: ToolCall, other: ToolCall) -> bool:
    """Whether at most half of the words in two calls' arguments are shared. A slight rewording explains nothing."""
    one, two = (_words(" ".join(_values(it.arguments))) for it in (call, other))
    return call.arguments is not None and one != two and 2 * len(one & two) <= len(one | two)


def is_on_another_clock(text: str, reply: str) -> bool:
    """Whether the text has a time of day that the reply may give with am or pm."""
    return bool(re.search(r"\d:\d\d", text) and re.search(r"\d ?[ap]\.?m\b", reply[:_MAX_TEXT], re.IGNORECASE))


def restates(reply: str, result: Any, text: str) -> bool:
    """Whether the reply has over half of the other words of a sentence in `result` that holds `text`."""
    said = _words(reply)
    sentences = (it for value in _values(result) for it in _sentences(value) if _fold(text) in _fold(it))
    return any(2 * len(others & said) > len(others) for others in (_words(it) - _words(text) for it in sentences))


class SearchableText:
    """Texts that the agent saw. A search matches whole words and ignores letter case."""

    def __init__(self, values: Iterable[Any]) -> None:
        text = "\n".join(part for value in values for part in _values(value))
        self._is_complete = len(text) <= _MAX_TEXT
        self._text = _fold(text[:_MAX_TEXT])

    def contains(self, text: str) -> bool:
        wanted = _fold(text).strip()
        start = self._text.find(wanted) if wanted else -1
        while start >= 0:
            end = start + len(wanted)
            if not (self._text[start - 1 : start].isalnum() or self._text[end : end + 1].isalnum()):
                return True
            start = self._text.find(wanted, start + 1)
        return False

    def lacks(self, text: str) -> bool:
        return self._is_complete and not self.contains(text)


def _sentences(text: str) -> list[str]:
    return re.split(r"(?<=[.!?:])\s+|\n", text[:_MAX_TEXT])


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", _fold(text[:_MAX_TEXT])))


def _fold(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()


def _name_parts(tool: str) -> list[str]:
    return [part.lower() for part in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", tool)]


def _values(result: Any) -> Iterator[str]:
    """The values in a tool's result. Keys are left out, because they are not something that the tool found."""
    waiting = [result]
    while waiting:
        item = waiting.pop()
        if isinstance(item, str) and item[:1] in ("{", "["):
            try:
                item = json.loads(item)
            except (ValueError, RecursionError):
                yield item
                continue
        if isinstance(item, dict | list):
            waiting.extend(reversed(list(item.values()) if isinstance(item, dict) else item))
        elif item is not None and not isinstance(item, bool):
            yield str(item)
