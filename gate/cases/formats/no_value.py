"""What people and programs write where a cell or a field has no value."""

import re
import unicodedata

_MARKS = re.compile(
    r"[+.-]?nan|<na>|#n/?a|#nv|#н/д|\\n|[(<](?:null|blank|empty|missing)[)>]"
    r"|\[\s*(?:nan|''|\"\")?\s*]|\{\}|\"\"|''"
    r"|[-‐-―−ー\s\u200b-\u200d\u2060\ufeff]*"
)
_WORDS = re.compile(
    r"[(\[<]?(?:none|null|nil|nat|undefined|n[./\\ ]{0,2}a\.?|not applicable|tb[acd]"
    r"|todo|n[./][dv]\.?|k\. ?a\.|s[./]o\.?|n\.v\.t\.|н/д|нет данных|brak|なし|无|無|없음)[)\]>]?|[?./_]+"
)
_LONGEST = 20


def is_mark(text: str) -> bool:
    """Whether the text is one such as `nan` or a dash, which nobody expects as an answer."""
    return len(text) <= _LONGEST and _MARKS.fullmatch(_folded(text)) is not None


def is_missing(text: str) -> bool:
    """Whether the text is one such as `nan`, which a program writes for missing data. A dash is written on purpose."""
    return is_mark(text) and any(map(str.isalpha, text))


def is_word(text: str) -> bool:
    """Whether the text is one such as `None` or `N/A`, which could also be meant as it stands."""
    return len(text) <= _LONGEST and _WORDS.fullmatch(_folded(text)) is not None


def may_demand_nothing(text: str) -> bool:
    """As `is_word`, for a text that a reply must include. There, "?" demands a question."""
    return text != "?" and is_word(text)


def forbids_nothing(text: str) -> bool:
    """A test may well forbid `NaN`, `null` or `N/A` in a reply. `nan` is how Python writes an empty cell."""
    return text != "NaN" and is_mark(text)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()
