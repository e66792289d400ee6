"""Describes an edit of a case by its old and its new value."""

import difflib
import operator
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import takewhile

from gate.core.check import Check
from gate.core.text import CUT, as_json, one_line

_WIDTH = 80
_LEAD = 20  # characters of a long value that are shown before its first change


@dataclass(frozen=True, slots=True)
class EditWording:
    mask: Callable[[str], str]  # hides secrets; once a text has lost its start, their rest would go unnoticed

    def of_check(self, check: Check, lost: object, was: Sequence[Check], now: Sequence[Check]) -> str:
        """`lost` is what the check no longer demands. `was` and `now` are all checks of its turn."""
        added = [other for other in now if other not in was]
        successors = [other for other in added if other.kind == check.kind]
        if not successors and sum(other not in now for other in was) == 1:
            successors = [other for other in added if all(other.kind != it.kind for it in was)]
        if not successors:
            return f"{_code(check.kind, one_line(_written(lost), _WIDTH))} was removed"
        kinds = {_written(other.value): other.kind for other in successors}
        value = _most_alike(_written(check.value), kinds)
        old, new = self._where_they_differ(_written(check.value), value)
        return f"{_code(check.kind, old)} became {_code(kinds[value], new)}"

    def of_text(self, what: str, text: str, was: Collection[str], now: Collection[str]) -> str:
        """`text` is one of `was`, and is missing from `now`."""
        added, removed = [it for it in now if it not in was], [it for it in was if it not in now]
        if added:
            successor = _most_alike(text, added)
            # If fewer texts came than went, a new one stands only for the old one that is most like it.
            if len(added) >= len(removed) or _most_alike(successor, removed) == text:
                old, new = self._where_they_differ(text, successor)
                return f'{what} "{old}" became "{new}"'
        return f'{what} "{one_line(text, _WIDTH)}" was removed'

    def _where_they_differ(self, old: str, new: str) -> tuple[str, str]:
        """Both texts, shortened so that their first difference still shows."""
        old, new = self.mask(old), self.mask(new)
        start = sum(takewhile(bool, map(operator.eq, old, new))) - _LEAD
        if start > 0 and max(len(old), len(new)) > _WIDTH:
            old, new = CUT + old[start:], CUT + new[start:]
        return one_line(old, _WIDTH), one_line(new, _WIDTH)


def _written(value: object) -> str:
    """As a case file would have it, where a list of one item needs no brackets."""
    return as_json(value[0] if isinstance(value, list) and len(value) == 1 else value)


def _most_alike(text: str, others: Collection[str]) -> str:
    return max(others, key=lambda other: difflib.SequenceMatcher(None, text[:500], other[:500]).ratio())


def _code(kind: str, json: str) -> str:
    """A value with a backtick would end a code span, so it gets none. Each report then escapes it as any text."""
    return f"{kind}: {json}" if "`" in json else f"`{kind}: {json}`"
