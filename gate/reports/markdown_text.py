"""Escapes untrusted text for GitHub's Markdown, so that it cannot mention people, add links or change the layout.

A backslash does not stop a mention or a link to an issue; only code formatting does. So any word that might be more
than plain text goes into a code span or a fence.
"""

import re
from itertools import groupby
from urllib.parse import quote

from gate.core.text import CUT, one_line, visible

_ACTIVE = re.compile(
    r"[@#<>&*~\[\]|\\`$]"
    r"|(?<![a-z0-9])_|_(?![a-z0-9])"  # emphasis; inside a word an underscore is text
    r"|:[\w+-]+:|://|www\.|gh-[0-9]|(?<![a-z0-9])[0-9a-f]{7,40}(?![a-z0-9])",  # emoji, and what GitHub links
    re.I | re.A,
)
_OPENS_A_BLOCK = re.compile(r"[-+=:]+|[0-9]+[.)]")
_ALREADY_CODE = re.compile(r"`[^` ](?:[^`]*[^` ])?`[,.;:]*(?!\S)")
_WORD = re.compile(rf"{_ALREADY_CODE.pattern}|\S+")  # a code span counts as one word
_BACKTICKS = re.compile("`+")
_TOO_MANY_BACKTICKS = re.compile("`{17,}")  # GitHub's parser stops counting at 80 in a span and at 255 in a fence


def inline(text: str, width: int = 200) -> str:
    """`text` on one line, escaped so that it displays as written."""
    text = one_line(text, width)
    if text.endswith(CUT) and text.count("`") % 2:  # it was cut inside a code span
        text += "`"
    words = _WORD.findall(text)
    active = [bool(_ACTIVE.search(word)) and not _ALREADY_CODE.fullmatch(word) for word in words]
    if words and _OPENS_A_BLOCK.fullmatch(words[0]):
        active[0] = True
    parts = []
    for is_active, pairs in groupby(zip(active, words, strict=True), key=lambda pair: pair[0]):
        run = " ".join(word for _, word in pairs)
        if is_active:
            core = run.rstrip(",.;" if "(" in run else ",.;)") or run
            run = _span(core) + run[len(core) :]
        parts.append(run)
    return " ".join(parts)


def code(text: str, width: int = 200) -> str:
    return _span(one_line(text, width).strip() or "?")


def fence(text: str, language: str = "text") -> str:
    text = _shortened(visible(text))
    ticks = _longer_run(text, 3)
    return f"{ticks}{language}\n{text}\n{ticks}"


def link(label: str, url: str | None) -> str:
    """A link, or "" if `url` is not a web address. `label` is not escaped."""
    if not url or len(url) > 500 or not re.match(r"https?://\w", url):
        return ""
    return f"[{label}]({quote(url, safe=':/?=&%#,+', errors='replace')})"


def row(*cells: str) -> str:
    """A row of a table, from cells that are Markdown already."""
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _span(text: str) -> str:
    text = _shortened(text)
    ticks = _longer_run(text, 1)
    pad = " " if "`" in text else ""
    return f"{ticks}{pad}{text}{pad}{ticks}"


def _shortened(text: str) -> str:
    return _TOO_MANY_BACKTICKS.sub("`" * 16 + CUT, text)


def _longer_run(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in _BACKTICKS.findall(text))])
