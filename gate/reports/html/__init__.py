"""report.html: one file that works offline.

The verdict and the totals are static markup from templates/. The cases are JSON data blocks, which the scripts in
assets/ turn into text nodes, one case at a time.
"""

import base64
import hashlib
from collections.abc import Iterator
from pathlib import Path

from markupsafe import Markup

from gate.core.run import LOAD_FILE, Run
from gate.core.trial import ReadTrial
from gate.reports.html.cases import TrialStats, data_blocks
from gate.reports.html.header import Header
from gate.reports.html.logs import read_logs
from gate.reports.html.overview import Overview
from gate.reports.html.templating import assets, templates

MAX_CONVERSATION_BYTES = 40_000_000
"""The most bytes of conversations in a page, worst case first. A browser takes seconds to open a larger page."""

_SCRIPTS = (
    *("dom.js", "data.js", "diff.js", "steps.js", "turn.js", "scoring.js", "conversation.js", "trials.js"),
    *("detail.js", "search.js", "list.js", "address.js", "page.js"),
)


def render(run: Run, read: ReadTrial, folder: Path, max_bytes: int | None = MAX_CONVERSATION_BYTES) -> Iterator[str]:
    """Yields the page in pieces, so that the conversations are never all in memory."""
    theme_script, script = assets("theme.js"), Markup("'use strict';\n") + assets(*_SCRIPTS)
    stats = TrialStats()
    load_section = None
    if (folder / LOAD_FILE).exists():
        from gate.reports.html import load  # only a run with a load test pays for this import

        load_section = load.section_from_file(folder / LOAD_FILE)
    return templates.get_template("page.html").generate(
        run=run,
        style=assets("page.css", "cases.css"),
        script=script,
        theme_script=theme_script,
        script_hashes=[
            base64.b64encode(hashlib.sha256(it.encode()).digest()).decode() for it in (theme_script, script)
        ],
        header=Header(run),
        data_blocks=data_blocks(run, read, stats, max_bytes),
        load_section=load_section,
        logs=read_logs(folder),
        overview=Overview(run, stats),
    )
