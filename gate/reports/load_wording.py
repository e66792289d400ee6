"""Phrases and rows that the reports of a load test share."""

from gate.core.load import LatencyStats, LoadResult, LoadTest, RequestStats, Slowdown, Workload
from gate.core.text import count
from gate.reports.wording import duration

COLUMNS = ("", "Requests", "Errors", "p50", "p95", "p99", "Max")
_STATES = {
    "within_margin": "within the margin",
    "confirmed": "confirmed",
    "unconfirmed": "not confirmed",
    "open": "not settled",
}


def millis(time: float | None) -> str:
    if time is None:
        return "–"
    return f"{time:.1f} ms" if time < 10 else f"{time:,.0f} ms"


def share(part: float) -> str:
    return f"{part * 100:,.0f}%" if abs(part) >= 1 else f"{part * 100:.3g}%"


def throughput(per_second: float) -> str:
    return f"{per_second:,.1f}" if per_second >= 1 else f"{per_second:.2g}"


def workload_text(workload: Workload) -> str:
    amounts = (
        [count(workload.requests, "conversation") + ("" if workload.rate else " each")] if workload.requests else []
    )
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
    return f"{found.percentile} {found.change:+.0%} against the baseline{rounds}: {_STATES[found.state]}"


def _times(stats: LatencyStats) -> list[str]:
    return [millis(time) for time in (stats.p50, stats.p95, stats.p99, stats.max)]
