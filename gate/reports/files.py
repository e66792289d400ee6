"""Writes a run's reports into its folder."""

from pathlib import Path

from gate.core.files import write_atomically
from gate.core.run import Run
from gate.core.trial import ReadTrial
from gate.reports import html, junit, markdown


def write_reports(folder: Path, run: Run, read: ReadTrial) -> None:
    write_atomically(folder / "junit.xml", junit.render(run, read))
    write_atomically(folder / "comment.md", markdown.comment(run, read))
    write_atomically(folder / "report.html", html.render(run, read, folder))
