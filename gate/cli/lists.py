"""What the commands that list stored runs, scorecard lines and tools print alike."""

from gate.reports.console import Console

MOST_LINES = 50
MARKS = {"met": ("✓", "green"), "failed": ("✗", "red"), "missing": ("?", "yellow"), "noted": ("·", "dim")}


def show_more(out: Console, lines: int) -> None:
    if lines > MOST_LINES:
        out.line((f"  … and {lines - MOST_LINES:,} more, with --json", "dim"))
