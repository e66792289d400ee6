"""report.html: one file that works offline.

The verdict and the totals are static markup. The cases are inert JSON, which the page's script turns into text nodes
one case at a time.
"""

import base64
import hashlib
from collections.abc import Iterator
from pathlib import Path

from gate.core import codec
from gate.core.run import Run
from gate.core.trial import ReadTrial
from gate.reports.html import cases, masthead, overview
from gate.reports.html.markup import Markup, tag

ROOM = 40_000_000
"""Bytes of conversations in a page, filled worst case first. A browser takes seconds to open a larger one."""

_ASSETS = Path(__file__).parent / "assets"
_STYLES = ("page.css", "cases.css")
_SCRIPTS = ("dom.js", "turn.js", "scoring.js", "detail.js", "list.js", "page.js")


def render(run: Run, read: ReadTrial, folder: Path, room: int | None = ROOM) -> Iterator[str | bytes]:
    """The page in pieces, so that no more than one case's conversations are in memory."""
    script = "'use strict';\n" + _assets(_SCRIPTS)
    fingerprint = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = (
        f"default-src 'none'; script-src 'sha256-{fingerprint}'; style-src 'unsafe-inline'; img-src data:;"
        " base-uri 'none'; form-action 'none'"
    )
    load = _load_section(folder)
    tabs = {"cases": "Cases"} if run.cases else {}
    tabs |= {"load-test": "Load"} if load else {}
    tabs["overview"] = "Overview"
    yield (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">\n'
        f"{tag('title', f'{masthead.headline(run)} · {run.name}')}\n<style>\n{_assets(_STYLES)}</style></head><body>\n"
        f"{masthead.render(run, tabs)}\n<main>\n"
    )
    survey = cases.Survey()
    if run.cases:
        yield _assets(("cases.html",))
        yield from cases.data(run, read, survey, room)
    if load:
        yield tag("section.panel.card", load, id="load-test", aria_label="Load")
    yield overview.render(run, survey)
    yield f"\n</main>\n<script>{script}</script></body></html>\n"


def _assets(names: tuple[str, ...]) -> str:
    return "".join((_ASSETS / name).read_text(encoding="utf-8") for name in names)


def _load_section(folder: Path) -> Markup | None:
    path = folder / "load.json"
    if not path.exists():
        return None
    from gate.core.load import LoadResult
    from gate.reports import load_html

    try:
        result = codec.load(LoadResult, path.read_bytes())
    except (OSError, ValueError):
        return tag("p.note.warn", "load.json is damaged or cannot be read; run the load test again.")
    return Markup(load_html.section(result))
