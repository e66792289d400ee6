"""The Jinja2 environment of the page. Every value is escaped, and its control characters are spelt out."""

import re
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from gate.core.text import clip, count, one_line, visible

_FOLDER = Path(__file__).parent
_NAME = re.compile(r"`([^`\n]+)`")


def _printable(value: object) -> object:
    return visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _sentence(text: str) -> Markup:
    """Shows as code the names that our own sentences put between backticks."""
    pieces = enumerate(_NAME.split(visible(text)))
    return Markup().join(Markup("<code>{}</code>").format(piece) if place % 2 else piece for place, piece in pieces)


templates = Environment(
    loader=FileSystemLoader(_FOLDER / "templates"),
    autoescape=True,
    finalize=_printable,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
    optimized=False,  # each template is rendered once, so optimising it costs more than it saves
)
templates.filters.update(clip=clip, counted=count, one_line=one_line, thousands="{:,}".format, percent="{:.2%}".format)
templates.filters["sentence"] = _sentence


def assets(*names: str) -> Markup:
    """Our own style sheets or scripts, joined and marked as safe."""
    return Markup("".join((_FOLDER / "assets" / name).read_text(encoding="utf-8") for name in names))
