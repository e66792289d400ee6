"""Masks matches of the user's patterns, even in text that was JSON-escaped or cut short."""

import re
from collections.abc import Callable, Sequence

from gate.core.text import CUT, MASK

_ESCAPE = re.compile(r"""\\{1,16}(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|[nrt"'/])""")
_LETTERS = {"n": "\n", "r": "\r", "t": "\t"}
_LONGEST_START = 200  # characters before a cut in which a match may have begun


class Mask:
    """Call it with a text to mask that text. `secrets` masks the known secrets, and may learn more during a run."""

    def __init__(self, secrets: Callable[[str], str], patterns: Sequence[str]) -> None:
        import regex

        self._secrets = secrets
        self._patterns = [re.compile(pattern) for pattern in patterns]
        self._partial_patterns = [regex.compile(pattern) for pattern in patterns]

    def __call__(self, text: str) -> str:
        return _through_escapes(text, self._mask_matches) if self._partial_patterns else self._secrets(text)

    def reason(self, text: str) -> str:
        """Masks one of gate's messages. These shorten what they quote, so a match that was cut off is masked too."""
        text = self(text)
        return _through_escapes(text, self._mask_cut_matches) if self._partial_patterns and CUT in text else text

    def _mask_matches(self, text: str) -> str:
        text = self._secrets(text)
        for pattern in self._patterns:
            text = pattern.sub(lambda found: MASK if found[0] else "", text)
        return text

    def _mask_cut_matches(self, text: str) -> str:
        *cut, last = text.split(CUT)
        return CUT.join([*map(self._mask_partial_match, cut), last])

    def _mask_partial_match(self, text: str) -> str:
        near = max(0, len(text) - _LONGEST_START)
        found = (match for pattern in self._partial_patterns for match in pattern.finditer(text, near, partial=True))
        start = min((match.start() for match in found if match.partial), default=len(text))
        return text[:start] + MASK if start < len(text) else text


def _through_escapes(text: str, mask: Callable[[str], str]) -> str:
    """Masks the text again with its escapes undone, since a pattern for a line break does not match an escaped one.

    The unescaped text is returned only if it held a further match.
    """
    text = mask(text)
    if "\\" not in text:
        return text
    plain = _ESCAPE.sub(_unescaped, text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    masked = mask(plain)
    return text if masked == plain else masked


def _unescaped(found: re.Match[str]) -> str:
    code = found[1]
    return chr(int(code[1:], 16)) if len(code) > 1 else _LETTERS.get(code, code)
