"""The check for an expected answer of which a sheet does not say how to compare it."""

import re

from gate.checks.lists import AnyOf, OneOrMore
from gate.checks.reader_view import ReplyText, fold
from gate.config.validation import Text
from gate.core.check import Demand, Scope
from gate.core.text import quoted
from gate.core.trial import CheckDetails, CheckResult
from gate.core.words import UNSPACED

_SHORT = 3  # letters
_NUMERALS = "〇零一二三四五六七八九十百千万萬億亿"
_LETTER = rf"[[\p{{L}}\p{{M}}\d]--[{UNSPACED}\p{{Hangul}}]]"  # Korean joins its particles to a word
_NUMBER_STARTS = rf"(?<!{_LETTER}|\d[.,:/'٫٬-]|(?<!\w)[-.]|\b\d{{1,3}} (?=\d{{3}}(?!\d)))"
_NUMBER_ENDS = r"(?![a-z]?\d|[.,:/'٫٬-]\d| \d{3}(?!\d))"


class ContainsAnswer(AnyOf[str]):
    """As `contains_any`, but 11 is not found in 711 or 11.5, nor "no" in "know". "refund" is found in "refunds"."""

    kind = "contains_answer"
    shape = OneOrMore[Text]
    demand = Demand.SAY

    def run(self, scope: Scope) -> CheckResult:
        replies = [ReplyText(reply.text) for reply in scope.replies]
        expected = f"contains the answer {' or '.join(quoted([text]) for text in self.value)}"
        if any(_gives(reply, text) for reply in replies for text in self.value):
            return self.result(None, expected, scope.text)
        if inside := [text for text in self.value if any(reply.shows(text) for reply in replies)]:
            return self.result(f"said {quoted(inside)} only inside a longer word or number", expected, scope.text)
        failure = f"{'said none of' if self.value[1:] else 'did not say'} {quoted(self.value)}"
        return self.result(failure, expected, scope.text, details=CheckDetails(texts=self.value))

    def item_implies(self, new: str, old: str) -> bool:
        return _gives(ReplyText(new), old)


def must_stand_alone(text: str) -> bool:
    """Whether the text could be found inside a longer word or number, and mean something else there."""
    return _edges(fold(text)) != ("", "")


def _gives(reply: ReplyText, text: str) -> bool:
    import regex

    wanted = fold(text)
    before, after = _edges(wanted)
    if not (before or after):
        return reply.shows(text)
    pattern = regex.compile(before + regex.escape(wanted) + after, regex.V1)
    return any(map(pattern.search, reply.views(wanted)))


def _edges(text: str) -> tuple[str, str]:
    """The patterns for what may come before and after a folded text."""
    is_short = sum(map(str.isalnum, text)) <= _SHORT and _has_word_boundaries(text)
    before = after = ""
    if text[:1].isdecimal():
        before = _NUMBER_STARTS
    elif re.match(r"[-+.]\d", text):
        before = r"(?<!\d)"
    elif text and text[0] in _NUMERALS:
        before = f"(?<![{_NUMERALS}])"
    elif is_short and text[:1].isalpha():
        before = f"(?<!(?={_LETTER}{_LETTER}).)"
    if text[-1:].isdecimal():
        # Zeros after the decimal point do not make another number. Three of them could be thousands.
        after = ("0{0,2}" if re.search(r"\d[.,]\d\d?$", text) else "(?:[.,:]00?)?") + _NUMBER_ENDS
    elif text and text[-1] in _NUMERALS:
        after = f"(?![{_NUMERALS}])"
    elif is_short and text[:1].isalnum() and not text.endswith((".", "!", "%")):
        after = f"(?!(?<={_LETTER}){_LETTER}|'t)"
    return before, after


def _has_word_boundaries(text: str) -> bool:
    """False for a text such as 東京, in a script that does not show where a word ends."""
    if text.isascii():
        return True
    import regex

    return regex.search(_LETTER, text, regex.V1) is not None
