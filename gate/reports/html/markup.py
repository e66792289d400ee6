"""Builds HTML in which every text is escaped unless it came from here."""

from collections.abc import Iterable, Sequence
from html import escape

from gate.core.codec import dump
from gate.core.text import visible


class Markup(str):
    """Safe to put into a page as it is."""


def join(children: Iterable[str | None]) -> Markup:
    return Markup(
        "".join(child if isinstance(child, Markup) else escape(visible(child)) for child in children if child)
    )


def tag(name: str, *children: str | None, **attributes: str | float | None) -> Markup:
    """`name` may carry classes, as in "p.note". An underscore in an attribute's name stands for a hyphen."""
    name, *classes = name.split(".")
    attributes["class"] = " ".join(classes) or None
    spelt = "".join(
        f' {key.replace("_", "-")}="{escape(visible(str(value)))}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Markup(f"<{name}{spelt}>{join(children)}</{name}>")


def link(text: str, url: str | None) -> str:
    """Plain text where the address is not one of the web."""
    return tag("a", text, href=url, rel="noreferrer") if url and url.startswith(("https://", "http://")) else text


def table(heads: Sequence[str], rows: Iterable[Sequence[str]], numbers_from: int | None = None) -> Markup:
    def row(cell: str, texts: Sequence[str]) -> Markup:
        first = len(texts) if numbers_from is None else numbers_from
        return tag("tr", *(tag(cell + ".number" * (place >= first), text) for place, text in enumerate(texts)))

    return tag("div.scroll", tag("table", tag("thead", row("th", heads)), tag("tbody", *(row("td", r) for r in rows))))


def inert(element_id: str, json: bytes) -> bytes:
    """JSON as a data block. With no "<" left in it, no text can end the block."""
    return b'<script type="application/json" id="%s">%s</script>\n' % (
        element_id.encode(),
        json.replace(b"<", b"\\u003c"),
    )


def inert_value(element_id: str, value: object) -> bytes:
    return inert(element_id, dump(value))
