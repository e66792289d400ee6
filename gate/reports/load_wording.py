"""A load test in words: the phrases and rows that its reports share, and its figures for a terminal or a CI log."""

from gate.core import rounding
from gate.core.load import LatencyStats, LoadResult, LoadTest, RequestStats, Slowdown, Workload
from gate.core.spend import describe_cost
from gate.core.text import count, one_line
from gate.reports.shell import Console
from gate.reports.wording import duration

COLUMNS = ("", "Requests", "Errors", "p50", "p95", "p99", "Max")
_STATES = {
    "within_margin": "within the margin",
    "confirmed": "confirmed",
    "unconfirmed": "not confirmed",
    "open": "not settled",
}


def millis(time: float | None, limit: float | None = None) -> str:
    if time is None:
        return "–"
    return f"{rounding.number(time, limit, places=1 if time < 10 else 0)} ms"


def throughput(per_second: float) -> str:
    return f"{per_second:,.1f}" if per_second >= 1 else f"{per_second:.2g}"


def workload_text(workload: Workload) -> str:
    each = "" if workload.rate else " each"
    amounts = [count(workload.requests, "conversation") + each] if workload.requests else []
    if workload.duration:
        amounts.append(f"for {'at most ' if amounts else ''}{workload.duration:g} s")
    intensity = f"{workload.rate:g} new a second" if workload.rate else count(workload.users, "user")
    return ", ".join([intensity, *amounts, *([f"{workload.ramp_up:g} s of ramp-up"] if workload.ramp_up else [])])


def summary(result: LoadResult) -> str:
    if not result.requests:
        return "no request under load"
    times = result.latency_ms
    text = f"{count(result.requests, 'request')} under load in {duration(result.seconds)}, {result.errors:,} failed"
    if result.answered:
        text += f", {throughput(result.per_second)} answered a second"
        text += f", p50 {millis(times.p50)}, p95 {millis(times.p95)}, p99 {millis(times.p99)}"
    return text


def rows(test: LoadTest) -> list[tuple[str, ...]]:
    """The cells under COLUMNS."""
    parts: list[tuple[str, RequestStats]] = [("All turns" if len(test.turns) > 1 else "Reply", test)]
    parts += [(f"Turn {turn.turn}", turn) for turn in test.turns if len(test.turns) > 1]
    parts += [("Baseline", test.baseline)] if test.baseline else []
    table = []
    for name, figures in parts:
        table.append((name, f"{figures.requests:,}", f"{figures.errors:,}", *_times(figures.latency_ms)))
        if first := figures.first_token_ms:
            table.append(("  first token", f"{first.count:,}", "", *_times(first)))
    return table


def slowdown_text(found: Slowdown) -> str:
    rounds = f" over {count(len(found.rounds), 'round')}" if len(found.rounds) > 1 else ""
    change = "+" * (found.change >= 0) + rounding.percent(found.change)
    return f"{found.percentile} {change} against the baseline{rounds}: {_STATES[found.state]}"


def _times(stats: LatencyStats) -> list[str]:
    return [millis(time) for time in (stats.p50, stats.p95, stats.p99, stats.max)]


def show_load(console: Console, result: LoadResult) -> None:
    for test in result.tests:
        if not test.requests:
            continue
        console.line()
        console.line(
            (one_line(test.name), "bold"),
            f": {throughput(test.per_second)} answered a second for {duration(test.seconds)},"
            f" {count(test.most_at_once, 'conversation')} at once at most",
        )
        table = [COLUMNS, *rows(test)]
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
            console.line(f"  {slowdown_text(found)}")
    if result.usage.calls:
        console.line((f"Spent under load: {result.usage.tokens:,} tokens, {describe_cost(result.usage)}", "dim"))
