"""The load test's part of report.html."""

from html import escape

from gate.core.load import LoadResult


def section(result: LoadResult) -> str:
    return f"<section><h2>Load</h2><p>{escape(str(result.requests))} requests</p></section>"
