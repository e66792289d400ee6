"""A load test's figures, for a terminal or a CI log."""

from gate.core.load import LoadResult
from gate.core.spend import describe_cost
from gate.core.text import count, one_line
from gate.reports import load_wording
from gate.reports.console import Console
from gate.reports.wording import duration


def show_load(console: Console, result: LoadResult) -> None:
    for test in result.tests:
        if not test.requests:
            continue
        console.line()
        console.line(
            (one_line(test.name), "bold"),
            f": {load_wording.throughput(test.per_second)} answered a second for {duration(test.seconds)},"
            f" {count(test.most_at_once, 'conversation')} at once at most",
        )
        table = [load_wording.COLUMNS, *load_wording.rows(test)]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        for row in table:
            cells = "".join(cell.rjust(width + 3) for cell, width in zip(row[1:], widths[1:], strict=True))
            console.line("  ", (row[0].ljust(widths[0]) + cells, "dim" if row is table[0] else ""))
        for kind, number in test.errors_by_kind.items():
            console.line("  ", (f"{number:,} {kind}", "yellow"), f": {one_line(test.error_examples.get(kind, ''))}")
        if test.checked:
            held = test.checked - test.failed_checks
            console.line(f"  Checks held in {held:,} of {count(test.checked, 'conversation')}")
        for found in test.slowdowns:
            console.line(f"  {load_wording.slowdown_text(found)}")
    if result.usage.calls:
        console.line((f"Spent under load: {result.usage.tokens:,} tokens, {describe_cost(result.usage)}", "dim"))
