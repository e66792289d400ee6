"""Joins the texts of a stream into what the user would see, with nothing in it twice."""

import itertools
from collections import Counter, defaultdict
from enum import IntEnum
from typing import NamedTuple

from gate.core.limits import MAX_REPLY_BYTES
from gate.net.response import too_large
from gate.transcripts.tool_calls import json_or_text

BARE = ""  # the key of a text that is not inside a JSON object


class Rank(IntEnum):
    """What the name of an event says about its text. The reply is the text of the best rank that has any."""

    REPLACEMENT = 0  # the whole reply, in place of what came before it
    SPEECH = 1
    UNKNOWN = 2
    CLOSING = 3  # in an event that marks an end, where it is a recap or a remark


class Piece(NamedTuple):
    text: str
    rank: Rank
    key: str  # that held the text, or BARE
    kind: frozenset[str]  # the words in the event's name
    ms: float  # since the message was sent
    is_last: bool  # the event says so
    overwrites: bool  # each event of its kind holds the whole reply


class StreamText:
    def __init__(self) -> None:
        # Within a rank, gate's own key `reply` comes before any other, and bare texts come last.
        self._groups: defaultdict[tuple[Rank, int], list[Piece]] = defaultdict(list)
        self._sizes: Counter[tuple[Rank, int]] = Counter()
        self._recapped: Counter[tuple[Rank, int]] = Counter()  # how many pieces a recap has repeated

    def add(self, piece: Piece) -> None:
        place = piece.rank, {"reply": 0, BARE: 2}.get(piece.key, 1)
        group = self._groups[place]
        if not piece.text:
            return
        if piece.overwrites:
            group.clear()
            self._sizes[place] = 0
        previous = group[-1] if group else piece._replace(text="")
        is_another_sort = (piece.kind, piece.key) != (previous.kind, previous.key)
        if is_another_sort:
            recent = group[self._recapped[place] :]
            said = "".join(old.text for old in recent)
            if _same_words(piece.text, said):
                self._recapped[place] = len(group)
                return
            if len(recent) > 1 and said.strip() and piece.text.startswith(said.rstrip()):  # a recap that adds an end
                piece = piece._replace(text=piece.text[len(said.rstrip()) :], kind=previous.kind, key=previous.key)
        self._sizes[place] += len(piece.text.removeprefix(previous.text)) or len(piece.text)
        if self._sizes[place] > MAX_REPLY_BYTES:
            raise too_large()
        group.append(piece)

    def start_paragraph(self) -> None:
        for group in self._groups.values():
            if group and not group[-1].text.endswith("\n"):
                group.append(group[-1]._replace(text="\n"))

    def result(self) -> tuple[str | None, float | None]:
        """The text, and the milliseconds to its first piece. The text is None if no event had a place for one."""
        groups = [group for _, group in sorted(self._groups.items()) if group]
        if not groups:
            return "" if any(rank is not Rank.CLOSING for rank, _ in self._groups) else None, None
        best = groups[0]
        texts = [piece.text for piece in best]
        if best[0].key == BARE:  # they are JSON strings only if all are, since one token may be a quotation
            decoded = [json_or_text(text, openers=('"',)) for text in texts]
            texts = decoded if all(new != old for new, old in zip(decoded, texts, strict=True)) else texts
        text = _joined(texts, best[-1].is_last)
        if len(text) > MAX_REPLY_BYTES:
            raise too_large()
        return text, min(group[0].ms for group in groups if group is best or group[0].rank is Rank.SPEECH)


def _joined(texts: list[str], has_marked_last: bool) -> str:
    """Leaves out a last text that repeats the others, and all but the last if each holds the reply so far.

    Tokens such as "1", "1" look the same by chance, so it takes several words or several pieces to count as that.
    """
    *earlier, last = texts
    has_words = len(last.split(maxsplit=1)) > 1
    grows = len(last) > len(texts[0]) and all(new.startswith(old) for old, new in itertools.pairwise(texts))
    if grows and (has_words or len(texts) > 3):
        return last
    is_unlikely_by_chance = has_words or has_marked_last or sum(bool(text.strip()) for text in earlier) > 1
    return "".join(earlier if earlier and is_unlikely_by_chance and _same_words(last, "".join(earlier)) else texts)


def _same_words(one: str, other: str) -> bool:
    return bool(one.strip()) and "".join(one.split()) == "".join(other.split())
