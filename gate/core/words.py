"""Counts words, also in scripts that put no spaces between them."""

_HAN_AND_HIRAGANA = r"\p{Han}\p{Hiragana}"
_KATAKANA = r"\p{Katakana}ー"
_LONG_WORDED = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
UNSPACED = _HAN_AND_HIRAGANA + _KATAKANA + _LONG_WORDED
"""The letters of those scripts, for a character class of the `regex` module."""


def word_count(text: str) -> float:
    """An estimate where there are no spaces: two Chinese or Japanese characters make a word, or four Thai ones."""
    if text.isascii():
        return len(text.split())
    import regex

    spaced = regex.sub(f"[{UNSPACED}、，]+", " ", text).split()
    loanwords = regex.findall(f"[{_KATAKANA}]+", text)
    halves, quarters = (len(regex.findall(f"[{letters}]", text)) for letters in (_HAN_AND_HIRAGANA, _LONG_WORDED))
    return len(spaced) + len(loanwords) + halves / 2 + quarters / 4
