"""The load test's part of report.html: static, with every text escaped."""

import html
from collections.abc import Iterable, Sequence

from gate.core.load import LoadResult, LoadTest
from gate.core.text import count, one_line
from gate.reports import load_wording
from gate.reports.load_charts import Series, chart
from gate.reports.load_wording import millis, share
from gate.reports.wording import duration

STYLE = """
.load h3{margin:1.4em 0 .2em;overflow-wrap:anywhere}
.load p{margin:.3em 0}
.load .load-note{color:var(--muted)}
.load .load-bad{color:var(--bad)}
.load .load-figures{display:flex;flex-wrap:wrap;gap:.5em 2.2em;margin:.9em 0}
.load .load-figures dt{color:var(--muted);font-size:.85em}
.load .load-figures dd{margin:0;font-size:1.35em;font-weight:600}
.load .load-charts{display:grid;grid-template-columns:repeat(auto-fill,minmax(min(100%,300px),1fr));gap:1em 1.5em}
.load figure{margin:0}
.load figure>svg{display:block;width:100%;height:auto}
.load figcaption{display:flex;flex-wrap:wrap;gap:0 .9em;min-height:3em;align-content:start;font-size:.85em}
.load figcaption b{flex-basis:100%;color:var(--fg)}
.load figcaption span{color:var(--muted)}
.load .load-table{overflow-x:auto;margin:1em 0}
.load table{border-collapse:collapse;width:auto;font-variant-numeric:tabular-nums}
.load th,.load td{padding:.3em .9em;border-bottom:1px solid var(--line);text-align:right;white-space:pre}
.load tr>:first-child{text-align:left;padding-left:0}
.load .load-errors tr>:last-child{text-align:left;white-space:normal;overflow-wrap:anywhere;min-width:16em}
"""
_LIMITS = {
    "max_p95_ms": ("p95", millis),
    "max_first_token_p95_ms": ("first-token p95", millis),
    "max_error_rate": ("errors", share),
    "max_failed_rate": ("failed checks", share),
    "max_slowdown": ("slowdown", share),
}


def section(result: LoadResult) -> str:
    limits = ", ".join(
        f"{name} {show(result.limits[key])}" for key, (name, show) in _LIMITS.items() if key in result.limits
    )
    note = f"Limits: {limits}." if limits else "No limit is set."
    tests = "".join(_test(test, result.limits.get("max_p95_ms")) for test in result.tests if test.requests)
    body = tests or _paragraph("Nothing was measured.")
    return f'<section class="load" id="load"><style>{STYLE}</style><h2>Load</h2>{_paragraph(note)}{body}</section>'


def _test(test: LoadTest, p95_limit: float | None) -> str:
    played = (
        f"{load_wording.workload_text(test.workload)}: {count(test.conversations, 'conversation')}"
        f" in {duration(test.seconds)}, at most {test.most_at_once:,} at once."
    )
    parts = [f"<h3>{_text(test.name)}</h3>", _paragraph(played), _figures(test, p95_limit)]
    parts.append(f'<div class="load-charts">{"".join(_charts(test, p95_limit))}</div>')
    parts.append(_table(load_wording.COLUMNS, load_wording.rows(test)))
    if test.errors:
        errors = [
            (kind, f"{number:,}", one_line(test.error_examples.get(kind, ""), 500))
            for kind, number in test.errors_by_kind.items()
        ]
        parts.append(_table(("Error", "Requests", "The first"), errors, "load-errors"))
    if test.checked:
        held = f"Checks held in {test.checked - test.failed_checks:,} of {count(test.checked, 'conversation')}."
        parts.append(_paragraph(f"{held} {test.failed_check_example}", bad=bool(test.failed_checks)))
    parts += [_paragraph(load_wording.slowdown_text(found), bad=found.state == "confirmed") for found in test.slowdowns]
    strain = test.strain
    own = f"gate used {strain.cpu:.0%} of a core, and its own lag was {millis(strain.lag_ms)} at the p95"
    parts.append(
        _paragraph(own + (": these times overstate the agent's." if strain.bottleneck else "."), bad=strain.bottleneck)
    )
    return "".join(parts)


def _figures(test: LoadTest, p95_limit: float | None) -> str:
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
    items = "".join(
        f'<div><dt>{name}</dt><dd class="{"load-bad" if bad else ""}">{value}</dd></div>'
        for name, value, bad in figures
    )
    return f'<dl class="load-figures">{items}</dl>'


def _charts(test: LoadTest, p95_limit: float | None) -> list[str]:
    moments = test.timeline
    half = moments[0].second / 2 if moments else 0  # a slice is drawn at its middle

    def over_time(name: str, colour: str, field: str) -> Series:
        return Series(name, colour, [(moment.second - half, getattr(moment, field)) for moment in moments])

    latency = [over_time("p50", "accent", "p50"), over_time("p95", "fg", "p95")]
    if p95_limit and p95_limit <= 3 * (test.latency_ms.max or 0):  # a far limit would flatten the lines
        latency.append(Series("limit on p95", "bad", [(0, p95_limit), (test.seconds, p95_limit)], dashed=True))
    rates = [over_time("answered", "good", "per_second")]
    rates += [over_time("failed", "bad", "errors_per_second")] if test.errors else []
    curves = [Series("draft", "accent", test.percentiles)]
    curves += [Series("baseline", "muted", test.baseline.percentiles, dashed=True)] if test.baseline else []
    return [
        chart("Latency over time, ms", latency, test.seconds, " s"),
        chart("Requests a second", rates, test.seconds, " s"),
        chart("Latency by percentile, ms", curves, 100, "%"),
    ]


def _table(head: Sequence[str], rows: Iterable[Sequence[str]], kind: str = "") -> str:
    def cells(tag: str, row: Sequence[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row) + "</tr>"

    body = "".join(cells("td", row) for row in rows)
    return (
        f'<div class="load-table {kind}"><table><thead>{cells("th", head)}</thead><tbody>{body}</tbody></table></div>'
    )


def _paragraph(text: str, *, bad: bool = False) -> str:
    return f'<p class="{"load-bad" if bad else "load-note"}">{_text(text)}</p>'


def _text(text: str) -> str:
    return html.escape(one_line(text, 600))
