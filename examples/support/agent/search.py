"""Finds the notes that answer a question."""

import difflib
import re
from pathlib import Path

NOTES = Path(__file__).parent.parent / "notes"
MOST_NOTES = 2
SYNONYMS = {"guarantee": "warranty", "postage": "shipping", "flat": "puncture", "send": "return"}
FILLER = {"and", "are", "can", "does", "for", "from", "have", "how", "the", "what", "when", "with", "you", "your"}


def words(text):
    found = (word for word in re.findall(r"[a-z]{3,}", text.lower()) if word not in FILLER)
    return {SYNONYMS.get(word, word).removesuffix("s") for word in found}


def search_notes(query):
    """The best notes first. A word in a title counts double, and a word may have a typo."""
    scored = []
    for path in sorted(NOTES.glob("*.md")):
        title, _, body = path.read_text().partition("\n")
        score = sum(
            weight
            for word in words(query)
            for text, weight in ((title, 2), (body, 1))
            if difflib.get_close_matches(word, words(text), cutoff=0.8)
        )
        if score:
            scored.append((score, body.strip()))
    scored.sort(key=lambda pair: -pair[0])
    return [body for score, body in scored[:MOST_NOTES] if 2 * score > scored[0][0]]
