"""Picks the few words of a reply that another wording of the same answer is likely to keep."""

import re

from gate.core.text import MASK

_MAX_WORDS = 3
UNREPEATABLE = re.compile(r"[0-9a-f]{8}-[0-9a-f-]{27}|\b(?=\d*[a-f])[0-9a-f]{16,}|\d\d:\d\d:\d\d[.,]\d{3,}", re.I)
"""Random ids and clock readings, which no second conversation repeats."""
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


def key_words(reply: str, question: str) -> list[str]:
    """Prefers figures and codes, then names, then long words. Words that the user said are left out."""
    asked = {word.casefold() for word in _WORD.findall(question)}
    text = _LIST_NUMBER.sub(". ", reply.replace(MASK, "\n"))
    ranks: dict[str, tuple[int, int, int, str]] = {}
    for found in _WORD.finditer(text):
        word, folded = found[0], found[0].casefold()
        if folded in asked or folded in _FILLER or {"'", "’"} & set(word):
            continue
        if len(word) > 40 or UNREPEATABLE.search(word) or _CLOCK.search(word):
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
    return [rank[3] for rank in sorted(ranked[: min(_MAX_WORDS, max(facts, 2))], key=lambda rank: rank[2])]
