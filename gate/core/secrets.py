"""Keeps secrets out of everything that we write or send."""

import base64
import json
import re
from collections.abc import Iterable, Mapping
from typing import TypeVar
from urllib.parse import quote

from gate.core.codec import dump, map_texts
from gate.core.patterns import Mask
from gate.core.text import CUT, MASK, encodable

T = TypeVar("T")

SHORTEST = 6  # masking a shorter value would blank out ordinary words
_SECRET_NAME = re.compile(
    r"(^|[_-])((API_?)?KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?|AUTH|AUTHORIZATION|COOKIE|PAT)S?($|[_-])", re.I
)
_NOT_THE_SECRET = re.compile(r"[_-](FILE|PATH|DIR|SOCK|URL|TYPE|MODE|NAME|ENABLED)$|^GIT_CONFIG_KEY_|PUBLIC", re.I)


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _NOT_THE_SECRET.search(name)


class Redactor:
    """Masks known secrets, also in their JSON, URL and base64 spellings, and matches of the user's patterns."""

    def __init__(self, env: Mapping[str, str] | None = None) -> None:
        self._secrets: list[str] = []
        self._patterns: list[str] = []
        self._mask: Mask | None = None
        self.add(value for name, value in (env or {}).items() if is_secret_name(name) and len(value) >= 8)

    def add(self, secrets: Iterable[str]) -> None:
        known = set(self._secrets)
        for secret in (encodable(secret.strip()) for secret in secrets):
            if len(secret) >= SHORTEST:
                encoded = base64.b64encode(secret.encode()).decode()
                known |= {secret, json.dumps(secret)[1:-1], quote(secret, safe=""), encoded}
        self._secrets = sorted(known, key=len, reverse=True)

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
        return text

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
        return not any(dump(secret[:SHORTEST])[1:-1] in written for secret in self._secrets)


def _mask_cut_off(text: str, secret: str) -> str:
    """Mask the start of a secret whose end was lost when the text was shortened."""
    start = text.find(secret[:SHORTEST])
    while start >= 0:
        end = text.find(CUT, start, start + len(secret))
        if end > start and secret.startswith(text[start:end]):
            text = text[:start] + MASK + text[end:]
        start = text.find(secret[:SHORTEST], start + 1)
    return text
