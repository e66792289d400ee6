"""The Jinja2 environment of the page. Every value is escaped, and its control characters are spelt out."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from gate.core.text import clip, count, one_line, visible

_FOLDER = Path(__file__).parent


def _printable(value: object) -> object:
    return visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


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


def assets(*names: str) -> Markup:
    """Our own style sheets or scripts, joined and marked as safe."""
    return Markup("".join((_FOLDER / "assets" / name).read_text(encoding="utf-8") for name in names))
