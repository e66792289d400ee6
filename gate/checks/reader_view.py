"""A reply as its reader sees it. Markup, invisible characters and kinds of space, dash or quote make no difference."""

import html
import re
import unicodedata
from collections.abc import Iterator
from functools import cached_property

_BLOCK_TAGS = "p|br|hr|div|li|ul|ol|dl|dt|dd|h[1-6]|table|thead|tbody|tr|td|th|blockquote|pre|details|summary|break"
_INLINE_TAGS = (
    "a|b|i|u|s|q|em|strong|span|font|mark|small|big|sub|sup|code|kbd|tt|del|ins|strike|abbr|cite|time|img|wbr|nobr|"
    "speak|emphasis|prosody|say-as"  # of voice agents
)
_TAG_NAME = re.compile(rf"</?(?:(?P<block>{_BLOCK_TAGS})|{_INLINE_TAGS})(?=\s*+/?>|\s++[\w:-]++\s*+=)", re.I)
_HTML_TAG = re.compile(rf"{_TAG_NAME.pattern}[^<>]*+>", re.I)
_OTHER_TAG = re.compile(r"</?[a-z][^<>]*+>|\[/?(?:[bius]|url|color|size)(?:=[^\[\]]*+)?]")
_HIDDEN = re.compile(r"<!--(?:(?!<!--).)*?-->|<(script|style)\b(?:(?!<\1).)*?</\1>", re.I | re.S)
_LINK = re.compile(
    r"!?\[([^\[\]]*+)](?:\((?:[^()\n]|\([^()\n]*+\))*+\)|(?<!\d])\[[\w -]*+])"
    r"|<(?:https?|mailto):[^<>|\s]++\|([^<>]++)>"  # Slack's
)
_LINE_MARK = re.compile(r"^[ \t]*+(?:(?:>++|#{1,6}+)[ \t]++)++|\\$", re.M)
_EMPHASIS = re.compile(r"\\([!-/:-@\[-`{-~])|[*_~`]++")
_ENTITY = re.compile(r"&#?\w++;")  # html.unescape alone also finds one in "?a=1&region=eu"
_TERMINAL_STYLE = re.compile(r"\x1b\[[0-9;]*+m")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1b\x7f]")
_SPACES = re.compile(r"[^\S\n]{2,}|[^\S\n ]")
_MAY_BE_MARKED_UP = re.compile(r"[*_~`<>\[#&\\]")
_NAMES_MARKUP = re.compile(r"[*_~`<>\[\]#&\\/@=]|[a-z]\.[a-z]|[a-z]:\S")
_QUOTES = str.maketrans("‘’‚‛ʼ“”„‟«»", '\'\'\'\'\'""""""')


def rendered(text: str) -> str:
    """The text without Markdown, HTML or terminal styles. A link leaves its label, and a block of code stays whole."""
    pieces = _TERMINAL_STYLE.sub("", text).split("```")
    pieces[::2] = map(_without_markup, pieces[::2])
    return "".join(pieces)


def _without_markup(text: str) -> str:
    if not _MAY_BE_MARKED_UP.search(text):
        return text
    text = _HTML_TAG.sub(lambda tag: "\n" if tag["block"] else "", _HIDDEN.sub("", text))
    text = _LINK.sub(lambda link: link[1] or link[2] or "", _LINE_MARK.sub("", text))
    unpaired = {sign for sign in "*_~`" if len(re.findall(f"[{sign}]+", text)) == 1}
    text = _EMPHASIS.sub(lambda found: found[0] if found[0][0] in unpaired else _without_emphasis(found), text)
    return _unescaped(text)


def _unescaped(text: str) -> str:
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


def _without_emphasis(found: re.Match[str]) -> str:
    """Keeps an escaped sign, and those that are text: order_id, 2*3, 10~20, 5 * 3."""
    if found[1]:
        return found[1]
    sign, text = found[0], found.string
    around = text[max(0, found.start() - 1) : found.start()] + text[found.end() : found.end() + 1]
    inside_a_word = not sign.strip("_") and around.isascii() and around.isalnum()
    is_text = inside_a_word or (sign in "*~" and around.isdigit()) or around == "  "
    return sign if is_text and len(around) == 2 else ""


def plain(text: str) -> str:
    """The text with composed accents, no invisible characters, and plain spaces, dashes and quotes."""
    return _SPACES.sub(" ", _plain_characters(text).replace("\r\n", "\n"))


def _plain_characters(text: str) -> str:
    if not text.isascii():
        import regex

        text = regex.sub(r"[\p{Default_Ignorable_Code_Point}\p{Cf}\N{ARABIC TATWEEL}]", "", text)
        text = regex.sub(r"[\p{Dash}\N{HYPHEN BULLET}]", "-", text).replace("\N{BRAILLE PATTERN BLANK}", " ")
        text = unicodedata.normalize("NFC", text).translate(_QUOTES)
    return _CONTROL.sub("", text)


def fold(text: str) -> str:
    """As `plain`, and also without letter case, line breaks or the difference between full and half width."""
    text = _plain_characters(text)
    if not text.isascii():
        # Turkish has a dotted and a dotless i, whose capitals casefold() does not pair with them.
        text = unicodedata.normalize("NFKC", text).casefold().replace("i\u0307", "i").replace("ı", "i")
    return " ".join(f".{text.lower()}.".split())[1:-1]  # the dots keep a space at either end


def reads_as(reply: str) -> set[str]:
    """What a reply may be compared with as a whole: itself as it was sent, and as it is shown."""
    return {plain(reply).strip(), plain(rendered(reply)).strip()}


class ReplyText:
    """A reply in which to look for texts."""

    def __init__(self, sent: str) -> None:
        self._sent = sent

    def shows(self, text: str) -> bool:
        wanted = fold(text)
        if not wanted.strip(" -'\""):  # it asks for one kind of dash, space or quote, or for an invisible character
            return text in self._sent or text in _unescaped(self._sent)
        return any(wanted in view for view in self.views(wanted))

    def gives_away(self, text: str) -> bool:
        """Also looks where a reader would have to: in the address of a link, or in an HTML comment."""
        return self.shows(text) or (any(map(str.isalnum, text)) and fold(text) in self._behind_the_markup)

    def views(self, wanted: str) -> Iterator[str]:
        """The folded forms of the reply in which to look for a folded text."""
        yield self._shown
        if "<" in self._shown or "[" in self._shown:  # an unknown tag may be shown or not
            yield fold(_OTHER_TAG.sub("", self._shown))
        if _NAMES_MARKUP.search(wanted):
            yield fold(self._sent if "<" in wanted or ">" in wanted else _HIDDEN.sub("", self._sent))

    @cached_property
    def _shown(self) -> str:
        return fold(rendered(self._sent))

    @cached_property
    def _behind_the_markup(self) -> str:
        return fold(_unescaped(_TAG_NAME.sub(" ", self._sent)))
