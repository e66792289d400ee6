"""Keeps secrets, and matches of the user's patterns, out of everything that gate writes or sends."""

import base64
import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar
from urllib.parse import quote

from gate.core.codec import dump, map_texts
from gate.core.secret_values import mask_in_urls, secrets_in_variable
from gate.core.text import CUT, MASK, encodable

T = TypeVar("T")

SHORTEST = 6  # masking a shorter value would blank out ordinary words
_ESCAPE = re.compile(r"""\\{1,16}(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|[nrt"'/])""")
_LETTERS = {"n": "\n", "r": "\r", "t": "\t"}
_LONGEST_START = 200  # characters before a cut in which a match may have begun


class Redactor:
    """Masks known secrets, also in their JSON, URL and base64 spellings, and matches of the user's patterns."""

    def __init__(self, env: Mapping[str, str] | None = None) -> None:
        self._secrets: list[str] = []
        self._patterns: list[str] = []
        self._mask: Mask | None = None
        self.add(secret for name, value in (env or {}).items() for secret in secrets_in_variable(name, value))

    def add(self, secrets: Iterable[str]) -> None:
        known = set(self._secrets)
        for secret in (encodable(secret.strip()) for secret in secrets):
            if len(secret) >= SHORTEST:
                encoded = base64.b64encode(secret.encode()).decode()
                known |= {secret, json.dumps(secret)[1:-1], repr(secret)[1:-1], quote(secret, safe=""), encoded}
                known.add(" ".join(secret.split()))
        self._secrets = sorted(known, key=len, reverse=True)
        self._starts = {dump(secret[:SHORTEST])[1:-1] for secret in known}  # as they are written in JSON

    def add_patterns(self, patterns: Iterable[str]) -> None:
        self._patterns += patterns
        self._mask = Mask(self._without_secrets, self._patterns) if self._patterns else None

    def text(self, text: str) -> str:
        """The text masked, and fit to be written as UTF-8."""
        return self._mask(text) if self._mask else self._without_secrets(text)

    def reason(self, text: str) -> str:
        """Like `text`, but for gate's own messages, which may cut a quotation off in the middle of a match."""
        return self._mask.reason(text) if self._mask else self._without_secrets(text)

    def _without_secrets(self, text: str) -> str:
        text = encodable(text)
        for secret in self._secrets:
            if secret[:SHORTEST] in text:
                text = _mask_cut_off(text.replace(secret, MASK), secret)
        return mask_in_urls(text, MASK)

    def value(self, value: T) -> T:
        """`value` with every text in it masked, through dataclasses, dicts, lists and tuples."""
        return value if self._is_clean(value) else map_texts(value, self.text)

    def _is_clean(self, value: object) -> bool:
        """Whether there is surely nothing to mask. Searching the value's JSON is much quicker than walking it."""
        if self._mask:
            return False
        try:
            written = dump(value)
        except ValueError:  # it holds a lone surrogate, or something that is not data
            return False
        text = written.decode()
        return not any(start in written for start in self._starts) and mask_in_urls(text, MASK) == text


def _mask_cut_off(text: str, secret: str) -> str:
    """Mask the start of a secret whose end was lost when the text was shortened."""
    start = text.find(secret[:SHORTEST])
    while start >= 0:
        end = text.find(CUT, start, start + len(secret))
        if end > start and secret.startswith(text[start:end]):
            text = text[:start] + MASK + text[end:]
        start = text.find(secret[:SHORTEST], start + 1)
    return text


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
