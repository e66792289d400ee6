"""The load test's section of report.html, which templates/load.html lays out."""

from pathlib import Path

from markupsafe import Markup

from gate.core import codec
from gate.core.load import LoadResult, LoadTest
from gate.reports import load_wording
from gate.reports.html.charts import Chart, Series
from gate.reports.html.templating import assets, templates
from gate.reports.load_wording import millis, share
from gate.reports.wording import duration

_LIMITS = {
    "max_p95_ms": ("p95", millis),
    "max_first_token_p95_ms": ("first-token p95", millis),
    "max_error_rate": ("errors", share),
    "max_failed_rate": ("failed checks", share),
    "max_slowdown": ("slowdown", share),
}


def section_from_file(path: Path) -> Markup:
    try:
        result = codec.load(LoadResult, path.read_bytes())
    except (OSError, ValueError):
        return Markup(templates.get_template("load_damaged.html").render())
    return section(result)


def section(result: LoadResult) -> Markup:
    limits = [f"{name} {show(result.limits[key])}" for key, (name, show) in _LIMITS.items() if key in result.limits]
    p95_limit = result.limits.get("max_p95_ms")
    tests = [(test, _figures(test, p95_limit), _charts(test, p95_limit)) for test in result.tests if test.requests]
    template = templates.get_template("load.html")
    return Markup(
        template.render(style=assets("load.css"), limits=limits, tests=tests, wording=load_wording, duration=duration)
    )


def _figures(test: LoadTest, p95_limit: float | None) -> list[tuple[str, str, bool]]:
    """The name and value of each headline figure, and whether to show it as bad."""
    times = test.latency_ms
    figures = [
        ("Answered a second", load_wording.throughput(test.per_second), False),
        ("Errors", share(test.error_rate), test.errors > 0),
        ("p50", millis(times.p50), False),
        ("p95", millis(times.p95), p95_limit is not None and (times.p95 or 0) > p95_limit),
        ("p99", millis(times.p99), False),
    ]
    if test.first_token_ms:
        figures.append(("First token, p95", millis(test.first_token_ms.p95), False))
    return figures


def _charts(test: LoadTest, p95_limit: float | None) -> list[Chart]:
    slices = test.timeline
    half = slices[0].second / 2 if slices else 0  # a slice is drawn at its middle

    def over_time(name: str, colour: str, field: str) -> Series:
        return Series(name, colour, [(time_slice.second - half, getattr(time_slice, field)) for time_slice in slices])

    latency = [over_time("p50", "accent", "p50"), over_time("p95", "fg", "p95")]
    if p95_limit and p95_limit <= 3 * (test.latency_ms.max or 0):  # a far limit would flatten the lines
        latency.append(Series("limit on p95", "bad", [(0, p95_limit), (test.seconds, p95_limit)], dashed=True))
    rates = [over_time("answered", "good", "per_second")]
    rates += [over_time("failed", "bad", "errors_per_second")] if test.errors else []
    curves = [Series("draft", "accent", test.percentiles)]
    curves += [Series("baseline", "muted", test.baseline.percentiles, dashed=True)] if test.baseline else []
    return [
        Chart("Latency over time, ms", latency, test.seconds, " s"),
        Chart("Requests a second", rates, test.seconds, " s"),
        Chart("Latency by percentile, ms", curves, 100, "%"),
    ]
